/* A job: some files, each to become some outputs. It knows nothing of how it arrived. */
#ifndef PINPIX_PIPELINE_JOB_H
#define PINPIX_PIPELINE_JOB_H

#include "backend/backend.h"

enum { JOB_MAX_FILES = 64, JOB_MAX_OUTPUTS = TASK_MAX_OUTPUTS };

/* One output of one file. If `error` is set, nothing else is. */
struct result {
    struct error error;
    struct bytes body;
    struct buffer *buffer; /* holds the body, unless an equal result's does */

    enum format format;
    int width, height, channels;
    struct tensor tensor;
    bool stacked;
    double to_source[6];

    const char *source_format;
    struct point source_size; /* as to_source sees it */
    const char *memory, *decoder, *encoder;
    struct stats stats;
};

struct job {
    /* The submitter sets these. */
    struct buffer *upload; /* holds the files; given back when the job ends */
    double began;          /* clock_ms() at the request's first byte */
    double max_wait;       /* milliseconds */
    uint64_t host_copied;  /* while receiving a raw frame */
    bool probe_only;       /* fill `source` from the first file, and make no results */

    /* In place of an upload, a client's raw frame; and maybe its buffer for the one raw result. */
    struct buffer *frame, *target;

    /* If set, runs first on a worker to set the next four; false ends the job with `error`. */
    bool (*open)(struct job *job);
    struct bytes files[JOB_MAX_FILES];
    unsigned file_count;
    const struct params *outputs;
    unsigned output_count;
    _Atomic size_t kept_bytes; /* of the pool, until the reply; a batch's results add to it */

    /* On any thread, once, when the job ends. The job is then the submitter's again. */
    void (*done)(struct job *job);
    struct error error;     /* the job as a whole failed */
    struct result *results; /* file by file, then output by output */
    struct source source;

    /* The pipeline's own. */
    double submitted;
    bool had_to_wait, opened;
    unsigned retries; /* see retry_later() */
    unsigned next_file;
    _Atomic unsigned files_left;
    struct job *next;
};

/* Gives back all that a job holds. Accepts one that was never submitted. */
void job_clear(struct job *job, struct pool *pool);

#endif
