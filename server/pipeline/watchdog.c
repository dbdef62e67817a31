#include "pipeline/watchdog.h"

#include <math.h>
#include <stdlib.h>
#include <sys/queue.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"

/* Time is counted in ticks, so that a process that was stopped or suspended blames no GPU. */
enum { TICKS_PER_SECOND = 4, TICKS_TO_EXIT = 5 * TICKS_PER_SECOND };

enum { LAST_WORDS_MS = 1000 };

const struct error GPU_LOST = {STATUS_INTERNAL, "the GPU has failed, and the server is stopping"};

bool watchdog_should_give_up(const struct backend *backend, double *deadline)
{
    if (!backend->lost)
        return false;
    *deadline = fmin(*deadline, clock_ms() + LAST_WORDS_MS);
    return clock_ms() >= *deadline;
}

/* On the stack of the thread that makes it. */
struct call {
    int ticks;
    LIST_ENTRY(call) link;
};

struct watchdog {
    struct backend_ops ops; /* first, so that backend->ops leads here */
    const struct backend_ops *real_ops;
    struct allocator real_allocator;
    struct backend *backend;
    int seconds;
    void (*on_lost)(void);
    pthread_t thread;

    pthread_mutex_t lock; /* for the rest */
    pthread_cond_t stop_came;
    LIST_HEAD(, call) calls;
    bool stopping;
};

static struct watchdog *watchdog_of(const struct backend *backend)
{
    return (struct watchdog *)backend->ops;
}

static void enter(struct watchdog *w, struct call *call)
{
    call->ticks = 0;
    pthread_mutex_lock(&w->lock);
    LIST_INSERT_HEAD(&w->calls, call, link);
    pthread_mutex_unlock(&w->lock);
}

static void leave(struct watchdog *w, struct call *call)
{
    pthread_mutex_lock(&w->lock);
    LIST_REMOVE(call, link);
    pthread_mutex_unlock(&w->lock);
}

static bool run(struct backend *backend, struct task *task, struct error *err)
{
    struct watchdog *w = watchdog_of(backend);
    struct call call;
    enter(w, &call);
    const bool ok = w->real_ops->run(backend, task, err);
    leave(w, &call);
    return ok;
}

static void adopt(struct backend *backend, struct buffer *buffer)
{
    struct watchdog *w = watchdog_of(backend);
    struct call call;
    enter(w, &call);
    w->real_ops->adopt(backend, buffer);
    leave(w, &call);
}

static bool disown(struct backend *backend, struct buffer *buffer)
{
    struct watchdog *w = watchdog_of(backend);
    struct call call;
    enter(w, &call);
    const bool ok = w->real_ops->disown(backend, buffer);
    leave(w, &call);
    return ok;
}

/* The threads that answer clients allocate too, and must not follow the others into a dead GPU. */
static bool allocate(void *context, struct buffer *buffer, struct error *err)
{
    struct watchdog *w = context;
    struct call call;
    if (w->backend->lost) {
        *err = GPU_LOST;
        return false;
    }
    enter(w, &call);
    const bool ok = w->real_allocator.allocate(w->real_allocator.context, buffer, err);
    leave(w, &call);
    return ok;
}

static void release(void *context, struct buffer *buffer)
{
    struct watchdog *w = context;
    struct call call;
    if (w->backend->lost)
        return;
    enter(w, &call);
    w->real_allocator.release(w->real_allocator.context, buffer);
    leave(w, &call);
}

/* Ages the calls, and tells whether one is too old. */
static bool tick(struct watchdog *w)
{
    bool hung = false;
    for (struct call *call = LIST_FIRST(&w->calls); call; call = LIST_NEXT(call, link))
        hung |= ++call->ticks > w->seconds * TICKS_PER_SECOND;
    return hung;
}

static void *watch(void *argument)
{
    struct watchdog *w = argument;
    int ticks_lost = 0;

    pthread_mutex_lock(&w->lock);
    while (!w->stopping) {
        if (w->backend->lost && ++ticks_lost > TICKS_TO_EXIT)
            watchdog_exit();
        if (!w->backend->lost && tick(w)) {
            w->backend->lost = true;
            w->on_lost();
            log_error("the GPU has not answered for %d seconds (--gpu-timeout)", w->seconds);
        }
        clock_wait_until(&w->stop_came, &w->lock, clock_ms() + 1e3 / TICKS_PER_SECOND);
    }
    pthread_mutex_unlock(&w->lock);
    return NULL;
}

void watchdog_exit(void)
{
    log_error("the GPU has failed, and only a new process can use it again");
    _exit(EXIT_FAILURE);
}

static void destroy(struct watchdog *w)
{
    pthread_cond_destroy(&w->stop_came);
    pthread_mutex_destroy(&w->lock);
    free(w);
}

struct watchdog *watchdog_start(struct backend *backend, int seconds, void (*on_lost)(void))
{
    struct watchdog *w = malloc(sizeof *w);
    if (!w)
        return NULL;
    *w = (struct watchdog){.ops = *backend->ops,
                           .real_ops = backend->ops,
                           .real_allocator = backend->allocator,
                           .backend = backend,
                           .seconds = seconds,
                           .on_lost = on_lost};
    pthread_mutex_init(&w->lock, NULL);
    clock_cond_init(&w->stop_came);
    if (pthread_create(&w->thread, NULL, watch, w) != 0) {
        destroy(w);
        return NULL;
    }
    pthread_setname_np(w->thread, "watchdog");

    w->ops.run = run;
    w->ops.adopt = w->ops.adopt ? adopt : NULL;
    w->ops.disown = w->ops.disown ? disown : NULL;
    backend->ops = &w->ops;
    backend->allocator = (struct allocator){allocate, release, w};
    return w;
}

void watchdog_stop(struct watchdog *w)
{
    if (!w)
        return;
    pthread_mutex_lock(&w->lock);
    w->stopping = true;
    pthread_cond_signal(&w->stop_came);
    pthread_mutex_unlock(&w->lock);
    pthread_join(w->thread, NULL);

    w->backend->ops = w->real_ops;
    w->backend->allocator = w->real_allocator;
    destroy(w);
}
