#include "backend/backend.h"

#include "backend/cpu/cpu.h"
#include "backend/cuda/cuda.h"
#include "backend/tap_cache.h"

const struct choice backend_kinds[] = {
    {"auto", BACKEND_AUTO}, {"cuda", BACKEND_CUDA}, {"cpu", BACKEND_CPU}, {NULL, 0}};

const struct choice memory_modes[] = {
    {"auto", MODE_AUTO},
    {"pinned", MODE_PINNED},
    {"mapped", MODE_MAPPED},
    {"managed", MODE_MANAGED},
    {"registered", MODE_REGISTERED},
    {"pageable", MODE_PAGEABLE},
    {NULL, 0},
};

const struct choice jpeg_sides[] = {
    {"auto", JPEG_AUTO}, {"cpu", JPEG_ON_CPU}, {"gpu", JPEG_ON_GPU}, {NULL, 0}};

enum verdict { USE_CUDA, USE_CPU, REFUSE };

/* The one place that chooses. `why` tells why it is not CUDA. */
static enum verdict choose(const struct backend_config *config, struct error *why)
{
    if (config->kind == BACKEND_CPU)
        error_set(why, STATUS_INTERNAL, "--backend cpu was given");
    else if (cuda_is_present(why))
        return USE_CUDA;

    if (config->kind == BACKEND_CUDA) {
        error_prefix(why, "--backend cuda needs a GPU");
        return REFUSE;
    }
    /* Of the modes, the CPU has only ordinary memory. */
    if (config->memory != MODE_AUTO && config->memory != MODE_PAGEABLE) {
        error_prefix(why, "--memory %s needs a GPU", choice_name(memory_modes, config->memory));
        return REFUSE;
    }
    return USE_CPU;
}

struct backend *backend_create(const struct backend_config *config, struct error *err)
{
    struct error why = {0};
    const enum verdict verdict = choose(config, &why);
    if (verdict == REFUSE) {
        *err = why;
        return NULL;
    }
    if (verdict == USE_CUDA) {
        struct backend *backend = cuda_create(config, &why);
        /* Whoever named a back end, a mode or a device would not want another in silence. */
        if (backend || config->kind || config->memory || config->device) {
            *err = why;
            return backend;
        }
    }
    return cpu_create(why.message, err);
}

bool backend_probe(const struct backend_config *config, FILE *out, struct error *err)
{
    const enum verdict verdict = choose(config, err);
    if (verdict == REFUSE)
        return false;
    cpu_probe(out);
    if (verdict == USE_CUDA)
        return cuda_probe(config, out, err);
    fprintf(out, "GPU: none in use (%s)\n", err->message);
    return true;
}

void backend_destroy(struct backend *backend)
{
    if (backend)
        backend->ops->destroy(backend);
}

void backend_adopt(struct backend *backend, struct buffer *buffer)
{
    buffer->mode = backend->memory;
    if (backend->ops->adopt)
        backend->ops->adopt(backend, buffer);
}

bool backend_disown(struct backend *backend, struct buffer *buffer)
{
    return !backend->lost && (!backend->ops->disown || backend->ops->disown(backend, buffer));
}

size_t task_plan_table_size(const struct task *task)
{
    size_t size = 0;
    for (unsigned i = 0; i < task->count; i++)
        size += task->outputs[i].plan->table_size;
    return size;
}

static bool holds(const struct buffer *buffer, enum memory_kind kind, size_t size)
{
    return !size || (buffer && (buffer->kind == kind || buffer->mode) && buffer->capacity >= size);
}

struct task_needs backend_needs(const struct backend *backend, const struct task *task)
{
    struct task_needs needs = backend->ops->needs(backend, task);
    needs.tables += task_plan_table_size(task);
    return needs;
}

static bool buffers_fit(const struct backend *backend, const struct task *task)
{
    const struct task_needs needs = backend_needs(backend, task);
    const uint8_t *source_end =
        task->jpeg ? task->scan.data + task->scan.size : task->source.data + task->source.capacity;
    const struct layout *source =
        task->jpeg ? &task->outputs[0].plan->decode.layout : &task->source.layout;

    bool fit =
        holds(task->source_buffer, backend->image_kind, source_end - task->source_buffer->data) &&
        holds(task->tables, backend->image_kind, needs.tables) &&
        holds(task->scratch, backend->scratch_kind, needs.scratch);
    for (const struct task_output *o = task->outputs; o < task->outputs + task->count; o++)
        fit &= layout_equal(&o->plan->decode.layout, source) &&
               holds(o->buffer, backend->image_kind,
                     o->encodes ? o->jpeg->size + JPEG_END_SIZE : o->plan->output.size);
    return fit;
}

bool backend_run(struct backend *backend, struct task *task, struct error *err)
{
    if (!buffers_fit(backend, task))
        return FAIL(err, STATUS_INTERNAL, "a task's buffers do not fit its plans");

    uint8_t *tables = task->tables->data;
    for (unsigned i = 0; i < task->count; i++) {
        const struct plan *plan = task->outputs[i].plan;
        /* A stack's crops are all different, and would only push the useful axes out. */
        plan_write_tables(plan, tables,
                          params_stacked(plan->params) ? axis_write : tap_cache_write);
        tables += plan->table_size;
    }
    return backend->ops->run(backend, task, err);
}
