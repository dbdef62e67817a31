/*
 * Notices a GPU that has stopped answering. A CUDA call cannot be timed out or cancelled, so the
 * watchdog stands between the back end and its callers, and watches from a thread of its own.
 */
#ifndef PINPIX_PIPELINE_WATCHDOG_H
#define PINPIX_PIPELINE_WATCHDOG_H

#include "backend/backend.h"

extern const struct error GPU_LOST;

/*
 * Whether to stop waiting for jobs, and tell their clients GPU_LOST. Jobs first get a moment to end
 * with errors of their own, timed in *deadline, which must start as INFINITY.
 */
bool watchdog_should_give_up(const struct backend *backend, double *deadline);

/*
 * Puts itself into the back end's ops and allocator, so call it before those are used or copied.
 * When a call lasts over `seconds`, it sets backend->lost and calls on_lost(). Once the GPU is
 * lost, for whatever reason, it gives the process five seconds to end, and then ends it.
 * NULL if it cannot start.
 */
struct watchdog *watchdog_start(struct backend *backend, int seconds, void (*on_lost)(void));

/* Nothing may be using the back end, or a copy of its allocator. Accepts NULL. */
void watchdog_stop(struct watchdog *watchdog);

/* Exits at once: freeing anything would wait for a GPU that may never answer. */
_Noreturn void watchdog_exit(void);

#endif
