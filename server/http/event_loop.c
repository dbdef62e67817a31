#include "http/event_loop.h"

#include <math.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/thread.h"
#include "http/headers.h"
#include "http/monitor.h"
#include "http/request.h"

enum {
    /*
     * It holds a request's line and headers, and half of it is the most that one read takes of an
     * upload. libmicrohttpd clears all of it after each request, so more would cost time.
     */
    CONNECTION_MEMORY = 128 * 1024,
    MAX_EVENTS = 64,
};

static struct event_loop *loop_of(struct client_set *set)
{
    return CONTAINER_OF(set, struct event_loop, set);
}

static void free_client(struct client *c)
{
    client_uncount(c);
    free(c);
}

/* A socket that libmicrohttpd failed to take may have had the same number, so the newest counts. */
static struct client *take_arrival(struct event_loop *loop, int fd)
{
    struct client *c = LIST_FIRST(&loop->arrivals);
    while (c->fd != fd)
        c = LIST_NEXT(c, link);
    LIST_REMOVE(c, link);
    return c;
}

static void track_connection(void *context, struct MHD_Connection *connection, void **state,
                             enum MHD_ConnectionNotificationCode code)
{
    struct event_loop *loop = context;
    if (code == MHD_CONNECTION_NOTIFY_STARTED) {
        const int fd =
            MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
        struct client *c = *state = take_arrival(loop, fd);
        LIST_INSERT_HEAD(&loop->set.clients, c, link);
    } else if (*state) {
        struct client *c = *state;
        LIST_REMOVE(c, link);
        free_client(c);
    }
}

/* libmicrohttpd 0.9 starts the connection within this call, and 1.0 in its next run. */
static void adopt_client(struct message *arrival)
{
    struct client *c = CONTAINER_OF(arrival, struct client, arrival);
    struct event_loop *loop = loop_of(c->set);
    pace_begin(&c->pace, BEGIN_REQUEST, clock_ms());
    LIST_INSERT_HEAD(&loop->arrivals, c, link);
    MHD_add_connection(loop->daemon, c->fd, (struct sockaddr *)&c->address, c->address_size);
}

/* After a run, these are the connections that libmicrohttpd could not start. It has closed them. */
static void drop_arrivals(struct event_loop *loop)
{
    for (struct client *c = LIST_FIRST(&loop->arrivals), *next; c; c = next) {
        next = LIST_NEXT(c, link);
        free_client(c);
    }
    LIST_INIT(&loop->arrivals);
}

void event_loop_add(struct event_loop *loop, struct client *c)
{
    c->set = &loop->set;
    client_count(c);
    inbox_post(&loop->set.inbox, &c->arrival, adopt_client);
}

/* Milliseconds until there is something to do even without an event, or -1 for never. */
static int time_to_sleep(struct event_loop *loop)
{
    MHD_UNSIGNED_LONG_LONG ms;
    if (MHD_get_timeout(loop->daemon, &ms) == MHD_YES) /* it keeps no timeouts, so it has work */
        return 0;
    return LIST_EMPTY(&loop->set.clients) ? -1
                                          : (int)ceil(fmax(loop->set.next_check - clock_ms(), 0));
}

static void *run(void *argument)
{
    struct event_loop *loop = argument;
    struct client_set *set = &loop->set;
    while (!loop->stopping) {
        struct epoll_event events[MAX_EVENTS];
        const int sleep_ms = time_to_sleep(loop);
        client_set_begin_pass(set, sleep_ms == 0);
        const int count = epoll_wait(set->epoll_fd, events, MAX_EVENTS, sleep_ms);
        const double now = clock_ms();
        for (int i = 0; i < count; i++) {
            if (events[i].data.ptr == &set->inbox)
                inbox_handle_all(&set->inbox);
            else if (events[i].data.ptr != loop->daemon)
                client_note_writable(events[i].data.ptr, now);
        }
        if (now >= set->next_check)
            monitor_check(set, now);
        MHD_run(loop->daemon);
        drop_arrivals(loop);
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

/*
 * acceptor.c owns the listeners, because taking one away from a daemon, as stopping would have to,
 * can abort. Old releases set up epoll only if they have one, though, so the daemon gets a socket
 * that nothing can reach. It has no limit and no timeout: acceptor.c and monitor.c see to those.
 */
static struct MHD_Daemon *start_daemon(struct event_loop *loop)
{
    const int unreachable = socket(AF_UNIX, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (unreachable < 0)
        return NULL;
    const struct MHD_OptionItem options[] = {
        {MHD_OPTION_LISTEN_SOCKET, unreachable, NULL},
        {MHD_OPTION_CONNECTION_LIMIT, INT32_MAX, NULL},
        {MHD_OPTION_CONNECTION_MEMORY_LIMIT, CONNECTION_MEMORY, NULL},
        {MHD_OPTION_URI_LOG_CALLBACK, (intptr_t)headers_screen_url, NULL},
        {MHD_OPTION_NOTIFY_COMPLETED, (intptr_t)request_complete, NULL},
        {MHD_OPTION_NOTIFY_CONNECTION, (intptr_t)track_connection, loop},
        {MHD_OPTION_UNESCAPE_CALLBACK, (intptr_t)unescape, NULL},
        {MHD_OPTION_END, 0, NULL},
    };
    return MHD_start_daemon(MHD_USE_EPOLL | MHD_ALLOW_SUSPEND_RESUME, 0, NULL, NULL, request_handle,
                            NULL, MHD_OPTION_ARRAY, options, MHD_OPTION_END);
}

static bool watch(struct event_loop *loop, int fd, void *tag)
{
    struct epoll_event readable = {.events = EPOLLIN, .data.ptr = tag};
    return epoll_ctl(loop->set.epoll_fd, EPOLL_CTL_ADD, fd, &readable) == 0;
}

static void release(struct event_loop *loop)
{
    if (loop->daemon)
        MHD_stop_daemon(loop->daemon);
    close(loop->set.epoll_fd);
    inbox_close(&loop->set.inbox);
}

bool event_loop_start(struct event_loop *loop, struct service *service, struct error *err)
{
    struct client_set *set = &loop->set;
    *loop = (struct event_loop){.set = {service, .epoll_fd = epoll_create1(EPOLL_CLOEXEC)}};
    const bool opened =
        inbox_open(&set->inbox) && watch(loop, set->inbox.fd, &set->inbox) &&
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
    inbox_post(&loop->set.inbox, &loop->stop, stop_running);
    pthread_join(loop->thread, NULL);
    release(loop);
}
