#include "http/event_loop.h"

#include <arpa/inet.h>
#include <math.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/thread.h"
#include "http/monitor.h"
#include "http/workarounds.h"

enum {
    /*
     * It holds a request's line and headers, and half of it is the most that one read takes of an
     * upload. libmicrohttpd clears all of it after each request, so more would cost time.
     */
    CONNECTION_MEMORY = 128 * 1024,
    MAX_EVENTS = 64,
    MONITOR_EVERY_MS = 50,
};

static void note_address(struct client *c, struct MHD_Connection *connection)
{
    const void *peer =
        MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CLIENT_ADDRESS)->client_addr;
    const struct sockaddr_in *v4 = peer;
    const struct sockaddr_in6 *v6 = peer;
    if (v4->sin_family == AF_INET)
        inet_ntop(AF_INET, &v4->sin_addr, c->address, sizeof c->address);
    else if (v4->sin_family == AF_INET6)
        inet_ntop(AF_INET6, &v6->sin6_addr, c->address, sizeof c->address);
}

static void track_connection(void *context, struct MHD_Connection *connection, void **state,
                             enum MHD_ConnectionNotificationCode code)
{
    struct event_loop *loop = context;
    struct client *c = *state;
    const int fd =
        MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
    if (code == MHD_CONNECTION_NOTIFY_CLOSED) {
        if (c) {
            event_loop_count_connection(loop, c->is_disconnected ? 0 : -1);
            LIST_REMOVE(c, link);
        }
        free(c);
    } else if ((c = *state = malloc(sizeof *c))) {
        *c = (struct client){.loop = loop, .fd = fd};
        note_address(c, connection);
        pace_begin(&c->pace, BEGIN_REQUEST, clock_ms());
        event_loop_count_connection(loop, 1);
        LIST_INSERT_HEAD(&loop->clients, c, link);
    } else {
        shutdown(fd, SHUT_RDWR);
    }
}

/* A socket on its way from the acceptor. It counts as a connection meanwhile. */
struct arrival {
    struct message message;
    struct event_loop *loop;
    int fd;
};

static void adopt(struct message *message)
{
    struct arrival *a = CONTAINER_OF(message, struct arrival, message);
    struct sockaddr_storage address;
    socklen_t size = sizeof address;
    if (getpeername(a->fd, (struct sockaddr *)&address, &size) == 0)
        MHD_add_connection(a->loop->daemon, a->fd, (struct sockaddr *)&address, size);
    else
        close(a->fd);
    event_loop_count_connection(a->loop, -1);
    free(a);
}

void event_loop_add(struct event_loop *loop, int fd)
{
    struct arrival *a = malloc(sizeof *a);
    if (!a) {
        close(fd);
        return;
    }
    *a = (struct arrival){.loop = loop, .fd = fd};
    event_loop_count_connection(loop, 1);
    inbox_post(&loop->inbox, &a->message, adopt);
}

static void *run(void *argument)
{
    struct event_loop *loop = argument;
    for (double next_check = 0; !loop->stopping; loop->pass++) {
        MHD_UNSIGNED_LONG_LONG ms; /* it keeps no timeouts, so it asks for a run only with work */
        const bool is_behind = MHD_get_timeout(loop->daemon, &ms) == MHD_YES;
        loop->backlog = is_behind ? loop->uploads_in_pass : 0;
        loop->uploads_in_pass = 0;

        struct epoll_event events[MAX_EVENTS];
        const int idle_ms =
            LIST_EMPTY(&loop->clients) ? -1 : (int)ceil(fmax(next_check - clock_ms(), 0));
        const int count = epoll_wait(loop->epoll_fd, events, MAX_EVENTS, is_behind ? 0 : idle_ms);
        const double now = clock_ms();
        for (int i = 0; i < count; i++) {
            if (events[i].data.ptr == &loop->inbox)
                inbox_handle_all(&loop->inbox);
            else if (events[i].data.ptr != loop->daemon)
                monitor_note_writable(events[i].data.ptr, now);
        }
        if (now >= next_check) {
            monitor_check(loop, now);
            next_check = now + MONITOR_EVERY_MS;
        }
        MHD_run(loop->daemon);
    }
    return NULL;
}

/* A %00 would cut a path or a parameter short, and what is left might pass for valid. */
static size_t unescape(void *context, struct MHD_Connection *connection, char *text)
{
    (void)context;
    (void)connection;
    const size_t size = MHD_http_unescape(text);
    for (size_t i = 0; i < size; i++)
        if (!text[i])
            text[i] = '?';
    return size;
}

/* It has no limit and no timeout: server.c and monitor.c see to those. */
static struct MHD_Daemon *start_daemon(struct event_loop *loop)
{
    const struct MHD_OptionItem options[] = {
        {MHD_OPTION_CONNECTION_LIMIT, INT32_MAX, NULL},
        {MHD_OPTION_CONNECTION_MEMORY_LIMIT, CONNECTION_MEMORY, NULL},
        {MHD_OPTION_NOTIFY_COMPLETED, (intptr_t)request_complete, NULL},
        {MHD_OPTION_NOTIFY_CONNECTION, (intptr_t)track_connection, loop},
        {MHD_OPTION_UNESCAPE_CALLBACK, (intptr_t)unescape, NULL},
        {MHD_OPTION_END, 0, NULL},
    };
    return workaround_start_daemon(MHD_USE_EPOLL | MHD_ALLOW_SUSPEND_RESUME, request_handle,
                                   options);
}

static bool watch(struct event_loop *loop, int fd, void *tag)
{
    struct epoll_event readable = {.events = EPOLLIN, .data.ptr = tag};
    return epoll_ctl(loop->epoll_fd, EPOLL_CTL_ADD, fd, &readable) == 0;
}

static void release(struct event_loop *loop)
{
    if (loop->daemon)
        MHD_stop_daemon(loop->daemon);
    close(loop->epoll_fd);
    inbox_close(&loop->inbox);
}

bool event_loop_start(struct event_loop *loop, struct server *server, struct error *err)
{
    *loop = (struct event_loop){server, .epoll_fd = epoll_create1(EPOLL_CLOEXEC), .pass = 1};
    const bool opened =
        inbox_open(&loop->inbox) && watch(loop, loop->inbox.fd, &loop->inbox) &&
        (loop->daemon = start_daemon(loop)) &&
        watch(loop, MHD_get_daemon_info(loop->daemon, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd,
              loop->daemon);

    if (!opened)
        error_set(err, STATUS_INTERNAL,
                  "libmicrohttpd could not start: out of descriptors or memory");
    else if (thread_start(&loop->thread, "http", run, loop, err))
        return true;
    release(loop);
    return false;
}

static void stop_running(struct message *stop)
{
    CONTAINER_OF(stop, struct event_loop, stop)->stopping = true;
}

void event_loop_stop(struct event_loop *loop)
{
    inbox_post(&loop->inbox, &loop->stop, stop_running);
    pthread_join(loop->thread, NULL);
    release(loop);
}
