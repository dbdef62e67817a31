/* The HTTP server. Its threads only move bytes; the pipeline does the work. */
#ifndef PINPIX_HTTP_SERVER_H
#define PINPIX_HTTP_SERVER_H

#include "base/listener.h"
#include "base/token.h"
#include "pipeline/pipeline.h"

struct server_config {
    struct addresses listen;
    int socket_mode;
    int workers, queue_size;
    size_t max_body, max_pixels;
    int timeout;               /* seconds */
    char token[MAX_TOKEN + 1]; /* padded with zeros; empty if none is needed */
};

/* The arguments must outlive the server. */
struct server *server_start(const struct server_config *config, const struct workplace *place,
                            struct pipeline *pipeline, struct error *err);

/* Turns unready, serves for one more second, stops accepting, and finishes what it accepted. */
void server_stop(struct server *server);

#endif
