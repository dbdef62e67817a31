/* The HTTP server. Its threads parse headers, move bytes and write replies; workers do the rest. */
#ifndef PINPIX_HTTP_SERVER_H
#define PINPIX_HTTP_SERVER_H

#include "base/acceptor.h"
#include "pipeline/engine.h"

/* As the flags of the same names. */
struct server_config {
    const char *root; /* NULL if no files are served */
    int max_age;
};

/* What all of its threads share. */
struct server {
    struct server_config config;
    struct disk *disk; /* if there is a root */
    struct engine *engine;
    struct acceptor acceptor;
    struct event_loop *loops;
    unsigned loop_count, max_connections;
    double started;
    uint64_t id_seed;

    _Atomic uint64_t requests;    /* ever begun */
    _Atomic unsigned active;      /* begun and not yet completed */
    _Atomic unsigned jobs;        /* those among them that have a body or a stored file */
    _Atomic unsigned connections; /* that are open, and not being disconnected */

    atomic_bool draining; /* told to stop: /readyz fails, and a connection closes after its reply */
    atomic_bool closed;   /* no request may begin any more */
};

/* The last eighth of the connections is kept for newcomers and for health checks. */
static inline bool server_is_short_of(const struct server *server, unsigned in_use)
{
    return in_use >= server->max_connections - server->max_connections / 8;
}

struct server *server_start(const struct server_config *config, const struct addresses *addresses,
                            int socket_mode, struct engine *engine, struct error *err);

/* Closes the listeners, and gives those who have connected a moment to begin their requests. */
void server_stop_accepting(struct server *server);

/* Whether no request is under way. If so, no more will begin, and the server may be destroyed. */
bool server_close_if_idle(struct server *server);

void server_destroy(struct server *server);

#endif
