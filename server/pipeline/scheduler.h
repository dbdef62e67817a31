/*
 * Gives tasks what they need (see task.h). It is the only place where anything waits: for a core or
 * a stream in the order of run_queue.h, and for memory by the rules of admission/admission.h.
 *
 * All functions are thread-safe, and none blocks. Any may call some task's finish() before it
 * returns.
 */
#ifndef PINPIX_PIPELINE_SCHEDULER_H
#define PINPIX_PIPELINE_SCHEDULER_H

#include "backend/backend.h"
#include "pipeline/task.h"

/* How many there are now, by their state. */
struct scheduler_load {
    unsigned tasks[TASK_IDLE][NEEDS_NOTHING]; /* and by what they need */
    unsigned groups[TASK_IDLE];               /* a group can both wait and run */
};

/* Keeps `workers` cores busy. `queue_size` tasks may wait to begin; `capacity` is the pool's. */
struct scheduler *scheduler_create(struct backend *backend, unsigned workers, unsigned queue_size,
                                   const size_t capacity[BUDGET_COUNT], struct error *err);

/* All tasks must have finished. Accepts NULL. */
void scheduler_destroy(struct scheduler *scheduler);

void scheduler_submit(struct scheduler *scheduler, struct task *task, enum need need);

/*
 * Sets group->stopped. The group's waiting tasks finish now, and its running ones when they next
 * return from run(). NULL stands for every group, now and from now on.
 */
void scheduler_stop(struct scheduler *scheduler, struct task_group *group,
                    const struct error *reason);

struct scheduler_load scheduler_load(struct scheduler *scheduler);

/* As admission_try(). */
enum verdict scheduler_try_reserve(struct scheduler *scheduler, struct memory_request *request);

/* Whether anybody waits for memory, or has just given up waiting for it. */
bool scheduler_memory_is_short(struct scheduler *scheduler, double now);

/* Gives back so many of a reservation's bytes. */
void scheduler_give_back(struct scheduler *scheduler, struct reservation *reservation,
                         enum budget budget, size_t bytes);

/* Gives back all of a reservation, but for `kept` host bytes that move to `heir`, if any. */
void scheduler_release(struct scheduler *scheduler, struct reservation *reservation,
                       struct reservation *heir, size_t kept);

#endif
