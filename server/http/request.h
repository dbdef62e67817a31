/*
 * One request, from its headers to its reply's last byte. It belongs to its loop's thread, but
 * while it is suspended, other threads have its upload, its stored file and its job.
 */
#ifndef PINPIX_HTTP_REQUEST_H
#define PINPIX_HTTP_REQUEST_H

#include <microhttpd.h>

#include "base/disk.h"
#include "http/event_loop.h"
#include "http/fields.h"
#include "http/multipart.h"
#include "http/upload.h"

#if MHD_VERSION >= 0x00097002
typedef enum MHD_Result mhd_result;
#else
typedef int mhd_result;
#endif

enum { MAX_QUERY_FIELDS = 500 };

/* What stored.c keeps for a GET of a file under --root. */
struct stored_file {
    struct disk_call call;
    char *path, *conditions[CONDITION_COUNT]; /* allocated */
    uint64_t request_hash;                    /* the part of the tag that is not the file's */

    /* Set once the file has been opened. */
    char tag[19];
    time_t modified;
    bool is_unchanged; /* the reply is a 304, and there is no job */
};

struct request {
    struct server *server;
    struct MHD_Connection *connection;
    struct client *client;
    const struct endpoint *endpoint;
    char id[65];
    char method[16], path[96];   /* for the log, which outlives libmicrohttpd's own */
    char forwarded_for[64];      /* likewise */
    const struct error *refusal; /* what the reply said, if it was an error */
    bool is_framed;              /* the headers tell beyond doubt where the body ends */
    bool has_job;                /* or will have; the server counts those */
    bool follows_accept;         /* its reply depends on that header */

    enum { REQUEST_RECEIVING, REQUEST_RECEIVED, REQUEST_SUBMITTED, REQUEST_REPLYING } phase;
    bool is_suspended;   /* while it waits for its upload's buffer, or for its job */
    struct inbox *inbox; /* its loop's, through which `wake` ends that wait */
    struct message wake;
    bool is_http_1_0, was_probed, client_has_gone;

    struct params query;
    char boundary[MAX_BOUNDARY + 1]; /* empty unless the body is a form */
    struct stored_file stored;
    struct upload upload;
    struct job job;       /* job.error refuses the request, at any stage */
    struct source source; /* of a raw frame, and for /v1/info */
    void *reply_memory;   /* allocated; what the reply needs until it is sent */
};

struct endpoint {
    const char *path;
    bool (*open)(struct job *job); /* if its requests become jobs: their `open` */
    mhd_result (*reply)(struct request *request);
    bool is_batch;
    bool is_stored; /* a file's path follows its own, and that file takes the place of a body */
};

static inline bool endpoint_takes_body(const struct endpoint *endpoint)
{
    return endpoint->open && !endpoint->is_stored;
}

/* As an Allow header lists them. */
static inline const char *endpoint_methods(const struct endpoint *endpoint)
{
    return endpoint_takes_body(endpoint) ? "POST" : "GET, HEAD";
}

/* NULL if the client did not send it. */
static inline const char *request_header(const struct request *request, const char *name)
{
    return MHD_lookup_connection_value(request->connection, MHD_HEADER_KIND, name);
}

/* libmicrohttpd's two main callbacks. */
mhd_result request_handle(void *context, struct MHD_Connection *connection, const char *path,
                          const char *method, const char *version, const char *data, size_t *size,
                          void **state);
void request_complete(void *context, struct MHD_Connection *connection, void **state,
                      enum MHD_RequestTerminationCode reason);

/* Ends a request's wait, given its `wake`. Only the engine's forced answer may end it early. */
void request_resume(struct message *wake);

#endif
