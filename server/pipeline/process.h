/* One file's way: probe, plan, reserve, decode, transform, encode. */
#ifndef PINPIX_PIPELINE_PROCESS_H
#define PINPIX_PIPELINE_PROCESS_H

#include "pipeline/job.h"

/* What a worker works with. */
struct workplace {
    struct backend *backend;
    struct pool *pool;
    uint64_t max_pixels;
    double timeout_ms;
};

/* How long a request may wait for a worker and for memory. */
static inline double workplace_max_wait(const struct workplace *place, const struct params *params)
{
    return params_has(params, PARAM_MAX_WAIT) ? MIN(params->max_wait, place->timeout_ms)
                                              : place->timeout_ms;
}

/* Milliseconds that a client has for a reply, after which it is behind. */
static inline double reading_time(size_t bytes)
{
    return 1000 + (double)bytes / 50000;
}

/* The memory for an upload: the GPU's own kind if it may come to read it there. */
static inline enum memory_kind workplace_upload_kind(const struct workplace *place,
                                                     bool maybe_frame)
{
    const struct backend *backend = place->backend;
    return maybe_frame || backend->jpeg_codec != JPEG_ON_CPU ? backend->image_kind : MEMORY_PLAIN;
}

/* Told when the thread begins and ends a wait for the GPU. */
struct wait_hook {
    void (*note)(void *context, bool begins);
    void *context;
};

/* Fills the results of one of the job's files, each with its body or its error. */
void process_file(const struct workplace *place, struct job *job, unsigned index,
                  struct wait_hook hook);

/* Reads the first file's header into job->source. */
bool process_probe(struct job *job);

#endif
