/* A job: some files, each to become some outputs. It knows nothing of how it arrived. */
#ifndef PINPIX_PIPELINE_JOB_H
#define PINPIX_PIPELINE_JOB_H

#include "pipeline/engine.h"
#include "pipeline/route.h"

enum { JOB_MAX_FILES = 64, JOB_MAX_OUTPUTS = MAX_OUTPUTS };

/* Each line of report.h is shorter. Proxies give all of a reply's headers some 4 KB. */
enum { MAX_REPORT_SIZE = 1500 };

/* One output of one file. If `error` is set, only `report` and the fallback are valid. */
struct result {
    struct error error;
    struct bytes body;
    struct buffer *buffer; /* holds the body, unless a shared buffer does */

    enum format format;
    const char *source_format;
    struct point size, source_size; /* the source's as to_source sees it */
    const char *decoder, *encoder;
    struct stats stats;
    const struct codec *fallen_back; /* the one that the stats' `fallback` is about */
    char report[MAX_REPORT_SIZE];    /* the stats or the error, as a line of JSON */
};

/* Start with a zeroed one, and set its engine. */
struct job {
    struct engine *engine;

    /* The submitter sets these. */
    struct buffer *upload;     /* holds the files; given back when the job ends */
    struct reservation memory; /* for the upload, and later for the records and results */
    double began;              /* clock_ms() when the request's headers had arrived */
    double max_wait;           /* milliseconds */
    uint64_t host_copied;      /* while receiving a raw frame */

    /*
     * In place of an upload, a range of a client's buffer that is the one file. A raw frame is read
     * where it is. For any other file, the job makes an `upload` that is a copy of it.
     */
    struct buffer *shared_input;
    struct buffer *destinations[JOB_MAX_OUTPUTS]; /* the client's range for each result, or NULL */

    /*
     * If set, it runs first, on a worker, to set the fields below it. It runs again if the job then
     * has to wait for memory. Returning false ends the job there, with its `error`, if any.
     */
    bool (*open)(struct job *job);
    struct bytes files[JOB_MAX_FILES];
    unsigned file_count;
    const struct params *outputs;
    unsigned output_count;
    struct params *parsed_outputs; /* if `outputs` was allocated; the job frees it */
    size_t reply_bytes;            /* for a batch: what the submitter will allocate for its reply */

    /* Called once, on any thread, when the job ends. The job is then the submitter's again. */
    void (*done)(struct job *job);
    struct error error;     /* the job as a whole failed */
    struct result *results; /* file by file, then output by output */

    /* The pipeline's own, but an allocation for its upload is in its group too. */
    struct task_group group;
    double submitted;
    struct buffer *records; /* room in the pool for what a batch allocates */
    _Atomic unsigned next_file, files_left;
};

static inline unsigned job_result_count(const struct job *job)
{
    return job->results ? job->file_count * job->output_count : 0;
}

/* Never waits. job->done() follows, perhaps before this returns. */
void job_submit(struct job *job);

/*
 * Stops a job at its next operation or band of rows. It then ends with `reason` as its error. The
 * job may have ended already, but must not have been freed.
 */
void job_cancel(struct job *job, const struct error *reason);

/* The reason to give when nobody is left to hear it. */
extern const struct error CLIENT_GONE;

/* Gives back all that a job holds. Accepts one that was never submitted. */
void job_clear(struct job *job);

#endif
