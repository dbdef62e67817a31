/* Accepts clients, and gives each a thread: they are few, and stay for long. */
#include "frames/frames.h"

#include <poll.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "frames/connection.h"
#include "frames/wire.h"
#include "pipeline/report.h"

enum { MAX_CLIENTS = 64 };

struct client {
    struct frames *frames;
    pthread_t thread;
    int fd;
    bool joinable;
    _Atomic bool busy;
};

struct frames {
    struct frames_config config;
    int listen_fd, stop_fd;
    pthread_t acceptor;
    struct client clients[MAX_CLIENTS];
};

static void *serve_client(void *argument)
{
    struct client *client = argument;
    connection_serve(&client->frames->config, client->fd, client->frames->stop_fd);
    close(client->fd);
    client->busy = false;
    return NULL;
}

static void join(struct client *client)
{
    if (client->joinable)
        pthread_join(client->thread, NULL);
    client->joinable = false;
}

static bool admit(struct frames *frames, int fd)
{
    for (struct client *client = frames->clients; client < frames->clients + MAX_CLIENTS;
         client++) {
        if (client->busy)
            continue;
        join(client);
        client->frames = frames;
        client->fd = fd;
        client->busy = true;
        client->joinable = pthread_create(&client->thread, NULL, serve_client, client) == 0;
        if (!client->joinable)
            client->busy = false;
        return client->joinable;
    }
    return false;
}

/* The reply is short and the socket new, so this does not wait. */
static void turn_away(const struct frames *frames, int fd)
{
    struct error err;
    size_t size = 0;
    error_set(&err, STATUS_BUSY, "the frame socket serves at most %d clients", MAX_CLIENTS);
    char *text = report_text(report_error(&err), &size);
    wire_send(frames->config.place, fd, (struct frame_reply){.status = status_http(err.status)},
              (struct bytes){(uint8_t *)text, size}, (struct bytes){0}, -1);
    free(text);
    close(fd);
}

static void *accept_clients(void *argument)
{
    struct frames *frames = argument;
    struct pollfd events[] = {{frames->stop_fd, POLLIN, 0}, {frames->listen_fd, POLLIN, 0}};
    while (poll(events, COUNT_OF(events), -1) < 0 || !events[0].revents) {
        const int fd = accept4(frames->listen_fd, NULL, NULL, SOCK_CLOEXEC);
        if (fd < 0)
            clock_sleep(10); /* out of descriptors, the socket would stay readable */
        else if (!admit(frames, fd))
            turn_away(frames, fd);
    }
    return NULL;
}

static void destroy(struct frames *frames)
{
    if (frames->listen_fd >= 0)
        listener_close(&frames->config.address, frames->listen_fd);
    if (frames->stop_fd >= 0)
        close(frames->stop_fd);
    free(frames);
}

struct frames *frames_start(const struct frames_config *config, struct error *err)
{
    struct frames *frames = calloc(1, sizeof *frames);
    error_set(err, STATUS_INTERNAL, "cannot start the frame socket: out of resources");
    if (!frames)
        return NULL;
    frames->config = *config;
    frames->stop_fd = eventfd(0, EFD_CLOEXEC);
    frames->listen_fd = listener_open(&frames->config.address, config->socket_mode, err);
    if (frames->listen_fd < 0 || frames->stop_fd < 0 ||
        pthread_create(&frames->acceptor, NULL, accept_clients, frames) != 0) {
        destroy(frames);
        return NULL;
    }
    log_info("taking shared frames at %s", config->address.name);
    return frames;
}

void frames_stop(struct frames *frames)
{
    if (!frames)
        return;
    eventfd_write(frames->stop_fd, 1); /* never read, so every thread sees it */
    pthread_join(frames->acceptor, NULL);
    for (int i = 0; i < MAX_CLIENTS; i++)
        join(&frames->clients[i]);
    destroy(frames);
}
