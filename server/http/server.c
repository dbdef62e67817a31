#include "http/server.h"

#include <stdlib.h>
#include <sys/random.h>

#include "base/clock.h"
#include "base/disk.h"
#include "base/log.h"
#include "base/machine.h"
#include "http/event_loop.h"

enum {
    MAX_LOOPS = 12,
    /* Their buffers take 96 MiB in all, outside the pool. */
    MAX_CONNECTIONS = 768,
    SPARE_DESCRIPTORS = 128,
    /* How long a client that connected at the last moment has to begin its request. */
    LAST_CALL_MS = 500,
};

static bool has_room(struct acceptor *acceptor)
{
    const struct server *server = CONTAINER_OF(acceptor, struct server, acceptor);
    return server->connections < server->max_connections;
}

/* Left to the kernel, a burst of connections would all go to whichever thread woke first. */
static void give_to_least_busy_loop(struct acceptor *acceptor, int fd)
{
    const struct server *server = CONTAINER_OF(acceptor, struct server, acceptor);
    struct event_loop *best = server->loops;
    for (struct event_loop *loop = best; loop < server->loops + server->loop_count; loop++)
        if (loop->connections < best->connections)
            best = loop;
    event_loop_add(best, fd);
}

static bool start_threads(struct server *server, int socket_mode, struct error *err)
{
    const unsigned loops = CLAMP(server->engine->config.workers * 3 / 4, 2, MAX_LOOPS);
    /* Half of the clients' share, so that a slow disk leaves room for uploads. */
    const size_t for_reads = server->engine->capacity[BUDGET_HOST] / 4;
    if (server->config.root && !(server->disk = disk_start(for_reads, err)))
        return false;
    for (; server->loop_count < loops; server->loop_count++)
        if (!event_loop_start(&server->loops[server->loop_count], server, err))
            return false;
    if (!acceptor_start(&server->acceptor, socket_mode, err))
        return false;

    const struct addresses *addresses = &server->acceptor.addresses;
    for (const struct address *a = addresses->at; a < addresses->at + addresses->count; a++) {
        char text[sizeof a->name + 16];
        address_format(a, text, sizeof text);
        log_info("listening on %s%s", a->is_unix ? "" : "http://", text);
    }
    return true;
}

struct server *server_start(const struct server_config *config, const struct addresses *addresses,
                            int socket_mode, struct engine *engine, struct error *err)
{
    struct server *server = calloc(1, sizeof *server + MAX_LOOPS * sizeof *server->loops);
    if (!server) {
        error_set(err, STATUS_INTERNAL, "out of memory");
        return NULL;
    }
    const unsigned descriptors = machine_reserve_descriptors(MAX_CONNECTIONS + SPARE_DESCRIPTORS);
    *server = (struct server){
        .config = *config,
        .engine = engine,
        .acceptor = {*addresses, .has_room = has_room, .take = give_to_least_busy_loop},
        .loops = (struct event_loop *)(server + 1),
        .max_connections = descriptors - MIN(descriptors / 2, SPARE_DESCRIPTORS),
        .started = clock_ms(),
    };
    /* Just after boot there may be no randomness yet, and ids need only differ. */
    if (getrandom(&server->id_seed, sizeof server->id_seed, GRND_NONBLOCK) < 0)
        server->id_seed = (uint64_t)(server->started * 1e6);

    if (start_threads(server, socket_mode, err))
        return server;
    server_destroy(server);
    return NULL;
}

void server_stop_accepting(struct server *server)
{
    const double deadline = clock_ms() + LAST_CALL_MS;
    acceptor_stop(&server->acceptor, deadline);
    while (server->connections && clock_ms() < deadline)
        clock_sleep(5);
}

/* A request counts itself as active before it looks at `closed`, so none can slip in between. */
bool server_close_if_idle(struct server *server)
{
    if (server->active)
        return false;
    server->closed = true;
    return !server->active;
}

void server_destroy(struct server *server)
{
    disk_stop(server->disk);
    for (unsigned i = 0; i < server->loop_count; i++)
        event_loop_stop(&server->loops[i]);
    free(server);
}
