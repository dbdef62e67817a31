/* One request's state, shared by the files of this folder. */
#ifndef PINPIX_HTTP_REQUEST_H
#define PINPIX_HTTP_REQUEST_H

#include <microhttpd.h>

#include "http/multipart.h"
#include "http/server.h"
#include "http/upload.h"
#include "http/warden.h"

#if MHD_VERSION >= 0x00097002
typedef enum MHD_Result mhd_result;
#else
typedef int mhd_result;
#endif

/* What requests see of the server. */
struct service {
    const struct server_config *config;
    const struct workplace *place;
    struct pipeline *pipeline;
    struct warden *warden;
    double started;
    uint64_t id_seed;
    _Atomic uint64_t requests; /* ever begun */
    unsigned max_jobs;         /* which leaves connections for health checks and refusals */
    _Atomic unsigned jobs;
    _Atomic unsigned active; /* begun and not yet completed */
    _Atomic bool draining;   /* told to stop, and still serving */
    _Atomic bool closed;     /* no request may go to the pipeline any more */
};

struct request {
    struct service *service;
    struct MHD_Connection *connection;
    int fd;
    struct client *client;
    const struct route *route;
    char id[65];
    char method[16], path[96];   /* for the log, which outlives libmicrohttpd's own */
    const struct error *refusal; /* what the reply said, if it was an error */
    bool body_ended, submitted;
    _Atomic bool resumed; /* by the job's end or by request_give_up(), whichever came first */
    bool given_up;        /* a worker may still have the job, so the request is never freed */

    struct params query;
    char boundary[MAX_BOUNDARY + 1]; /* empty unless the body is a form */
    pthread_mutex_t upload_lock;     /* held while a piece of the body, or its end, is handled */
    struct upload upload;
    size_t room_wanted;        /* for the piece of the body that waits */
    double room_deadline;      /* and until when */
    struct params *outputs;    /* a batch's; allocated */
    struct job job;            /* job.error refuses the request, at any stage */
    void *reply_memory;        /* allocated; what the reply needs until it is sent */
    struct buffer *batch_room; /* the pool's room for all that a batch allocates */
};

struct route {
    const char *path;
    /* Splits the upload into the job's files and outputs. NULL for a GET route. */
    bool (*open)(struct job *job);
    mhd_result (*reply)(struct request *request);
    bool is_batch, probe_only;
};

static inline struct request *request_of(struct job *job)
{
    return (struct request *)((char *)job - offsetof(struct request, job));
}

/* NULL if the client did not send it. */
static inline const char *request_header(const struct request *request, const char *name)
{
    return MHD_lookup_connection_value(request->connection, MHD_HEADER_KIND, name);
}

/* For the warden. Resumes the request if its upload has room now, or has waited long enough. */
bool request_retry_upload(struct request *request, bool last_chance);

/* For the warden. Takes an unfinished upload's buffer, unless it is being written at this moment.
 */
void request_evict_upload(struct request *request);

/* For the warden. Answers the request without its job, unless that has just ended. */
void request_give_up(struct request *request);

/* libmicrohttpd's two main callbacks. `context` is the service. */
mhd_result request_handle(void *context, struct MHD_Connection *connection, const char *path,
                          const char *method, const char *version, const char *data, size_t *size,
                          void **state);
void request_complete(void *context, struct MHD_Connection *connection, void **state,
                      enum MHD_RequestTerminationCode reason);

#endif
