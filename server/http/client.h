/* One connection, and what its socket can tell about the client. Only its own thread uses it. */
#ifndef PINPIX_HTTP_CLIENT_H
#define PINPIX_HTTP_CLIENT_H

#include <sys/queue.h>
#include <sys/socket.h>

#include "admission/pace.h"
#include "base/inbox.h"
#include "http/service.h"

/* The clients of one thread. */
struct client_set {
    struct service *service;
    struct inbox inbox; /* how other threads reach them */
    int epoll_fd;
    double next_check; /* when monitor_check() is due; a request may bring it forward */
    _Atomic unsigned count;
    LIST_HEAD(, client) clients;

    /* In a pass, the thread reads once from each socket that has bytes. */
    uint64_t pass;
    unsigned read_in_pass; /* the uploads so far */
    unsigned backlog;      /* its part of that in struct connections */
};

struct client {
    int fd;
    struct sockaddr_storage address;
    socklen_t address_size;
    _Atomic unsigned *on_listener; /* the count of its listener's connections */
    struct client_set *set;
    struct message arrival;
    LIST_ENTRY(client) link;

    struct request *request; /* NULL between requests */
    struct pace pace;
    bool is_counted; /* among the open connections; no longer once it is being disconnected */

    /* For the functions below. */
    bool was_probed, is_watched;
    int unsent;
    uint64_t last_read_in; /* a pass */
};

/* Counts a new connection, or uncounts one that is ending. The second may be repeated. */
void client_count(struct client *client);
void client_uncount(struct client *client);

/* Makes libmicrohttpd end the connection and its request, on its next run. */
void client_disconnect(struct client *client);

/* Counts it among the uploads that the set's present pass has read from. It may be repeated. */
void client_count_in_pass(struct client *client);

/*
 * Begins the next pass. If the thread `is_behind`, with more to read at once, the uploads of the
 * pass that has ended are its backlog.
 */
void client_set_begin_pass(struct client_set *set, bool is_behind);

/* The bytes that it has sent and we have not read. While there are any, it is we who are slow. */
size_t client_unread_bytes(const struct client *client);

/* Whether it has closed, or shut its sending side. */
bool client_has_stopped_sending(const struct client *client);

/*
 * Whether it has closed the connection. If `may_probe`, this may send an interim reply to find out,
 * and then knows on a later call.
 */
bool client_check_gone(struct client *client, bool may_probe);

/*
 * Adds what it has read of its reply to its pace. Call the first every so often, and the second
 * when the set's epoll reports the client.
 */
void client_measure_reading(struct client *client, double now);
void client_note_writable(struct client *client, double now);

#endif
