/*
 * GET /v1/files: a file under --root takes the place of an upload. A disk thread opens it, reads it
 * into the upload's buffer and submits the job. All else is as for a POST.
 */
#ifndef PINPIX_HTTP_STORED_H
#define PINPIX_HTTP_STORED_H

#include "http/request.h"

/* Notes what the disk thread needs of the headers. Call it once the query has been parsed. */
bool stored_prepare(struct request *request, const char *path, struct error *err);

/* For a suspended request, in place of job_submit(). job->done() follows, even without a job. */
void stored_submit(struct request *request);

/* Ends the request if it still waits for the disk, and its client or its max_wait has gone. */
void stored_check_wait(struct request *request, double now);

/* Sends the result, a 304, or an error. */
mhd_result stored_reply(struct request *request);

/* Accepts a zeroed one. */
void stored_free(struct stored_file *file);

#endif
