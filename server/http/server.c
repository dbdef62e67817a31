#include "http/server.h"

#include <stdlib.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "http/request.h"

enum {
    /* Half of it is the most that one read takes of an upload. */
    CONNECTION_MEMORY = 128 * 1024,
    MAX_CONNECTIONS = 8192,
    SPARE_DESCRIPTORS = 128,
    /* A proxy may be about to use an idle connection; this lets it learn that we are closing. */
    GRACE_MS = 1000,
    /* How long a client that connected at the last moment has to begin its request. */
    LAST_CALL_MS = 500,
};

struct server {
    struct service service;
    unsigned count;
    struct endpoint {
        struct address address;
        int fd;
        struct MHD_Daemon *daemon;
    } endpoints[MAX_LISTENERS];
};

/* Raises the limit on descriptors as far as is allowed and useful. */
static unsigned connection_limit(void)
{
    struct rlimit limit = {1024, 1024};
    getrlimit(RLIMIT_NOFILE, &limit);
    const struct rlimit raised = {MIN(limit.rlim_max, MAX_CONNECTIONS + SPARE_DESCRIPTORS),
                                  limit.rlim_max};
    if (raised.rlim_cur > limit.rlim_cur && setrlimit(RLIMIT_NOFILE, &raised) == 0)
        limit = raised;
    return MIN(limit.rlim_cur - MIN(limit.rlim_cur / 2, SPARE_DESCRIPTORS), MAX_CONNECTIONS);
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

static void count_connection(void *context, struct MHD_Connection *connection, void **state,
                             enum MHD_ConnectionNotificationCode code)
{
    (void)connection;
    (void)state;
    struct service *service = context;
    service->connections += code == MHD_CONNECTION_NOTIFY_STARTED ? 1 : -1;
}

static struct MHD_Daemon *start_daemon(struct service *service, int fd)
{
    const struct server_config *config = service->config;
    const unsigned threads = CLAMP(config->workers / 2, 2, 8);
    const unsigned connections = MAX(connection_limit() / config->listen.count, threads);
    const struct MHD_OptionItem options[] = {
        {MHD_OPTION_LISTEN_SOCKET, fd, NULL},
        {MHD_OPTION_THREAD_POOL_SIZE, threads, NULL},
        {MHD_OPTION_CONNECTION_LIMIT, connections, NULL},
        {MHD_OPTION_CONNECTION_MEMORY_LIMIT, CONNECTION_MEMORY, NULL},
        {MHD_OPTION_CONNECTION_TIMEOUT, config->timeout, NULL},
        {MHD_OPTION_NOTIFY_COMPLETED, (intptr_t)request_complete, service},
        {MHD_OPTION_NOTIFY_CONNECTION, (intptr_t)count_connection, service},
        {MHD_OPTION_UNESCAPE_CALLBACK, (intptr_t)unescape, NULL},
        {MHD_OPTION_END, 0, NULL},
    };
    return MHD_start_daemon(MHD_USE_EPOLL_INTERNAL_THREAD | MHD_ALLOW_SUSPEND_RESUME | MHD_USE_ITC,
                            0, NULL, NULL, request_handle, service, MHD_OPTION_ARRAY, options,
                            MHD_OPTION_END);
}

/*
 * A proxy tries another server if it cannot connect, but not once it has sent a POST. So whoever
 * has connected, even if only as far as the backlog, gets the chance to be served.
 */
static void stop_accepting(struct server *server)
{
    struct endpoint *const end = server->endpoints + server->count;
    for (struct endpoint *e = server->endpoints; e < end; e++)
        listener_bar(&e->address, e->fd);

    const double deadline = clock_ms() + LAST_CALL_MS;
    for (struct endpoint *e = server->endpoints; e < end; e++) {
        do
            clock_sleep(20);
        while (e->daemon && listener_has_backlog(e->fd) && clock_ms() < deadline);
        if (e->daemon)
            MHD_quiesce_daemon(e->daemon);
        /* Refuses newcomers at once. The descriptor must outlive the daemon's threads. */
        shutdown(e->fd, SHUT_RDWR);
    }
    while (server->service.connections && clock_ms() < deadline)
        clock_sleep(5);
}

/* libmicrohttpd aborts if it is stopped while a connection with a job is suspended. */
static void shut_down(struct server *server)
{
    struct service *service = &server->service;
    struct endpoint *const end = server->endpoints + server->count;
    stop_accepting(server);

    /* A request counts itself active before it looks at `closed`, so none slips between. */
    for (int round = 0; round < 2; round++) {
        while (service->active)
            clock_sleep(5);
        service->closed = true;
    }

    for (struct endpoint *e = server->endpoints; e < end; e++) {
        if (e->daemon)
            MHD_stop_daemon(e->daemon);
        close(e->fd);
    }
    free(server);
}

static bool open_endpoints(struct server *server, struct error *err)
{
    const struct server_config *config = server->service.config;
    for (; server->count < config->listen.count; server->count++) {
        struct endpoint *e = &server->endpoints[server->count];
        e->address = config->listen.at[server->count];
        e->fd = listener_open(&e->address, config->socket_mode, err);
        if (e->fd < 0)
            return false;
    }
    for (struct endpoint *e = server->endpoints; e < server->endpoints + server->count; e++) {
        char text[sizeof e->address.name + 16];
        address_format(&e->address, text, sizeof text);
        e->daemon = start_daemon(&server->service, e->fd);
        if (!e->daemon)
            return FAIL(err, STATUS_INTERNAL, "libmicrohttpd could not start on %s", text);
        log_info("listening on %s%s", e->address.is_unix ? "" : "http://", text);
    }
    return true;
}

struct server *server_start(const struct server_config *config, const struct workplace *place,
                            struct pipeline *pipeline, struct error *err)
{
    struct server *server = calloc(1, sizeof *server);
    if (!server) {
        error_set(err, STATUS_INTERNAL, "out of memory");
        return NULL;
    }
    struct service *service = &server->service;
    *service = (struct service){
        .config = config, .place = place, .pipeline = pipeline, .started = clock_ms()};
    /* Just after boot there may be no randomness yet, and ids need only differ. */
    if (getrandom(&service->id_seed, sizeof service->id_seed, GRND_NONBLOCK) < 0)
        service->id_seed = (uint64_t)(service->started * 1e6);

    if (open_endpoints(server, err))
        return server;
    shut_down(server);
    return NULL;
}

void server_stop(struct server *server)
{
    server->service.draining = true;
    clock_sleep(GRACE_MS);
    shut_down(server);
}
