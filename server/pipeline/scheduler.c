/*
 * One lock guards both queues. Whoever adds work, or frees a core or a stream, ends with
 * dispatch(), which hands all the work that may start to idle threads.
 *
 * Any thread can run CPU work or drive a stream. The thread that went idle last is used first, so a
 * lone request stays on one thread from its header to its result, and wakes no other. Under load,
 * a GPU batch has one thread however many requests are in it.
 */
#include "pipeline/scheduler.h"

#include <math.h>
#include <semaphore.h>
#include <stdlib.h>

#include "admission/limits.h"
#include "base/clock.h"
#include "base/thread.h"
#include "pipeline/run_queue.h"

struct worker {
    struct scheduler *scheduler;
    pthread_t thread;
    sem_t assigned;
    struct worker *next; /* among the idle, or among those to be woken */

    /* What it has been given: one of the two, or neither when it is to end. */
    struct work *cpu_work;
    struct stream_turn turn;
};

struct scheduler {
    struct scheduler_config config;
    pthread_t timer;
    bool has_timer;

    pthread_mutex_t lock; /* for the rest. It may be held while admission's lock is taken */
    pthread_cond_t deadline_moved;
    struct work_list all;
    struct cpu_queue cpu;
    struct stream_queue gpu;
    struct scheduler_load load;
    unsigned queued;      /* work that waits and has not begun */
    double next_deadline; /* when the timer will look */
    struct error stop_reason;
    bool ending;
    struct worker *idle;

    unsigned worker_count;
    struct worker workers[];
};

/* What is decided under the lock, and done once that has been let go. */
struct deferred {
    struct scheduler *scheduler;
    double now;
    struct worker *to_wake;
    struct work_list to_finish;
    bool admission_changed;
};

#define FOR_WORK(w, s)                                                                             \
    for (struct work *w = TAILQ_FIRST(&(s)->all), *after_##w;                                      \
         w && (after_##w = TAILQ_NEXT(w, in_scheduler), true); w = after_##w)

static void lock(struct scheduler *s, struct deferred *later)
{
    *later = (struct deferred){.scheduler = s, .now = clock_ms()};
    TAILQ_INIT(&later->to_finish);
    pthread_mutex_lock(&s->lock);
}

static void unlock(struct deferred *later)
{
    struct admission *admission = later->scheduler->config.admission;
    pthread_mutex_unlock(&later->scheduler->lock);
    for (struct worker *worker; (worker = later->to_wake);) {
        later->to_wake = worker->next;
        sem_post(&worker->assigned);
    }
    if (later->admission_changed)
        admission_review(admission);
    for (struct work *w; (w = TAILQ_FIRST(&later->to_finish));) {
        TAILQ_REMOVE(&later->to_finish, w, in_scheduler);
        w->finish(w);
    }
}

/* Adds the work to the counts for its state, or with -1 takes it off. */
static void count(struct scheduler *s, const struct work *w, int change)
{
    if (w->state == WORK_IDLE)
        return;
    const bool waits = w->state == WORK_WAITING;
    unsigned *in_set = waits ? &w->set->waiting : &w->set->running;
    unsigned *sets = waits ? &s->load.sets_waiting : &s->load.sets_running;
    (waits ? s->load.waiting : s->load.running)[w->scheduled_need] += change;
    *sets -= *in_set != 0;
    *in_set += change;
    *sets += *in_set != 0;
}

static void set_state(struct scheduler *s, struct work *w, enum work_state state)
{
    count(s, w, -1);
    s->queued -= w->counts_as_queued;
    w->counts_as_queued = false;
    w->state = state;
    w->scheduled_need = w->need;
    count(s, w, 1);
}

static void retire(struct deferred *later, struct work *w)
{
    set_state(later->scheduler, w, WORK_IDLE);
    TAILQ_REMOVE(&later->scheduler->all, w, in_scheduler);
    TAILQ_INSERT_TAIL(&later->to_finish, w, in_scheduler);
}

static void mark_stopped(struct work_set *set, const struct error *reason)
{
    if (set->stopped)
        return;
    set->stop_reason = *reason;
    set->stopped = true;
}

/* Stops the work's set, and retires the work unless it is running or just about to. */
static void stop(struct deferred *later, struct work *w, const struct error *reason)
{
    struct scheduler *s = later->scheduler;
    mark_stopped(w->set, reason);
    if (w->state != WORK_WAITING)
        return;

    if (w->need == NEEDS_MEMORY) {
        if (!admission_leave(s->config.admission, &w->demand))
            return;
        later->admission_changed = true;
    } else {
        struct work_list *queue = w->need == NEEDS_CPU ? &s->cpu.waiting : &s->gpu.waiting;
        TAILQ_REMOVE(queue, w, in_queue);
    }
    retire(later, w);
}

static void expire(struct deferred *later, struct work *w)
{
    struct error why;
    if (w->need == NEEDS_MEMORY)
        admission_time_out(later->scheduler->config.admission, &w->demand, &why);
    else
        error_set(&why, STATUS_BUSY, "no %s came free within max_wait (%.0f ms)",
                  w->need == NEEDS_GPU ? "GPU stream" : "worker", w->max_wait);
    stop(later, w, &why);
}

static void on_memory_decided(struct demand *demand);

/* Puts work where it waits for its next need, or retires it. */
static void enqueue(struct deferred *later, struct work *w)
{
    struct scheduler *s = later->scheduler;
    if (s->stop_reason.status)
        mark_stopped(w->set, &s->stop_reason);
    if (w->need == NEEDS_NOTHING || w->set->stopped) {
        retire(later, w);
        return;
    }

    set_state(s, w, WORK_WAITING);
    w->waiting_since = later->now;
    if (w->need == NEEDS_CPU) {
        cpu_queue_add(&s->cpu, w);
    } else if (w->need == NEEDS_GPU) {
        stream_queue_add(&s->gpu, w);
    } else {
        w->demand.decided = on_memory_decided;
        admission_join(s->config.admission, &w->demand);
        later->admission_changed = true;
    }
}

/*
 * CPU work is handed out first, because the first idle thread is usually the caller, which is still
 * on its core. If it took a stream instead, it would sleep on the GPU and leave that core idle,
 * while the thread woken for the CPU work might be queued on a busy one.
 */
static void dispatch(struct deferred *later)
{
    struct scheduler *s = later->scheduler;
    for (struct worker *worker; (worker = s->idle);) {
        if ((worker->cpu_work = cpu_queue_start(&s->cpu))) {
            set_state(s, worker->cpu_work, WORK_RUNNING);
        } else if (stream_queue_start(&s->gpu, &worker->turn)) {
            for (unsigned i = 0; i < worker->turn.batch.count; i++)
                set_state(s, worker->turn.works[i], WORK_RUNNING);
        } else {
            return;
        }
        s->idle = worker->next;
        worker->next = later->to_wake;
        later->to_wake = worker;
    }
}

/* After dispatch(): work that has not begun, and must now wait, may be refused instead. */
static void admit_to_queue(struct deferred *later, struct work *w)
{
    struct scheduler *s = later->scheduler;
    struct error why;
    if (w->state != WORK_WAITING || isinf(w->deadline))
        return;

    if (later->now >= w->deadline) {
        expire(later, w);
    } else if (!w->was_queued && !limits_allow_waiting(s->queued, s->config.queue_size, &why)) {
        stop(later, w, &why);
    } else {
        w->was_queued = w->counts_as_queued = true;
        s->queued++;
        if (w->deadline < s->next_deadline) {
            s->next_deadline = w->deadline;
            pthread_cond_signal(&s->deadline_moved);
        }
    }
}

/* Sends the work on to its next need, and lets go of the lock. */
static void schedule_and_unlock(struct deferred *later, struct work *w)
{
    enqueue(later, w);
    dispatch(later);
    admit_to_queue(later, w);
    unlock(later);
}

static void on_memory_decided(struct demand *demand)
{
    struct work *w = CONTAINER_OF(demand, struct work, demand);
    struct deferred later;
    lock(w->scheduler, &later);
    w->waited += later.now - w->waiting_since;
    w->need = NEEDS_CPU;
    schedule_and_unlock(&later, w);
}

static void go_idle(struct worker *worker)
{
    worker->cpu_work = NULL;
    worker->turn.batch.count = 0;
    worker->next = worker->scheduler->idle;
    worker->scheduler->idle = worker;
}

/* The core is given up before finish() is called, or the client's next request could find it busy.
 */
static void run_on_cpu(struct worker *worker)
{
    struct work *w = worker->cpu_work;
    struct deferred later;
    w->waited += clock_ms() - w->waiting_since;
    w->advance(w);

    lock(worker->scheduler, &later);
    cpu_queue_end(&worker->scheduler->cpu, w);
    go_idle(worker);
    schedule_and_unlock(&later, w);
}

static void run_on_gpu(struct worker *worker)
{
    struct scheduler *s = worker->scheduler;
    const struct stream_turn *turn = &worker->turn;
    struct work *const *const end = turn->works + turn->batch.count;
    struct error err = {0};
    struct deferred later;
    const double began = clock_ms();
    backend_run(s->config.backend, turn->stream, &turn->batch, &err);

    /* Another thread starts the stream's next batch while this one sees to the results. */
    lock(s, &later);
    stream_queue_end(&s->gpu, turn);
    dispatch(&later);
    unlock(&later);

    for (struct work *const *w = turn->works; w < end; w++) {
        (*w)->waited += began - (*w)->waiting_since;
        (*w)->deadline = INFINITY;
        (*w)->gpu_error = err;
        (*w)->advance(*w);
    }
    lock(s, &later);
    for (struct work *const *w = turn->works; w < end; w++)
        enqueue(&later, *w);
    go_idle(worker);
    dispatch(&later);
    unlock(&later);
}

static void *run_worker(void *argument)
{
    struct worker *worker = argument;
    for (;;) {
        if (sem_wait(&worker->assigned) != 0)
            continue;
        if (worker->cpu_work)
            run_on_cpu(worker);
        else if (worker->turn.batch.count)
            run_on_gpu(worker);
        else
            return NULL;
    }
}

/* Refuses work when its deadline comes, which busy workers could not do on time. */
static void *run_timer(void *argument)
{
    struct scheduler *s = argument;
    for (bool ending = false; !ending;) {
        struct deferred later;
        lock(s, &later);
        while (!s->ending && (later.now = clock_ms()) < s->next_deadline)
            clock_wait_until(&s->deadline_moved, &s->lock, s->next_deadline);

        s->next_deadline = INFINITY;
        FOR_WORK (w, s) {
            if (w->counts_as_queued && w->deadline <= later.now)
                expire(&later, w);
            else if (w->counts_as_queued)
                s->next_deadline = fmin(s->next_deadline, w->deadline);
        }
        ending = s->ending;
        unlock(&later);
    }
    return NULL;
}

void scheduler_submit(struct scheduler *s, struct work *w)
{
    struct deferred later;
    w->scheduler = s;
    lock(s, &later);
    TAILQ_INSERT_TAIL(&s->all, w, in_scheduler);
    schedule_and_unlock(&later, w);
}

bool scheduler_may_continue(struct work *w)
{
    struct scheduler *s = w->scheduler;
    pthread_mutex_lock(&s->lock);
    const bool may = cpu_queue_continue(&s->cpu, w);
    pthread_mutex_unlock(&s->lock);
    return may;
}

void scheduler_stop_set(struct scheduler *s, struct work_set *set, const struct error *reason)
{
    struct deferred later;
    lock(s, &later);
    mark_stopped(set, reason);
    FOR_WORK (w, s)
        if (w->set == set)
            stop(&later, w, reason);
    unlock(&later);
}

void scheduler_stop_all(struct scheduler *s, const struct error *reason)
{
    struct deferred later;
    lock(s, &later);
    s->stop_reason = *reason;
    FOR_WORK (w, s)
        stop(&later, w, reason);
    unlock(&later);
}

struct scheduler_load scheduler_load(struct scheduler *s)
{
    pthread_mutex_lock(&s->lock);
    const struct scheduler_load load = s->load;
    pthread_mutex_unlock(&s->lock);
    return load;
}

static bool start_threads(struct scheduler *s, unsigned count, struct error *err)
{
    for (; s->worker_count < count; s->worker_count++) {
        struct worker *worker = &s->workers[s->worker_count];
        worker->scheduler = s;
        sem_init(&worker->assigned, 0, 0);
        if (!thread_start(&worker->thread, "worker", run_worker, worker, err))
            return false;
        go_idle(worker);
    }
    return s->has_timer = thread_start(&s->timer, "timer", run_timer, s, err);
}

struct scheduler *scheduler_create(const struct scheduler_config *config, struct error *err)
{
    /* A stream has one thread that waits for it, and one that sees to its last results. */
    const unsigned streams = config->backend->stream_count;
    const unsigned threads = cpu_queue_limit(config->workers) + 2 * streams;
    struct scheduler *s = calloc(1, sizeof *s + threads * sizeof *s->workers);
    if (!s) {
        error_set(err, STATUS_INTERNAL, "out of memory");
        return NULL;
    }
    s->config = *config;
    s->lock = (pthread_mutex_t)PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP;
    s->next_deadline = INFINITY;
    clock_cond_init(&s->deadline_moved);
    TAILQ_INIT(&s->all);
    cpu_queue_init(&s->cpu, config->workers);
    stream_queue_init(&s->gpu, streams, &config->backend->tuning);

    if (start_threads(s, threads, err))
        return s;
    scheduler_destroy(s);
    return NULL;
}

void scheduler_destroy(struct scheduler *s)
{
    if (!s)
        return;
    pthread_mutex_lock(&s->lock);
    s->ending = true;
    pthread_cond_signal(&s->deadline_moved);
    pthread_mutex_unlock(&s->lock);
    if (s->has_timer)
        pthread_join(s->timer, NULL);

    for (struct worker *worker = s->workers; worker < s->workers + s->worker_count; worker++) {
        sem_post(&worker->assigned);
        pthread_join(worker->thread, NULL);
        sem_destroy(&worker->assigned);
    }
    pthread_cond_destroy(&s->deadline_moved);
    pthread_mutex_destroy(&s->lock);
    free(s);
}
