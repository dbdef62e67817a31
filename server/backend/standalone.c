#include "backend/standalone.h"

bool standalone_open(struct standalone *s, const struct backend *backend, struct pool *pool,
                     const struct plan *plan, size_t offset, struct error *err)
{
    *s = (struct standalone){
        .chain = {&s->op, .count = 1},
        .op = {OPERATION_STEPS, ON_GPU, &s->input, &s->output, plan,
               .gpu_pixels = plan_step_pixels(plan)},
        .input = {.has_buffer = true, .size = offset + plan->input.size},
        .output = {.has_buffer = true, .size = plan->output.size},
    };
    backend_measure(backend, &s->chain);
    const struct buffer_need needs[] = {
        {MEMORY_GPU_VISIBLE, s->input.size, &s->input.buffer},
        {MEMORY_GPU_VISIBLE, s->output.size, &s->output.buffer},
        {MEMORY_GPU_VISIBLE, s->chain.table_size, &s->chain.tables},
        {MEMORY_DEVICE, s->chain.scratch_size, &s->chain.scratch},
    };
    if (!pool_get(pool, needs, COUNT_OF(needs), err))
        return false;
    s->input.bytes = (struct bytes){s->input.buffer->data + offset, plan->input.size};
    s->output.bytes = (struct bytes){s->output.buffer->data, s->output.size};
    return true;
}

bool standalone_run(struct standalone *s, struct backend *backend, unsigned stream,
                    struct error *err)
{
    struct batch batch = {0};
    batch_add(&batch, &s->chain);
    return backend_prepare(backend, &s->chain, err) && backend_run(backend, stream, &batch, err);
}

void standalone_close(struct standalone *s, struct pool *pool)
{
    pool_put(pool, &s->input.buffer);
    pool_put(pool, &s->output.buffer);
    pool_put(pool, &s->chain.tables);
    pool_put(pool, &s->chain.scratch);
}
