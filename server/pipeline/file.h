/*
 * One file of a job, as a task. It plans its route, takes all its memory in one step, runs the
 * route's operations, and delivers its results. Whenever it must wait, these functions return what
 * for, and job.c calls them again when the scheduler has provided that.
 */
#ifndef PINPIX_PIPELINE_FILE_H
#define PINPIX_PIPELINE_FILE_H

#include "pipeline/job.h"

/* About what it costs to read a header and to plan. */
#define PLANNING_MS 0.1

/* Until it has memory, a route is outside the pool. A larger one is dropped for a long wait. */
#define LARGEST_WAITING_ROUTE (16 * KIB)

struct file {
    struct task task;
    struct job *job;
    unsigned index;
    enum { FILE_NEW, FILE_PLANNED, FILE_HAS_BUFFERS } state; /* new again for another route */
    struct error error; /* of all its outputs that have none of their own */

    struct route_request request;
    struct route route;
    struct reservation memory;
    struct error refusal;            /* of memory, for the routes that it has tried */
    unsigned next;                   /* the operation that runs next */
    unsigned failed;                 /* a bit for each result of which an operation has failed */
    const struct codec *fallen_back; /* the last that did, while it ran */
    struct stats spent; /* what all its results share: `pool_hit`, and routes given up */
};

/* Plans the route and takes its buffers, or sets `error`. NEEDS_NOTHING once that is done. */
enum need file_prepare(struct file *f);

/* Runs the route and delivers the results. NEEDS_NOTHING once that is done. */
enum need file_run(struct file *f);

/* Gives back all that it holds. */
void file_clear(struct file *f);

#endif
