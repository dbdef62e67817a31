#include "pipeline/engine.h"

#include "base/clock.h"

/* At this cost, files that are about to free their buffers go first, and less has to be pinned. */
enum { PINNING_MS = 2 };

bool engine_start(struct engine *engine, const struct engine_config *config,
                  struct backend *backend, struct error *err)
{
    struct pool_config pool = {.capacity = config->pool_size, .gpu = backend_allocator(backend)};
    if (backend->device_memory)
        pool.device_capacity = config->device_pool_size ? config->device_pool_size
                                                        : MIN(backend->device_memory / 4, 8 * GIB);
    size_t *for_gpu = backend->device_memory ? &pool.device_capacity : &pool.capacity;
    *for_gpu -= backend_keep_memory(backend, config->workers, *for_gpu / 4);
    *engine = (struct engine){*config,
                              config->timeout * 1e3,
                              backend,
                              pool_create(&pool),
                              .capacity = {pool.capacity, pool.device_capacity},
                              .cpu_slowness = 1};
    if (!engine->pool)
        return FAIL(err, STATUS_INTERNAL, "out of memory");

    engine->scheduler =
        scheduler_create(backend, config->workers, config->queue_size, engine->capacity, err);
    return engine->scheduler != NULL;
}

void engine_stop(struct engine *engine)
{
    scheduler_destroy(engine->scheduler);
    pool_destroy(engine->pool);
}

enum verdict engine_take_buffers(struct engine *engine, struct task *task,
                                 const struct memory_request *request,
                                 const struct buffer_need *needs, size_t count, struct error *err)
{
    if (!task->has_verdict) {
        task->memory = *request;
        pool_measure(engine->pool, needs, count, task->memory.bytes);
        if (scheduler_try_reserve(engine->scheduler, &task->memory) == MUST_WAIT)
            return MUST_WAIT;
    }
    task->has_verdict = false;
    if (!task->memory.refusal.status)
        return pool_get(engine->pool, needs, count, err) ? GRANTED : REFUSED;
    *err = task->memory.refusal;
    return REFUSED;
}

void engine_put_buffer(struct engine *engine, struct reservation *reservation,
                       struct buffer **buffer)
{
    if (!*buffer)
        return;
    const enum budget budget = pool_budget(engine->pool, (*buffer)->kind);
    const size_t size = (*buffer)->capacity;
    pool_put(engine->pool, buffer);
    scheduler_give_back(engine->scheduler, reservation, budget, size);
}

enum verdict allocation_try(struct allocation *a)
{
    struct engine *engine = a->engine;
    struct memory_request *request = &a->task.memory;
    pool_measure(engine->pool, &a->need, 1, request->bytes);
    const enum verdict verdict = scheduler_try_reserve(engine->scheduler, request);
    if (verdict == GRANTED && !pool_get_quickly(engine->pool, &a->need))
        scheduler_give_back(engine->scheduler, request->into, BUDGET_HOST,
                            request->bytes[BUDGET_HOST]);
    return verdict;
}

static enum need run_allocation(struct task *task)
{
    struct allocation *a = CONTAINER_OF(task, struct allocation, task);
    if (!task->memory.refusal.status)
        pool_get(a->engine->pool, &a->need, 1, &task->memory.refusal);
    return NEEDS_NOTHING;
}

void allocation_start(struct allocation *a)
{
    struct task *task = &a->task;
    pool_measure(a->engine->pool, &a->need, 1, task->memory.bytes);
    task->cost = PINNING_MS;
    task->ready = clock_ms();
    task->deadline = task->ready + task->max_wait - task->waited;
    task->run = run_allocation;
    scheduler_submit(a->engine->scheduler, task, NEEDS_MEMORY);
}

const struct error *allocation_error(const struct allocation *a)
{
    const struct task_group *group = a->task.group;
    return group->stopped ? &group->stop_reason : &a->task.memory.refusal;
}
