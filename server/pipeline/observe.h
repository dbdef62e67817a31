/* Counts and logs requests, whichever way they came. All functions are thread-safe. */
#ifndef PINPIX_PIPELINE_OBSERVE_H
#define PINPIX_PIPELINE_OBSERVE_H

#include "pipeline/job.h"

enum logged_requests { LOG_ALL_REQUESTS, LOG_FAILED_REQUESTS, LOG_NO_REQUESTS };

/* How a request ended. */
struct outcome {
    const char *id;
    const char *endpoint;      /* one of a few fixed names, such as "/v1/process" or "frame" */
    const struct error *error; /* what the client was told; NULL or STATUS_OK for a success */
    bool abandoned;            /* the connection ended before the reply had left */
    bool is_unchanged;         /* the reply was a 304 */
    uint64_t received;         /* bytes of body that came by the socket, or of a stored file */

    /* For the log alone. Each is any text, or NULL. */
    const char *client, *forwarded_for, *method, *path, *file;

    /* `began` must be set, and the results not yet cleared. It need not have been submitted. */
    const struct job *job;
};

/* Call it before the first request. */
void observe_start(const struct backend *backend, enum logged_requests logged);

/* Call it once for each request, at its end. Never waits. */
void observe_request(const struct outcome *outcome);

/* Prints every metric, with the pool and the queue as they are now. */
void observe_print_metrics(FILE *out, struct engine *engine);

/* The job's times: each stage summed over the results, a shared decode once, the total till now. */
struct stats observe_times(const struct job *job);

#endif
