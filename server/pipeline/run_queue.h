/*
 * Which task runs next, on the CPU and on the GPU. There are no threads and no locks here.
 *
 * Each task has a *patience*: a multiple of its cost, but at most two seconds or half of
 * its max_wait. It is *due* that long after it became ready, and both queues are served in order of
 * due time. So cheap or urgent tasks go first. An expensive one cannot starve, since after its due
 * time nothing new gets ahead of it.
 */
#ifndef PINPIX_PIPELINE_RUN_QUEUE_H
#define PINPIX_PIPELINE_RUN_QUEUE_H

#include "backend/backend.h"
#include "pipeline/task.h"

struct cpu_queue {
    struct task_list waiting, running;
    unsigned workers, running_count;
    bool all_must_wait; /* known from the last search, which is too slow to repeat at every call */
};

void cpu_queue_init(struct cpu_queue *queue, unsigned workers);

/* The most that will ever run at once. */
unsigned cpu_queue_limit(unsigned workers);

void cpu_queue_add(struct cpu_queue *queue, struct task *task);

/* Takes out the next task that may start, or returns NULL. It runs until cpu_queue_end(). */
struct task *cpu_queue_start(struct cpu_queue *queue);
void cpu_queue_end(struct cpu_queue *queue, struct task *task);

struct stream_queue {
    struct gpu_tuning tuning;
    struct task_list waiting;
    unsigned idle; /* a bit for each stream */
};

/* A batch, its tasks, and the stream that it has been given. */
struct assignment {
    unsigned stream;
    struct batch batch;
    struct task *tasks[BATCH_MAX_CHAINS];
};

/* With a GPU, there must be at least two streams. */
void stream_queue_init(struct stream_queue *queue, unsigned stream_count,
                       const struct gpu_tuning *tuning);
void stream_queue_add(struct stream_queue *queue, struct task *task);

/* Takes out the next batch, if a stream is free for one. It has that until stream_queue_end(). */
bool stream_queue_start(struct stream_queue *queue, struct assignment *given);
void stream_queue_end(struct stream_queue *queue, const struct assignment *given);

#endif
