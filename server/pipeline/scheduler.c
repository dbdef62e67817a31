/*
 * One lock guards the three queues. Whoever adds a task or frees a resource ends with dispatch(),
 * which grants all the memory that it may, and hands all the tasks that may start to idle threads.
 *
 * Any thread can run a task on the CPU or drive a stream. The thread that went idle last is used
 * first, so a lone request stays on one thread from its header to its result, and wakes no other.
 * Under load, a GPU batch has one thread however many requests are in it.
 */
#include "pipeline/scheduler.h"

#include <math.h>
#include <semaphore.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/thread.h"
#include "pipeline/run_queue.h"

/* A camera waits for memory only for moments, which a check for stalled clients would miss. */
enum { SHORTAGE_LASTS_MS = 200 };

struct worker {
    struct scheduler *scheduler;
    pthread_t thread;
    sem_t assigned;
    struct worker *next; /* among the idle, or among those to be woken */

    /* What it is to do: one of the two, or neither when it is to end. */
    struct task *cpu_task;
    struct assignment given;
};

struct scheduler {
    struct backend *backend;
    unsigned queue_size;
    pthread_t timer;
    bool has_timer;
    _Atomic double last_shortage;

    pthread_mutex_t lock; /* for the rest */
    pthread_cond_t deadline_moved;
    struct task_list all;
    struct cpu_queue cpu;
    struct stream_queue gpu;
    struct admission memory;
    struct scheduler_load load;
    unsigned waiting_to_begin[NEEDS_NOTHING];
    double next_deadline; /* when the timer will look */
    struct error stop_reason;
    bool ending;
    struct worker *idle;

    unsigned worker_count;
    struct worker workers[];
};

/* The time under the lock, and what is decided then but done once the lock has been let go. */
struct locked {
    struct scheduler *scheduler;
    double now;
    struct worker *to_wake;
    struct task_list to_finish;
};

#define FOR_TASKS(t, s)                                                                            \
    for (struct task *t = TAILQ_FIRST(&(s)->all), *after_##t;                                      \
         t && (after_##t = TAILQ_NEXT(t, in_scheduler), true); t = after_##t)

static void lock(struct scheduler *s, struct locked *locked)
{
    *locked = (struct locked){.scheduler = s, .now = clock_ms()};
    TAILQ_INIT(&locked->to_finish);
    pthread_mutex_lock(&s->lock);
}

static void count_task(struct scheduler *s, const struct task *t, int change)
{
    if (t->state == TASK_IDLE)
        return;
    unsigned *in_group = &t->group->tasks[t->state];
    s->load.groups[t->state] += !!(*in_group + change) - !!*in_group;
    *in_group += change;
    s->load.tasks[t->state][t->need] += change;
    s->waiting_to_begin[t->need] += t->waits_to_begin ? change : 0;
}

static void set_state(struct scheduler *s, struct task *t, enum task_state state, enum need need)
{
    count_task(s, t, -1);
    t->state = state;
    t->need = need;
    t->waits_to_begin = state == TASK_WAITING && isfinite(t->deadline);
    count_task(s, t, 1);
}

static void retire(struct locked *locked, struct task *t)
{
    set_state(locked->scheduler, t, TASK_IDLE, NEEDS_NOTHING);
    TAILQ_REMOVE(&locked->scheduler->all, t, in_scheduler);
    TAILQ_INSERT_TAIL(&locked->to_finish, t, in_scheduler);
}

static void mark_stopped(struct task_group *group, const struct error *reason)
{
    if (group->stopped)
        return;
    group->stop_reason = *reason;
    group->stopped = true;
}

/* Stops the task's group, and retires the task unless it is running. */
static void stop(struct locked *locked, struct task *t, const struct error *reason)
{
    struct scheduler *s = locked->scheduler;
    mark_stopped(t->group, reason);
    if (t->state != TASK_WAITING)
        return;
    if (t->need == NEEDS_MEMORY) {
        admission_remove(&s->memory, &t->memory);
        s->last_shortage = locked->now;
    } else {
        struct task_list *queue = t->need == NEEDS_CPU ? &s->cpu.waiting : &s->gpu.waiting;
        TAILQ_REMOVE(queue, t, in_queue);
    }
    retire(locked, t);
}

static void expire(struct locked *locked, struct task *t)
{
    static const char *const lacked[] = {
        [NEEDS_CPU] = "worker", [NEEDS_GPU] = "GPU stream", [NEEDS_MEMORY] = "room in the pool"};
    struct error why;
    error_set(&why, STATUS_BUSY, "no %s came free within max_wait (%.0f ms)", lacked[t->need],
              t->max_wait);
    stop(locked, t, &why);
}

/* Puts a task where it waits for its next need, or retires it. */
static void enqueue(struct locked *locked, struct task *t, enum need need)
{
    struct scheduler *s = locked->scheduler;
    if (s->stop_reason.status)
        mark_stopped(t->group, &s->stop_reason);
    if (need == NEEDS_NOTHING || t->group->stopped) {
        retire(locked, t);
        return;
    }

    set_state(s, t, TASK_WAITING, need);
    t->waiting_since = locked->now;
    if (t->need == NEEDS_CPU)
        cpu_queue_add(&s->cpu, t);
    else if (t->need == NEEDS_GPU)
        stream_queue_add(&s->gpu, t);
    else
        admission_add(&s->memory, &t->memory);
}

/*
 * Cores are handed out before streams, because the first idle thread is usually the caller, which
 * is still on its core. If it took a stream instead, it would sleep on the GPU and leave that core
 * idle, while the thread woken for the CPU might be queued on a busy one.
 */
static void dispatch(struct locked *locked)
{
    struct scheduler *s = locked->scheduler;
    for (struct memory_request *decided; (decided = admission_next(&s->memory));) {
        struct task *t = CONTAINER_OF(decided, struct task, memory);
        t->waited += locked->now - t->waiting_since;
        t->has_verdict = true;
        enqueue(locked, t, NEEDS_CPU);
    }

    for (struct worker *worker; (worker = s->idle);) {
        if ((worker->cpu_task = cpu_queue_start(&s->cpu))) {
            set_state(s, worker->cpu_task, TASK_RUNNING, NEEDS_CPU);
        } else if (stream_queue_start(&s->gpu, &worker->given)) {
            for (unsigned i = 0; i < worker->given.batch.count; i++)
                set_state(s, worker->given.tasks[i], TASK_RUNNING, NEEDS_GPU);
        } else {
            return;
        }
        s->idle = worker->next;
        worker->next = locked->to_wake;
        locked->to_wake = worker;
    }
}

static void dispatch_and_unlock(struct locked *locked)
{
    dispatch(locked);
    pthread_mutex_unlock(&locked->scheduler->lock);
    for (struct worker *worker; (worker = locked->to_wake);) {
        locked->to_wake = worker->next;
        sem_post(&worker->assigned);
    }
    for (struct task *t; (t = TAILQ_FIRST(&locked->to_finish));) {
        TAILQ_REMOVE(&locked->to_finish, t, in_scheduler);
        t->finish(t);
    }
}

/* Uploads may wait for memory in crowds, and must not fill the queue for those that have theirs. */
static bool queue_is_overfull(const struct scheduler *s, enum need need)
{
    const unsigned *waiting = s->waiting_to_begin;
    return (need == NEEDS_MEMORY ? waiting[NEEDS_MEMORY]
                                 : waiting[NEEDS_CPU] + waiting[NEEDS_GPU]) > s->queue_size;
}

/* A task that has not begun, and cannot start at once, may be refused instead of waiting. */
static void limit_waiting(struct locked *locked, struct task *t)
{
    struct scheduler *s = locked->scheduler;
    struct error why;
    if (locked->now >= t->deadline) {
        expire(locked, t);
    } else if (!t->was_queued && queue_is_overfull(s, t->need)) {
        error_set(&why, STATUS_BUSY, "the queue is full: %u requests wait (--queue-size)",
                  s->queue_size);
        stop(locked, t, &why);
    } else if (t->deadline < s->next_deadline) {
        s->next_deadline = t->deadline;
        pthread_cond_signal(&s->deadline_moved);
    }
    t->was_queued = true;
}

/* Sends the task on to its next need, and lets go of the lock. */
static void schedule_and_unlock(struct locked *locked, struct task *t, enum need need)
{
    enqueue(locked, t, need);
    dispatch(locked);
    if (t->waits_to_begin)
        limit_waiting(locked, t);
    dispatch_and_unlock(locked);
}

static void go_idle(struct worker *worker)
{
    worker->cpu_task = NULL;
    worker->given.batch.count = 0;
    worker->next = worker->scheduler->idle;
    worker->scheduler->idle = worker;
}

/* The core is given up before finish(), or the client's next request could find it busy. */
static void run_on_cpu(struct worker *worker)
{
    struct task *t = worker->cpu_task;
    struct locked locked;
    t->waited += clock_ms() - t->waiting_since;
    const enum need need = t->run(t);

    lock(worker->scheduler, &locked);
    cpu_queue_end(&worker->scheduler->cpu, t);
    go_idle(worker);
    schedule_and_unlock(&locked, t, need);
}

static void run_on_gpu(struct worker *worker)
{
    struct scheduler *s = worker->scheduler;
    const struct assignment *given = &worker->given;
    enum need needs[BATCH_MAX_CHAINS];
    const unsigned count = given->batch.count;
    struct error err = {0};
    struct locked locked;
    const double began = clock_ms();
    backend_run(s->backend, given->stream, &given->batch, &err);

    /* Another thread starts the stream's next batch while this one sees to the results. */
    lock(s, &locked);
    stream_queue_end(&s->gpu, given);
    dispatch_and_unlock(&locked);

    for (unsigned i = 0; i < count; i++) {
        struct task *t = given->tasks[i];
        t->waited += began - t->waiting_since;
        t->deadline = INFINITY;
        t->gpu_error = err;
        needs[i] = t->run(t);
    }
    lock(s, &locked);
    for (unsigned i = 0; i < count; i++)
        enqueue(&locked, given->tasks[i], needs[i]);
    go_idle(worker);
    dispatch_and_unlock(&locked);
}

static void *run_worker(void *argument)
{
    struct worker *worker = argument;
    for (;;) {
        if (sem_wait(&worker->assigned) != 0)
            continue;
        if (worker->cpu_task)
            run_on_cpu(worker);
        else if (worker->given.batch.count)
            run_on_gpu(worker);
        else
            return NULL;
    }
}

/* Refuses tasks when their deadlines come, which busy workers could not do on time. */
static void *run_timer(void *argument)
{
    struct scheduler *s = argument;
    for (bool ending = false; !ending;) {
        struct locked locked;
        lock(s, &locked);
        while (!s->ending && (locked.now = clock_ms()) < s->next_deadline)
            clock_wait_until(&s->deadline_moved, &s->lock, s->next_deadline);

        s->next_deadline = INFINITY;
        FOR_TASKS (t, s) {
            if (t->waits_to_begin && t->deadline <= locked.now)
                expire(&locked, t);
            else if (t->waits_to_begin)
                s->next_deadline = fmin(s->next_deadline, t->deadline);
        }
        ending = s->ending;
        dispatch_and_unlock(&locked);
    }
    return NULL;
}

void scheduler_submit(struct scheduler *s, struct task *t, enum need need)
{
    struct locked locked;
    t->state = TASK_IDLE;
    lock(s, &locked);
    TAILQ_INSERT_TAIL(&s->all, t, in_scheduler);
    schedule_and_unlock(&locked, t, need);
}

void scheduler_stop(struct scheduler *s, struct task_group *group, const struct error *reason)
{
    struct locked locked;
    lock(s, &locked);
    if (group)
        mark_stopped(group, reason);
    else
        s->stop_reason = *reason;
    FOR_TASKS (t, s)
        if (!group || t->group == group)
            stop(&locked, t, reason);
    dispatch_and_unlock(&locked);
}

struct scheduler_load scheduler_load(struct scheduler *s)
{
    pthread_mutex_lock(&s->lock);
    const struct scheduler_load load = s->load;
    pthread_mutex_unlock(&s->lock);
    return load;
}

enum verdict scheduler_try_reserve(struct scheduler *s, struct memory_request *request)
{
    pthread_mutex_lock(&s->lock);
    const enum verdict verdict = admission_try(&s->memory, request);
    pthread_mutex_unlock(&s->lock);
    return verdict;
}

bool scheduler_memory_is_short(struct scheduler *s, double now)
{
    return scheduler_load(s).tasks[TASK_WAITING][NEEDS_MEMORY] ||
           now < s->last_shortage + SHORTAGE_LASTS_MS;
}

void scheduler_give_back(struct scheduler *s, struct reservation *reservation, enum budget budget,
                         size_t bytes)
{
    struct locked locked;
    lock(s, &locked);
    admission_give_back(&s->memory, reservation, budget, bytes);
    dispatch_and_unlock(&locked);
}

void scheduler_release(struct scheduler *s, struct reservation *reservation,
                       struct reservation *heir, size_t kept)
{
    struct locked locked;
    lock(s, &locked);
    if (heir)
        admission_hand_over(&s->memory, reservation, heir, kept);
    for (enum budget b = 0; b < BUDGET_COUNT; b++)
        admission_give_back(&s->memory, reservation, b, reservation->bytes[b]);
    dispatch_and_unlock(&locked);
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

struct scheduler *scheduler_create(struct backend *backend, unsigned workers, unsigned queue_size,
                                   const size_t capacity[BUDGET_COUNT], struct error *err)
{
    /* A stream has one thread that waits for it, and one that sees to its last results. */
    const unsigned threads = cpu_queue_limit(workers) + 2 * backend->stream_count;
    struct scheduler *s = calloc(1, sizeof *s + threads * sizeof *s->workers);
    if (!s) {
        error_set(err, STATUS_INTERNAL, "out of memory");
        return NULL;
    }
    s->backend = backend;
    s->queue_size = queue_size;
    s->lock = (pthread_mutex_t)PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP;
    s->next_deadline = INFINITY;
    clock_cond_init(&s->deadline_moved);
    TAILQ_INIT(&s->all);
    cpu_queue_init(&s->cpu, workers);
    stream_queue_init(&s->gpu, backend->stream_count, &backend->tuning);
    admission_init(&s->memory, capacity[BUDGET_HOST], capacity[BUDGET_DEVICE]);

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
