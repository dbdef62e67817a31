/*
 * A back end's pool and scheduler, and the way to get buffers, which takes both: the scheduler
 * grants their bytes, and the pool then hands them out.
 */
#ifndef PINPIX_PIPELINE_ENGINE_H
#define PINPIX_PIPELINE_ENGINE_H

#include "pipeline/scheduler.h"

/* As the flags of the same names. */
struct engine_config {
    size_t pool_size;
    size_t device_pool_size; /* 0: a share of the card's memory */
    size_t max_pixels, max_body;
    int timeout; /* seconds */
    int workers, queue_size;
};

/* Any thread may use it. It must not move while it runs. */
struct engine {
    struct engine_config config;
    double timeout_ms; /* the config's */
    struct backend *backend;
    struct pool *pool;
    size_t capacity[BUDGET_COUNT]; /* the pool's */
    struct scheduler *scheduler;

    _Atomic unsigned files;      /* that are not done, those of batches included */
    _Atomic double cpu_slowness; /* what operations have lately taken, over their estimates */

    /*
     * Set just before the process exits, if some jobs will not end. It then answers every request.
     * Their jobs may still be with a worker, so from then on none is read or freed.
     */
    const struct error *_Atomic forced_answer;
};

/* The back end stays the caller's. Call engine_stop() even if this fails. */
bool engine_start(struct engine *engine, const struct engine_config *config,
                  struct backend *backend, struct error *err);

/* Every job must have ended. */
void engine_stop(struct engine *engine);

/* How many milliseconds a job with these parameters may wait before it starts. */
static inline double engine_max_wait(const struct engine *engine, const struct params *params)
{
    return params_has(params, PARAM_MAX_WAIT) ? MIN(params->max_wait, engine->timeout_ms)
                                              : engine->timeout_ms;
}

/*
 * For a task's run(). Asks for the needs' bytes by `request`, and fills them all. After MUST_WAIT,
 * return NEEDS_MEMORY, and call this again in the next run(). REFUSED sets `err`.
 */
enum verdict engine_take_buffers(struct engine *engine, struct task *task,
                                 const struct memory_request *request,
                                 const struct buffer_need *needs, size_t count, struct error *err);

/* Puts a buffer back in the pool, and gives back its part of a reservation. *buffer may be NULL. */
void engine_put_buffer(struct engine *engine, struct reservation *reservation,
                       struct buffer **buffer);

/*
 * A task that takes one buffer for a thread that must not wait: an upload's, or the room for a
 * shared buffer. Pinning one takes milliseconds, and freeing others may wait for the GPU.
 *
 * The caller sets the task's group, max_wait and finish(), and its `memory` but for the bytes. It
 * may be used again, and max_wait then counts for all its uses. Even after a failure, the caller
 * releases the reservation.
 */
struct allocation {
    struct engine *engine;
    struct buffer_need need;
    struct task task;
};

/* Fills a need for host memory if that is quick. If it is GRANTED but not filled, start it. */
enum verdict allocation_try(struct allocation *allocation);

void allocation_start(struct allocation *allocation);

/* Why it has ended without its buffer. The status is STATUS_OK if nothing went wrong. */
const struct error *allocation_error(const struct allocation *allocation);

#endif
