#include "backend/cuda/scheduler.h"

#include <string.h>

enum {
    /* Large pictures go only with each other, and never take the last lane from small ones. */
    LARGE_PIXELS = 5000000,
    /* Enough to fill the GPU; more would only make the first of a batch wait for the last. */
    BATCH_PIXELS = 64000000,
    /* With more, small batches' launches cost the CPU more than the GPU gains. */
    SMALL_LANES = 4,
};

/* On the stack of the thread that waits. */
struct ticket {
    struct task *task;
    uint64_t pixels;
    pthread_cond_t changed;
    struct lane *lane; /* set when this ticket is to run a batch */
    bool done, ok;
    struct error *err;
    struct ticket *next; /* in the queue, and then in its batch */
};

/* The task's largest stage, in pixels. Two bits of a JPEG's scan cost about as much as one. */
static uint64_t count_pixels(const struct task *task)
{
    uint64_t read = 0, written = 0;
    for (unsigned i = 0; i < task->count; i++) {
        read += task->outputs[i].plan->effort;
        written += task->outputs[i].plan->pixel_count;
    }
    const uint64_t decoded = task->jpeg ? (uint64_t)task->jpeg->width * task->jpeg->height : 0;
    return MAX(MAX(read, written), MAX(decoded, 4 * task->scan.size));
}

static bool is_large(const struct ticket *ticket)
{
    return ticket->pixels > LARGE_PIXELS;
}

/* Moves the ticket at `link`, and those after it that suit it, into the lane's batch. */
static void gather(struct ticket **link, struct lane *lane)
{
    struct ticket *leader = *link, **last = NULL;
    uint64_t pixels = 0;
    memset(&lane->batch, 0, sizeof lane->batch);

    for (struct ticket *t; (t = *link);) {
        if (is_large(t) != is_large(leader) || (t != leader && pixels + t->pixels > BATCH_PIXELS) ||
            !batch_add(&lane->batch, t->task)) {
            link = &t->next;
            continue;
        }
        pixels += t->pixels;
        *link = t->next;
        t->next = NULL;
        if (last)
            *last = t;
        last = &t->next;
    }
    leader->lane = lane;
    pthread_cond_signal(&leader->changed);
}

static void dispatch(struct scheduler *s)
{
    for (struct ticket **link = &s->waiting; *link && s->idle_count;) {
        if (!s->lanes_for[is_large(*link)]) {
            link = &(*link)->next;
            continue;
        }
        s->lanes_for[is_large(*link)]--;
        gather(link, s->idle[--s->idle_count]);
    }
}

/* Under the lock, which it lets go of while the GPU works. */
static void lead(struct scheduler *s, struct ticket *leader)
{
    pthread_mutex_unlock(&s->lock);
    const bool ok = lane_run(leader->lane, leader->err);
    pthread_mutex_lock(&s->lock);

    s->idle[s->idle_count++] = leader->lane;
    s->lanes_for[is_large(leader)]++;
    dispatch(s);
    for (struct ticket *t = leader; t; t = t->next) {
        if (!ok && t != leader)
            *t->err = *leader->err;
        t->ok = ok;
        t->done = true;
        pthread_cond_signal(&t->changed);
    }
}

bool scheduler_run(struct scheduler *s, struct task *task, struct error *err)
{
    struct ticket ticket = {.task = task,
                            .pixels = count_pixels(task),
                            .changed = PTHREAD_COND_INITIALIZER,
                            .err = err};

    pthread_mutex_lock(&s->lock);
    struct ticket **link = &s->waiting;
    while (*link)
        link = &(*link)->next;
    *link = &ticket;
    dispatch(s);

    while (!ticket.lane && !ticket.done)
        pthread_cond_wait(&ticket.changed, &s->lock);
    if (ticket.lane)
        lead(s, &ticket);
    pthread_mutex_unlock(&s->lock);

    pthread_cond_destroy(&ticket.changed);
    return ticket.ok;
}

void scheduler_init(struct scheduler *s, struct lane *lanes, int count)
{
    *s = (struct scheduler){.lock = PTHREAD_MUTEX_INITIALIZER,
                            .lanes_for = {MIN(count, SMALL_LANES), MAX(count - 1, 1)}};
    for (; s->idle_count < count; s->idle_count++)
        s->idle[s->idle_count] = &lanes[s->idle_count];
}
