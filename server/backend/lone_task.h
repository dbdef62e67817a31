/* A task outside any job, for the probe, the benchmark and tests. */
#ifndef PINPIX_BACKEND_LONE_TASK_H
#define PINPIX_BACKEND_LONE_TASK_H

#include "backend/backend.h"

/* One plan's task. Its source starts `offset` bytes into its buffer, and is yet to be filled. */
bool lone_task_claim(struct task *task, const struct backend *backend, struct pool *pool,
                     const struct plan *plan, struct stats *stats, size_t offset,
                     struct error *err);

void lone_task_release(struct task *task, struct pool *pool);

#endif
