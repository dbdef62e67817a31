/* A bounded queue of jobs, and the workers that it feeds. All functions are thread-safe. */
#ifndef PINPIX_PIPELINE_PIPELINE_H
#define PINPIX_PIPELINE_PIPELINE_H

#include "pipeline/process.h"

struct pipeline_config {
    struct workplace place;
    unsigned workers;    /* threads at work, not counting those that wait for the GPU */
    unsigned queue_size; /* jobs that may wait */
};

struct pipeline *pipeline_create(const struct pipeline_config *config, struct error *err);

/* Finishes the queued jobs first. Accepts NULL. */
void pipeline_destroy(struct pipeline *pipeline);

/* Never waits. job->done() follows, at once and with `busy` if the queue is full. */
void pipeline_submit(struct pipeline *pipeline, struct job *job);

/* Jobs that no worker has begun. */
unsigned pipeline_waiting(struct pipeline *pipeline);

#endif
