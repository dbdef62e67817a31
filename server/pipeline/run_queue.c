#include "pipeline/run_queue.h"

#include <math.h>

enum {
    PATIENCE_PER_COST = 16,
    MOST_PATIENCE_MS = 2000,
    MUCH = 4, /* a ratio of costs that is beyond the error of their estimates */
};

static double patience_for(const struct work *work, double cost)
{
    return fmin(PATIENCE_PER_COST * cost, fmin(MOST_PATIENCE_MS, work->max_wait / 2));
}

double work_due(const struct work *work, double cost)
{
    return work->ready + patience_for(work, cost);
}

static void insert_by_due_time(struct work_list *list, struct work *work, double cost)
{
    work->patience = patience_for(work, cost);
    struct work *before = TAILQ_LAST(list, work_list);
    while (before && before->ready + before->patience > work->ready + work->patience)
        before = TAILQ_PREV(before, work_list, in_queue);
    if (before)
        TAILQ_INSERT_AFTER(list, before, work, in_queue);
    else
        TAILQ_INSERT_HEAD(list, work, in_queue);
}

void cpu_queue_init(struct cpu_queue *q, unsigned workers)
{
    *q = (struct cpu_queue){.workers = workers};
    TAILQ_INIT(&q->waiting);
    TAILQ_INIT(&q->running);
}

/* Room for four levels of cheaper work, such as photos, thumbnails, frames and image headers. */
unsigned cpu_queue_limit(unsigned workers)
{
    return workers + 4 * DIV_UP(workers, 2);
}

void cpu_queue_add(struct cpu_queue *q, struct work *work)
{
    insert_by_due_time(&q->waiting, work, work->cost);
}

/*
 * Order alone would leave a frame of 3 ms waiting for a worker that has a minute to go. So work may
 * start on an extra thread, and the kernel then shares out the cores. To decide, it counts its
 * peers: the running work that is neither much more expensive nor much less urgent than itself. It
 * starts if they take under half of the workers. A flood of cheap work therefore gets at most half
 * of them in this way, and the rest go strictly by due time.
 */
static bool may_start(const struct cpu_queue *q, const struct work *work)
{
    if (q->running_count < q->workers)
        return true;
    unsigned peers = 0;
    for (const struct work *w = TAILQ_FIRST(&q->running); w; w = TAILQ_NEXT(w, in_queue))
        peers += w->running_cost <= MUCH * work->cost && w->patience <= MUCH * work->patience;
    return peers < DIV_UP(q->workers, 2);
}

struct work *cpu_queue_start(struct cpu_queue *q)
{
    struct work *work =
        q->running_count < cpu_queue_limit(q->workers) ? TAILQ_FIRST(&q->waiting) : NULL;
    while (work && !may_start(q, work))
        work = TAILQ_NEXT(work, in_queue);
    if (!work)
        return NULL;
    TAILQ_REMOVE(&q->waiting, work, in_queue);
    TAILQ_INSERT_TAIL(&q->running, work, in_queue);
    q->running_count++;
    work->running_cost = work->cost;
    return work;
}

void cpu_queue_end(struct cpu_queue *q, struct work *work)
{
    TAILQ_REMOVE(&q->running, work, in_queue);
    q->running_count--;
}

bool cpu_queue_continue(const struct cpu_queue *q, struct work *work)
{
    if (!TAILQ_EMPTY(&q->waiting) || q->running_count > q->workers)
        return false;
    work->running_cost = work->cost;
    work->patience = patience_for(work, work->cost);
    return true;
}

void stream_queue_init(struct stream_queue *q, unsigned stream_count,
                       const struct gpu_tuning *tuning)
{
    *q = (struct stream_queue){.tuning = *tuning, .left_for_large = MAX(stream_count, 2) - 1};
    TAILQ_INIT(&q->waiting);
    for (; q->idle_count < stream_count; q->idle_count++)
        q->idle_streams[q->idle_count] = q->idle_count;
}

void stream_queue_add(struct stream_queue *q, struct work *work)
{
    work->pixels = task_pixels(work->task);
    insert_by_due_time(&q->waiting, work, (double)work->pixels / (double)q->tuning.pixels_per_ms);
}

/* Large tasks are batched only with each other, and leave a stream free. */
static bool is_large(const struct stream_queue *q, const struct work *work)
{
    return work->pixels > q->tuning.large_pixels;
}

/*
 * A task that finds a stream free starts at once, alone. Those that had to wait go together, so
 * batches grow only as far as the load makes them.
 */
bool stream_queue_start(struct stream_queue *q, struct stream_turn *turn)
{
    struct work *work = q->idle_count ? TAILQ_FIRST(&q->waiting) : NULL;
    while (work && is_large(q, work) && !q->left_for_large)
        work = TAILQ_NEXT(work, in_queue);
    if (!work)
        return false;
    *turn = (struct stream_turn){q->idle_streams[--q->idle_count], .is_large = is_large(q, work)};
    q->left_for_large -= turn->is_large;

    const uint64_t most =
        turn->is_large ? q->tuning.large_batch_pixels : q->tuning.small_batch_pixels;
    uint64_t pixels = 0;
    for (struct work *next; work && turn->batch.count < BATCH_MAX_TASKS; work = next) {
        next = TAILQ_NEXT(work, in_queue);
        const bool suits =
            is_large(q, work) == turn->is_large && (!pixels || pixels + work->pixels <= most);
        if (!suits || !task_batch_add(&turn->batch, work->task))
            continue;
        pixels += work->pixels;
        turn->works[turn->batch.count - 1] = work;
        TAILQ_REMOVE(&q->waiting, work, in_queue);
    }
    return true;
}

void stream_queue_end(struct stream_queue *q, const struct stream_turn *turn)
{
    q->idle_streams[q->idle_count++] = turn->stream;
    q->left_for_large += turn->is_large;
}
