/* One request, from its headers to its reply's last byte. All of it is on its loop's thread. */
#ifndef PINPIX_HTTP_REQUEST_H
#define PINPIX_HTTP_REQUEST_H

#include <microhttpd.h>

#include "http/event_loop.h"
#include "http/multipart.h"
#include "http/upload.h"

#if MHD_VERSION >= 0x00097002
typedef enum MHD_Result mhd_result;
#else
typedef int mhd_result;
#endif

enum { MAX_QUERY_FIELDS = 500 };

struct request {
    struct server *server;
    struct MHD_Connection *connection;
    struct client *client;
    const struct endpoint *endpoint;
    char id[65];
    char method[16], path[96];   /* for the log, which outlives libmicrohttpd's own */
    const struct error *refusal; /* what the reply said, if it was an error */
    bool is_framed;              /* the headers tell beyond doubt where the body ends */
    bool is_post;                /* counted as such by the server */

    enum { REQUEST_RECEIVING, REQUEST_RECEIVED, REQUEST_SUBMITTED, REQUEST_REPLYING } phase;
    bool is_suspended;   /* while it waits for its upload's buffer, or for its job */
    struct inbox *inbox; /* its loop's, through which `wake` ends that wait */
    struct message wake;
    bool is_http_1_0, was_probed, client_has_gone;

    struct params query;
    char boundary[MAX_BOUNDARY + 1]; /* empty unless the body is a form */
    struct upload upload;
    struct job job;       /* job.error refuses the request, at any stage */
    struct source source; /* of a raw frame, and for /v1/info */
    void *reply_memory;   /* allocated; what the reply needs until it is sent */
};

struct endpoint {
    const char *path;
    bool (*open)(struct job *job); /* if it takes a body, which becomes a job: that job's `open` */
    mhd_result (*reply)(struct request *request);
    bool is_batch;
};

/* As an Allow header lists them. */
static inline const char *endpoint_methods(const struct endpoint *endpoint)
{
    return endpoint->open ? "POST" : "GET, HEAD";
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
