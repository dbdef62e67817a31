#include "http/client.h"

#include <linux/sockios.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>

void client_count(struct client *c)
{
    c->is_counted = true;
    c->set->service->connections.open++;
    c->set->count++;
    ++*c->on_listener;
}

void client_uncount(struct client *c)
{
    if (!c->is_counted)
        return;
    c->is_counted = false;
    c->set->service->connections.open--;
    c->set->count--;
    --*c->on_listener;
}

void client_disconnect(struct client *c)
{
    shutdown(c->fd, SHUT_RDWR);
    client_uncount(c);
}

void client_count_in_pass(struct client *c)
{
    c->set->read_in_pass += c->last_read_in != c->set->pass;
    c->last_read_in = c->set->pass;
}

void client_set_begin_pass(struct client_set *set, bool is_behind)
{
    const unsigned backlog = is_behind ? set->read_in_pass : 0;
    if (backlog != set->backlog)
        set->service->connections.backlog += backlog - set->backlog;
    set->backlog = backlog;
    set->read_in_pass = 0;
    set->pass++;
}

/* The bytes in one of the socket's queues: SIOCINQ or SIOCOUTQ. */
static int queued_bytes(const struct client *c, unsigned long queue)
{
    int count = 0;
    ioctl(c->fd, queue, &count);
    return count;
}

size_t client_unread_bytes(const struct client *c)
{
    return queued_bytes(c, SIOCINQ);
}

static int hang_up_events(const struct client *c)
{
    struct pollfd socket = {.fd = c->fd, .events = POLLRDHUP};
    poll(&socket, 1, 0);
    return socket.revents;
}

bool client_has_stopped_sending(const struct client *c)
{
    return hang_up_events(c) != 0;
}

/*
 * Over TCP, a client that has closed looks the same as one that has only shut its sending side and
 * still wants its reply. They differ once we send something: the first answers with a reset. An
 * HTTP/1.1 client must skip any interim reply, so that is what we send. The queue must be empty,
 * so that all of it is sure to fit.
 */
bool client_check_gone(struct client *c, bool may_probe)
{
    static const char interim[] = "HTTP/1.1 100 Continue\r\n\r\n";
    const int events = hang_up_events(c);
    if (events == POLLRDHUP && may_probe && !c->was_probed && !queued_bytes(c, SIOCOUTQ))
        c->was_probed = send(c->fd, interim, sizeof interim - 1, MSG_NOSIGNAL) > 0;
    return events & (POLLHUP | POLLERR);
}

/*
 * libmicrohttpd does not tell how far a reply has got, but the socket does. A slow reader shows as
 * a shrinking send queue. A fast one may empty the queue between two looks, and have it refilled.
 * Then the socket has become writable in between, which epoll reports.
 */
void client_measure_reading(struct client *c, double now)
{
    const int unsent = queued_bytes(c, SIOCOUTQ);
    if (unsent < c->unsent)
        pace_note_bytes(&c->pace, c->unsent - unsent, now);
    c->unsent = unsent;

    struct epoll_event writable = {.events = EPOLLOUT | EPOLLET, .data.ptr = c};
    if (!c->is_watched)
        c->is_watched = epoll_ctl(c->set->epoll_fd, EPOLL_CTL_ADD, c->fd, &writable) == 0;
}

void client_note_writable(struct client *c, double now)
{
    /* A socket becomes writable when at least a third of its queue has gone. */
    pace_note_bytes(&c->pace, c->unsent / 3, now);
}
