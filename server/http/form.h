/* Finds a job's files and outputs in a request's body. These run on a worker, as job->open. */
#ifndef PINPIX_HTTP_FORM_H
#define PINPIX_HTTP_FORM_H

#include "pipeline/job.h"

/* The body itself, or a form's first file. */
bool form_open_single(struct job *job);

/* A form's files, and its `outputs`. */
bool form_open_batch(struct job *job);

#endif
