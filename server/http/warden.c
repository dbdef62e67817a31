#include "http/warden.h"

#include <math.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/queue.h>
#include <sys/socket.h>

#include "base/clock.h"
#include "http/request.h"
#include "pipeline/watchdog.h"

enum {
    ROUND_MS = 20,
    /* A client is behind after this long without a request, or without progress in one. */
    IDLE_MS = 500,
    STALL_MS = 1000,
    /* An upload must keep the pace that would fill its buffer in this time. */
    FILL_MS = 10000,
    LONGEST_REST_MS = 2,
};

#define LEAST_PINNING_MS 0.1 /* reusing a buffer is far quicker */

struct client {
    struct warden *warden;
    int fd;
    enum phase { SENDING, AWAITING_ROOM, AWAITING_JOB, READING } phase;
    double due; /* after this it is behind */
    bool holds_memory;
    struct request *request; /* while it sends a body, or awaits something */
    LIST_ENTRY(client) in_all;
    TAILQ_ENTRY(client) in_line;
};

TAILQ_HEAD(line, client);

struct warden {
    const struct workplace *place;
    unsigned crowd; /* so many connections leave too few for newcomers */
    _Atomic unsigned count;
    _Atomic bool impatient;
    pthread_t thread;

    pthread_mutex_t lock; /* for the rest, and for the clients */
    pthread_cond_t changed;
    LIST_HEAD(, client) clients;
    struct line line; /* uploads that await room, newest first */
    bool line_grew, stopping;
};

static void set_phase(struct client *c, enum phase phase, double due, bool holds_memory,
                      struct request *request)
{
    pthread_mutex_lock(&c->warden->lock);
    c->phase = phase;
    c->due = due;
    c->holds_memory = holds_memory;
    c->request = request;
    if (phase == AWAITING_ROOM) {
        TAILQ_INSERT_HEAD(&c->warden->line, c, in_line);
        c->warden->line_grew = true;
        pthread_cond_signal(&c->warden->changed);
    }
    pthread_mutex_unlock(&c->warden->lock);
}

void client_idles(struct client *c)
{
    set_phase(c, SENDING, clock_ms() + IDLE_MS, false, NULL);
}

void client_begins(struct client *c)
{
    set_phase(c, SENDING, clock_ms() + STALL_MS, false, NULL);
}

/* Bytes earn time. Neither a burst nor a pause is remembered for longer than STALL_MS. */
void client_sent(struct client *c, struct request *request, size_t bytes, size_t bytes_held)
{
    const double now = clock_ms();
    const double earned = FILL_MS * (double)bytes / (double)MAX(bytes_held, MIB);
    const bool continues = c->phase == SENDING && c->holds_memory == (bytes_held > 0);
    const double due = continues ? fmax(c->due, now - STALL_MS) + earned : INFINITY;
    set_phase(c, SENDING, fmin(due, now + STALL_MS), bytes_held > 0, request);
}

/* libmicrohttpd does not tell how far a reply has got, so it gets a time for its size. */
void client_reads(struct client *c, size_t bytes_held)
{
    set_phase(c, READING, clock_ms() + reading_time(bytes_held), bytes_held > 0, NULL);
}

void client_awaits_room(struct client *c, struct request *request)
{
    set_phase(c, AWAITING_ROOM, INFINITY, false, request);
}

void client_awaits_job(struct client *c, struct request *request)
{
    set_phase(c, AWAITING_JOB, INFINITY, false, request);
}

struct client *client_enter(struct warden *w, int fd)
{
    struct client *c = malloc(sizeof *c);
    if (!c)
        return NULL;
    *c = (struct client){.warden = w, .fd = fd, .phase = SENDING, .due = clock_ms() + IDLE_MS};
    pthread_mutex_lock(&w->lock);
    LIST_INSERT_HEAD(&w->clients, c, in_all);
    if (w->count++ == 0)
        pthread_cond_signal(&w->changed);
    pthread_mutex_unlock(&w->lock);
    return c;
}

void client_leave(struct client *c)
{
    struct warden *w = c->warden;
    pthread_mutex_lock(&w->lock);
    LIST_REMOVE(c, in_all);
    w->count--;
    pthread_mutex_unlock(&w->lock);
    free(c);
}

/* If its bytes lie unread, it is we who are slow. */
static bool is_behind(const struct client *c, double now)
{
    int unread = 0;
    if (now <= c->due)
        return false;
    return c->phase != SENDING || ioctl(c->fd, FIONREAD, &unread) != 0 || !unread;
}

/*
 * For memory, an upload loses only its buffer, as a proxy would turn a closed connection into a
 * 502. Otherwise the connection's own thread sees the socket end, and gives back what it held.
 */
static void cut_off_laggards(struct warden *w, bool memory_is_short)
{
    const bool anyone = w->impatient || warden_is_crowded(w);
    const double now = clock_ms();
    if (!anyone && !memory_is_short)
        return;
    for (struct client *c = LIST_FIRST(&w->clients); c; c = LIST_NEXT(c, in_all)) {
        if (!(anyone || c->holds_memory) || !is_behind(c, now))
            continue;
        if (!anyone && c->phase == SENDING)
            request_evict_upload(c->request);
        else
            shutdown(c->fd, SHUT_RDWR);
    }
}

/*
 * Pinning locks the address space, which a new connection needs for its memory. Pinning for a crowd
 * without a break would hold up every accept(), and pin more than reuse would have needed.
 */
static void rest_after_pinning(double took_ms)
{
    if (took_ms > LEAST_PINNING_MS)
        clock_sleep(fmin(3 * took_ms, LONGEST_REST_MS));
}

/*
 * Newest first, so that a crowd that has stalled does not stand before whoever comes next. When
 * connections are short, only the first few may go on waiting.
 * Allocating may take long, so it lets go of the lock. A suspended connection cannot leave.
 */
static void offer_room(struct warden *w)
{
    struct line turn = TAILQ_HEAD_INITIALIZER(turn);
    TAILQ_CONCAT(&turn, &w->line, in_line);
    w->line_grew = false;
    unsigned waiting = 0;
    for (struct client *c; (c = TAILQ_FIRST(&turn));) {
        struct request *request = c->request;
        TAILQ_REMOVE(&turn, c, in_line);
        pthread_mutex_unlock(&w->lock);
        const bool last_chance = warden_is_crowded(w) && waiting >= w->crowd / 8;
        const double began = clock_ms();
        const bool resumed = request_retry_upload(request, last_chance);
        rest_after_pinning(clock_ms() - began);
        waiting += !resumed;
        pthread_mutex_lock(&w->lock);
        if (!resumed)
            TAILQ_INSERT_TAIL(&w->line, c, in_line);
    }
}

static void give_up_on_jobs(struct warden *w)
{
    for (struct client *c = LIST_FIRST(&w->clients); c; c = LIST_NEXT(c, in_all))
        if (c->phase == AWAITING_JOB)
            request_give_up(c->request);
}

static void *patrol(void *argument)
{
    struct warden *w = argument;
    double give_up_at = INFINITY;

    pthread_mutex_lock(&w->lock);
    while (!w->stopping) {
        if (watchdog_should_give_up(w->place->backend, &give_up_at))
            give_up_on_jobs(w);
        offer_room(w);
        cut_off_laggards(w, pool_is_short(w->place->pool));
        if (w->line_grew)
            continue;
        if (w->count)
            clock_wait_until(&w->changed, &w->lock, clock_ms() + ROUND_MS);
        else if (!w->stopping)
            pthread_cond_wait(&w->changed, &w->lock);
    }
    pthread_mutex_unlock(&w->lock);
    return NULL;
}

void warden_lose_patience(struct warden *w)
{
    w->impatient = true;
}

bool warden_is_crowded(const struct warden *w)
{
    return w->count >= w->crowd;
}

unsigned warden_client_count(const struct warden *w)
{
    return w->count;
}

static void destroy(struct warden *w)
{
    pthread_cond_destroy(&w->changed);
    pthread_mutex_destroy(&w->lock);
    free(w);
}

struct warden *warden_start(const struct workplace *place, unsigned connection_limit)
{
    struct warden *w = calloc(1, sizeof *w);
    if (!w)
        return NULL;
    w->place = place;
    w->crowd = connection_limit - connection_limit / 8;
    TAILQ_INIT(&w->line);
    pthread_mutex_init(&w->lock, NULL);
    clock_cond_init(&w->changed);
    if (pthread_create(&w->thread, NULL, patrol, w) != 0) {
        destroy(w);
        return NULL;
    }
    pthread_setname_np(w->thread, "warden");
    return w;
}

void warden_stop(struct warden *w)
{
    if (!w)
        return;
    pthread_mutex_lock(&w->lock);
    w->stopping = true;
    pthread_cond_signal(&w->changed);
    pthread_mutex_unlock(&w->lock);
    pthread_join(w->thread, NULL);
    destroy(w);
}
