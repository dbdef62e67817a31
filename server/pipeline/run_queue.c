#include "pipeline/run_queue.h"

#include <math.h>

enum {
    PATIENCE_PER_COST = 16,
    MOST_PATIENCE_MS = 2000,
    MUCH = 4, /* a ratio of costs that is beyond the error of their estimates */
};

static void insert_by_due_time(struct task_list *list, struct task *task, double cost)
{
    task->patience = fmin(PATIENCE_PER_COST * cost, fmin(MOST_PATIENCE_MS, task->max_wait / 2));
    struct task *before = TAILQ_LAST(list, task_list);
    while (before && before->ready + before->patience > task->ready + task->patience)
        before = TAILQ_PREV(before, task_list, in_queue);
    if (before)
        TAILQ_INSERT_AFTER(list, before, task, in_queue);
    else
        TAILQ_INSERT_HEAD(list, task, in_queue);
}

void cpu_queue_init(struct cpu_queue *q, unsigned workers)
{
    *q = (struct cpu_queue){.workers = workers};
    TAILQ_INIT(&q->waiting);
    TAILQ_INIT(&q->running);
}

/* Room for four levels of cheaper tasks, such as photos, thumbnails, frames and image headers. */
unsigned cpu_queue_limit(unsigned workers)
{
    return workers + 4 * DIV_UP(workers, 2);
}

/*
 * Order alone would leave a frame of 3 ms waiting for a worker that has a minute to go. So a task
 * may start on an extra thread, and the kernel then shares out the cores. To decide, it counts its
 * peers: the running tasks that are neither much more expensive nor much less urgent than itself.
 * It starts if they take under half of the workers. A flood of cheap tasks therefore gets at most
 * half of them in this way, and the rest go strictly by due time.
 */
static bool may_start(const struct cpu_queue *q, const struct task *task)
{
    if (q->running_count < q->workers)
        return true;
    unsigned peers = 0;
    for (const struct task *t = TAILQ_FIRST(&q->running); t; t = TAILQ_NEXT(t, in_queue))
        peers += t->running_cost <= MUCH * task->cost && t->patience <= MUCH * task->patience;
    return peers < DIV_UP(q->workers, 2);
}

void cpu_queue_add(struct cpu_queue *q, struct task *task)
{
    insert_by_due_time(&q->waiting, task, task->cost);
    q->all_must_wait = q->all_must_wait && !may_start(q, task);
}

/* If a task must wait, so must any that is neither cheaper nor more urgent. */
static struct task *first_that_may_start(const struct cpu_queue *q)
{
    const struct task *refused = NULL;
    for (struct task *t = TAILQ_FIRST(&q->waiting); t; t = TAILQ_NEXT(t, in_queue)) {
        if (refused && t->cost >= refused->cost && t->patience >= refused->patience)
            continue;
        if (may_start(q, t))
            return t;
        refused = t;
    }
    return NULL;
}

struct task *cpu_queue_start(struct cpu_queue *q)
{
    if (q->all_must_wait || q->running_count >= cpu_queue_limit(q->workers))
        return NULL;
    struct task *task = first_that_may_start(q);
    q->all_must_wait = !task;
    if (!task)
        return NULL;
    TAILQ_REMOVE(&q->waiting, task, in_queue);
    TAILQ_INSERT_TAIL(&q->running, task, in_queue);
    q->running_count++;
    task->running_cost = task->cost;
    return task;
}

void cpu_queue_end(struct cpu_queue *q, struct task *task)
{
    TAILQ_REMOVE(&q->running, task, in_queue);
    q->running_count--;
    q->all_must_wait = false;
}

void stream_queue_init(struct stream_queue *q, unsigned stream_count,
                       const struct gpu_tuning *tuning)
{
    *q = (struct stream_queue){.tuning = *tuning, .idle = (1U << stream_count) - 1};
    TAILQ_INIT(&q->waiting);
}

void stream_queue_add(struct stream_queue *q, struct task *task)
{
    task->pixels = chain_pixels(&task->chain);
    insert_by_due_time(&q->waiting, task,
                       (double)task->pixels / (double)q->tuning.lone_pixels_per_ms);
}

static bool is_large(const struct stream_queue *q, const struct task *task)
{
    return task->pixels > q->tuning.large_pixels;
}

/* Large chains are batched only with each other, and leave the priority stream to small ones. */
static unsigned idle_streams_for(const struct stream_queue *q, const struct task *task)
{
    return is_large(q, task) ? q->idle & ~(1U << PRIORITY_STREAM) : q->idle;
}

/*
 * A chain that finds a stream free starts at once, alone. Those that had to wait go together, so
 * batches grow only as far as the load makes them.
 */
bool stream_queue_start(struct stream_queue *q, struct assignment *given)
{
    struct task *task = q->idle ? TAILQ_FIRST(&q->waiting) : NULL;
    while (task && !idle_streams_for(q, task))
        task = TAILQ_NEXT(task, in_queue);
    if (!task)
        return false;
    *given = (struct assignment){.stream = __builtin_ctz(idle_streams_for(q, task))};
    q->idle &= ~(1U << given->stream);

    const bool are_large = is_large(q, task);
    const uint64_t most = are_large ? q->tuning.large_batch_pixels : q->tuning.small_batch_pixels;
    uint64_t pixels = 0;
    for (struct task *next; task && given->batch.count < BATCH_MAX_CHAINS; task = next) {
        next = TAILQ_NEXT(task, in_queue);
        const bool suits =
            is_large(q, task) == are_large && (!pixels || pixels + task->pixels <= most);
        if (!suits || !batch_add(&given->batch, &task->chain))
            continue;
        pixels += task->pixels;
        given->tasks[given->batch.count - 1] = task;
        TAILQ_REMOVE(&q->waiting, task, in_queue);
    }
    return true;
}

void stream_queue_end(struct stream_queue *q, const struct assignment *given)
{
    q->idle |= 1U << given->stream;
}
