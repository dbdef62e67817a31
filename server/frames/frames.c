/* Gives each client a thread: they are few, and stay for long. */
#include "frames/frames.h"

#include <unistd.h>

#include "base/acceptor.h"
#include "base/log.h"
#include "base/machine.h"
#include "base/thread.h"
#include "frames/connection.h"
#include "frames/shared.h"
#include "frames/wire.h"

enum {
    MAX_CLIENTS = 64,
    OTHER_DESCRIPTORS = 1024, /* all but the dma-bufs'; http/server.c keeps HTTP within this */
};

static struct engine *engine; /* NULL if there is no frame socket */
static struct acceptor acceptor;
static _Atomic unsigned client_count;

static void *serve_client(void *argument)
{
    const int fd = (int)(intptr_t)argument;
    connection_serve(engine, fd);
    close(fd);
    client_count--;
    return NULL;
}

static void take_client(struct acceptor *from, int fd)
{
    (void)from;
    struct error why;
    pthread_t thread;
    if (++client_count > MAX_CLIENTS) {
        error_set(&why, STATUS_BUSY, "the frame socket serves at most %d clients", MAX_CLIENTS);
    } else if (thread_start(&thread, "frames", serve_client, (void *)(intptr_t)fd, &why)) {
        pthread_detach(thread);
        return;
    }
    connection_refuse(engine, fd, &why);
    close(fd);
    client_count--;
}

bool frames_start(const struct address *address, int socket_mode, struct engine *its_engine,
                  struct error *err)
{
    engine = its_engine;
    acceptor = (struct acceptor){{1, {*address}}, .take = take_client};
    machine_reserve_descriptors(OTHER_DESCRIPTORS + MAX_DMA_BUFS);
    if (!acceptor_start(&acceptor, socket_mode, err))
        return false;
    log_info("taking shared frames at %s", address->name);
    return true;
}

void frames_stop_reading(void)
{
    if (engine)
        acceptor_stop(&acceptor, 0);
    wire_stop_reading();
}

bool frames_are_idle(void)
{
    return !client_count;
}
