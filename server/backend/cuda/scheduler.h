/*
 * Hands tasks to lanes. A task that finds a lane free starts at once, alone. Those that had to wait
 * go together, run by the thread of the first: batches grow exactly as far as the load makes them.
 */
#ifndef PINPIX_BACKEND_CUDA_SCHEDULER_H
#define PINPIX_BACKEND_CUDA_SCHEDULER_H

#include <pthread.h>

#include "backend/cuda/lane.h"

/* Enough to keep the copies of large pictures and the kernels side by side. */
enum { MAX_LANES = 8 };

struct scheduler {
    pthread_mutex_t lock;
    struct ticket *waiting; /* oldest first */
    struct lane *idle[MAX_LANES];
    int idle_count;
    int lanes_for[2]; /* how many more may take small pictures, and large ones */
};

void scheduler_init(struct scheduler *scheduler, struct lane *lanes, int count);

/* As backend_ops.run. */
bool scheduler_run(struct scheduler *scheduler, struct task *task, struct error *err);

#endif
