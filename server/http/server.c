#include "http/server.h"

#include <stdlib.h>
#include <sys/random.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/machine.h"
#include "http/admit.h"

enum {
    /* Half of it is the most that one read takes of an upload. */
    CONNECTION_MEMORY = 128 * 1024,
    /* 96 MiB in all, outside the pool. More clients wait in the listener's backlog. */
    MAX_CONNECTIONS = 768,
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

static unsigned connection_limit(void)
{
    const unsigned descriptors = machine_reserve_descriptors(MAX_CONNECTIONS + SPARE_DESCRIPTORS);
    return descriptors - MIN(descriptors / 2, SPARE_DESCRIPTORS);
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

static void track_connection(void *warden, struct MHD_Connection *connection, void **client,
                             enum MHD_ConnectionNotificationCode code)
{
    if (code == MHD_CONNECTION_NOTIFY_STARTED)
        *client = client_enter(
            warden,
            MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd);
    else if (*client)
        client_leave(*client);
}

static unsigned thread_count(const struct server_config *config)
{
    return CLAMP(config->workers / 2, 2, 8);
}

static struct MHD_Daemon *start_daemon(struct service *service, int fd, unsigned connections)
{
    const struct server_config *config = service->config;
    const struct MHD_OptionItem options[] = {
        {MHD_OPTION_LISTEN_SOCKET, fd, NULL},
        {MHD_OPTION_THREAD_POOL_SIZE, thread_count(config), NULL},
        {MHD_OPTION_CONNECTION_LIMIT, connections, NULL},
        {MHD_OPTION_CONNECTION_MEMORY_LIMIT, CONNECTION_MEMORY, NULL},
        {MHD_OPTION_CONNECTION_TIMEOUT, config->timeout, NULL},
        {MHD_OPTION_URI_LOG_CALLBACK, (intptr_t)admit_screen_url, NULL},
        {MHD_OPTION_NOTIFY_COMPLETED, (intptr_t)request_complete, service},
        {MHD_OPTION_NOTIFY_CONNECTION, (intptr_t)track_connection, service->warden},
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
    while (warden_client_count(server->service.warden) && clock_ms() < deadline)
        clock_sleep(5);
}

/* libmicrohttpd aborts if it is stopped while a connection with a job is suspended. */
static void shut_down(struct server *server)
{
    struct service *service = &server->service;
    struct endpoint *const end = server->endpoints + server->count;
    stop_accepting(server);

    /* A request counts itself active before it looks at `closed`, so none slips between. */
    const double patience = clock_ms() + service->place->timeout_ms;
    for (int round = 0; round < 2; round++) {
        for (; service->active; clock_sleep(5))
            if (clock_ms() > patience) /* a trickle never times out */
                warden_lose_patience(service->warden);
        service->closed = true;
    }

    for (struct endpoint *e = server->endpoints; e < end; e++) {
        if (e->daemon)
            MHD_stop_daemon(e->daemon);
        close(e->fd);
    }
    warden_stop(service->warden);
    free(server);
}

static bool open_endpoints(struct server *server, unsigned connections, struct error *err)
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
        e->daemon = start_daemon(&server->service, e->fd, connections);
        if (!e->daemon)
            return FAIL(err, STATUS_INTERNAL, "libmicrohttpd could not start on %s", text);
        log_info("listening on %s%s", e->address.is_unix ? "" : "http://", text);
    }
    return true;
}

struct server *server_start(const struct server_config *config, const struct workplace *place,
                            struct pipeline *pipeline, struct error *err)
{
    const unsigned share = connection_limit() / config->listen.count;
    const unsigned connections = MAX(share, thread_count(config));
    struct server *server = calloc(1, sizeof *server);
    struct warden *warden = server ? warden_start(place, connections) : NULL;
    if (!warden) {
        free(server);
        error_set(err, STATUS_INTERNAL, "out of memory");
        return NULL;
    }
    struct service *service = &server->service;
    *service = (struct service){.config = config,
                                .place = place,
                                .pipeline = pipeline,
                                .warden = warden,
                                .max_jobs = connections - connections / 4,
                                .started = clock_ms()};
    /* Just after boot there may be no randomness yet, and ids need only differ. */
    if (getrandom(&service->id_seed, sizeof service->id_seed, GRND_NONBLOCK) < 0)
        service->id_seed = (uint64_t)(service->started * 1e6);

    if (open_endpoints(server, connections, err))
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
