/*
 * One HTTP thread, which runs a libmicrohttpd daemon of its own. All that happens to a connection
 * happens on its loop's thread, so requests need no locks. Other threads post to the loop's inbox.
 */
#ifndef PINPIX_HTTP_EVENT_LOOP_H
#define PINPIX_HTTP_EVENT_LOOP_H

#include <netinet/in.h>

#include "admission/pace.h"
#include "base/inbox.h"
#include "http/server.h"

struct event_loop {
    struct server *server;
    struct MHD_Daemon *daemon;
    struct inbox inbox;
    int epoll_fd;
    LIST_HEAD(, client) clients;
    _Atomic unsigned connections; /* its part of the server's */

    /*
     * In a pass, it reads once from each socket that has bytes. If there are more at once, it is
     * behind, and the uploads of that pass are its backlog.
     */
    uint64_t pass;
    unsigned uploads_in_pass, backlog;

    pthread_t thread;
    struct message stop;
    bool stopping;
};

/* One connection. */
struct client {
    struct event_loop *loop;
    int fd;
    char address[INET6_ADDRSTRLEN]; /* empty on a unix socket */
    LIST_ENTRY(client) link;
    struct request *request; /* NULL between requests */
    struct pace pace;
    uint64_t last_pass; /* in which its upload was read */

    /* monitor.c's own. */
    bool is_disconnected, is_watched;
    size_t unsent; /* in its socket, at the last look */
};

static inline void event_loop_count_connection(struct event_loop *loop, int change)
{
    loop->connections += change;
    loop->server->connections += change;
}

/* On failure there is nothing to stop. */
bool event_loop_start(struct event_loop *loop, struct server *server, struct error *err);

/* Closes its connections. None may be in the middle of a request. */
void event_loop_stop(struct event_loop *loop);

/* Takes over an accepted socket. Any thread may call it. */
void event_loop_add(struct event_loop *loop, int fd);

#endif
