/*
 * Gives work what it needs (see work.h), in the order that run_queue.h decides. All functions are
 * thread-safe, and none waits. Any of them may call finish() for some work before it returns.
 */
#ifndef PINPIX_PIPELINE_SCHEDULER_H
#define PINPIX_PIPELINE_SCHEDULER_H

#include "backend/backend.h"
#include "pipeline/work.h"

struct scheduler_config {
    struct backend *backend;
    struct admission *admission;
    unsigned workers;    /* cores to keep busy */
    unsigned queue_size; /* how much work that has not begun may wait */
};

struct scheduler_load {
    unsigned sets_waiting, sets_running; /* a set can be both */
    unsigned waiting[NEEDS_NOTHING], running[NEEDS_NOTHING];
};

struct scheduler *scheduler_create(const struct scheduler_config *config, struct error *err);

/* All work must have finished. Accepts NULL. */
void scheduler_destroy(struct scheduler *scheduler);

void scheduler_submit(struct scheduler *scheduler, struct work *work);

/*
 * For advance(), after it has raised the work's cost. True if the work may keep its core, as it
 * would get one at once if it queued again.
 */
bool scheduler_may_continue(struct work *work);

/*
 * Sets set->stopped. The set's work that is waiting finishes now, and work that is running
 * finishes when it next returns from advance().
 */
void scheduler_stop_set(struct scheduler *scheduler, struct work_set *set,
                        const struct error *reason);

/* Stops every set, now and from now on. */
void scheduler_stop_all(struct scheduler *scheduler, const struct error *reason);

struct scheduler_load scheduler_load(struct scheduler *scheduler);

#endif
