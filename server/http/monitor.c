#include "http/monitor.h"

#include <sys/epoll.h>

#include "http/socket.h"
#include "http/stored.h"
#include "http/workarounds.h"

/* libmicrohttpd then ends the connection and its request, on its next run. */
static void disconnect(struct client *c)
{
    shutdown(c->fd, SHUT_RDWR);
    c->is_disconnected = true;
    event_loop_count_connection(c->loop, -1);
}

/*
 * A slow reader shows as a shrinking send queue. A fast one may empty the queue between two looks,
 * and have it refilled. Then the socket has become writable in between, which epoll reports.
 */
static void measure_reading(struct client *c, double now)
{
    const size_t unsent = socket_queued_bytes(c->fd, SIOCOUTQ);
    if (unsent < c->unsent)
        pace_note_bytes(&c->pace, c->unsent - unsent, now);
    c->unsent = unsent;

    struct epoll_event writable = {.events = EPOLLOUT | EPOLLET, .data.ptr = c};
    if (!c->is_watched)
        c->is_watched = epoll_ctl(c->loop->epoll_fd, EPOLL_CTL_ADD, c->fd, &writable) == 0;
}

void monitor_note_writable(struct client *c, double now)
{
    /* A socket becomes writable when at least a third of its queue has gone. */
    pace_note_bytes(&c->pace, c->unsent / 3, now);
}

/* For a client whose turn it is: to begin a request, to send a body, or to read a reply. */
static void check_pace(struct client *c, double now)
{
    const struct server *server = c->loop->server;
    const double timeout = server->engine->timeout_ms;
    struct request *r = c->request;
    const bool reads = r && r->phase == REQUEST_REPLYING;
    if (reads)
        measure_reading(c, now);
    if (!pace_must_give_way(&c->pace, true, timeout, now) ||
        (!reads && socket_queued_bytes(c->fd, SIOCINQ))) /* then it is we who are slow */
        return;

    const bool memory_is_needed = r && !server->engine->forced_answer &&
                                  (r->job.memory.bytes[BUDGET_HOST] || r->upload.aside_size) &&
                                  scheduler_memory_is_short(server->engine->scheduler, now);
    const bool must_leave = server_is_short_of(server, server->connections) ||
                            (reads ? memory_is_needed : socket_hang_up_events(c->fd) != 0);
    if (pace_must_give_way(&c->pace, must_leave, timeout, now)) {
        disconnect(c);
    } else if (memory_is_needed) { /* a proxy would turn a closed connection into a 502 */
        error_set(&r->job.error, STATUS_BUSY, "the upload was too slow while memory was short");
        upload_clear(&r->upload);
    }
}

static void check_suspended(struct request *r, double now)
{
    if (r->job.engine->forced_answer) {
        request_resume(&r->wake);
    } else if (!r->client_has_gone && workaround_client_has_gone(r, now)) {
        r->client_has_gone = true;
        job_cancel(&r->job, &CLIENT_GONE);
    } else if (r->endpoint->is_stored) {
        stored_check_wait(r, now);
    }
}

void monitor_check(struct event_loop *loop, double now)
{
    for (struct client *c = LIST_FIRST(&loop->clients); c; c = LIST_NEXT(c, link)) {
        if (c->request && c->request->is_suspended)
            check_suspended(c->request, now);
        else if (!c->is_disconnected)
            check_pace(c, now);
    }
}
