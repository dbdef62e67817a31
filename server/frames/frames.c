/* Gives each client a thread: they are few, and stay for long. */
#include "frames/frames.h"

#include <sys/socket.h>
#include <unistd.h>

#include "base/acceptor.h"
#include "base/log.h"
#include "base/machine.h"
#include "base/thread.h"
#include "frames/connection.h"
#include "frames/shared.h"

enum {
    MAX_CLIENTS = 64,
    OTHER_DESCRIPTORS = 1024, /* all but the dma-bufs'; http/server.c keeps HTTP within this */
};

static struct engine *engine; /* NULL if there is no frame socket */
static struct acceptor acceptor;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* for changes to these two */
static int sockets[MAX_CLIENTS + 1];                     /* one more may be about to be refused */
static _Atomic unsigned client_count;

static void close_client(int fd)
{
    pthread_mutex_lock(&lock);
    int *place = sockets;
    while (*place != fd)
        place++;
    *place = sockets[--client_count];
    pthread_mutex_unlock(&lock);
    close(fd);
}

static void *serve_client(void *argument)
{
    const int fd = (int)(intptr_t)argument;
    connection_serve(engine, fd);
    close_client(fd);
    return NULL;
}

static void take_client(struct acceptor *from, int fd)
{
    (void)from;
    struct error why;
    pthread_t thread;
    pthread_mutex_lock(&lock);
    sockets[client_count++] = fd;
    pthread_mutex_unlock(&lock);
    if (client_count > MAX_CLIENTS) {
        error_set(&why, STATUS_BUSY, "the frame socket serves at most %d clients", MAX_CLIENTS);
    } else if (thread_start(&thread, "frames", serve_client, (void *)(intptr_t)fd, &why)) {
        pthread_detach(thread);
        return;
    }
    connection_refuse(engine, fd, &why);
    close_client(fd);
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

    /* What a client has sent can still be read. After that its stream ends, even in mid-request. */
    pthread_mutex_lock(&lock);
    for (unsigned i = 0; i < client_count; i++)
        shutdown(sockets[i], SHUT_RD);
    pthread_mutex_unlock(&lock);
}

bool frames_are_idle(void)
{
    return !client_count;
}
