#include "backend/lone_task.h"

bool lone_task_claim(struct task *task, const struct backend *backend, struct pool *pool,
                     const struct plan *plan, struct stats *stats, size_t offset, struct error *err)
{
    *task = (struct task){.outputs = {{.plan = plan, .stats = stats}}, .count = 1};
    const struct layout *layout = &plan->decode.layout;
    const struct task_needs needs = backend_needs(backend, task);
    const struct claim claims[] = {
        {backend->image_kind, offset + layout->size, &task->source_buffer},
        {backend->image_kind, plan->output.size, &task->outputs[0].buffer},
        {backend->image_kind, needs.tables, &task->tables},
        {backend->scratch_kind, needs.scratch, &task->scratch},
    };
    return pool_acquire(pool, claims, COUNT_OF(claims), 0, 0, err) &&
           view_init(&task->source, task->source_buffer->data + offset, layout->size, layout, err);
}

void lone_task_release(struct task *task, struct pool *pool)
{
    pool_release(pool, &task->source_buffer);
    pool_release(pool, &task->outputs[0].buffer);
    pool_release(pool, &task->tables);
    pool_release(pool, &task->scratch);
}
