#include "pipeline/file.h"

#include <math.h>

#include "backend/cpu/operations.h"
#include "pipeline/results.h"

/* A file that costs less is done at once, rather than queued at its own cost. */
enum { TRIVIAL_MS = 1 };

static struct load present_load(const struct engine *engine)
{
    const struct scheduler_load load = scheduler_load(engine->scheduler);
    const unsigned *waiting = load.tasks[TASK_WAITING], *running = load.tasks[TASK_RUNNING];
    return (struct load){
        .files_per_core = (waiting[NEEDS_CPU] + running[NEEDS_CPU] - 1.0) / engine->config.workers,
        .cores = engine->config.workers / MAX(waiting[NEEDS_CPU] + running[NEEDS_CPU], 1),
        .cpu_slowness = fmax(engine->cpu_slowness, 1),
        .files_on_gpu = waiting[NEEDS_GPU] + running[NEEDS_GPU],
    };
}

static struct route_request request_for(const struct job *job, unsigned index)
{
    return (struct route_request){
        .backend = job->engine->backend,
        .max_pixels = job->engine->config.max_pixels,
        .load = present_load(job->engine),
        .file = job->files[index],
        .input = job->upload ? job->upload : job->shared_input,
        .outputs = job->outputs,
        .destinations = job->destinations,
        .output_count = job->output_count,
    };
}

void file_clear(struct file *f)
{
    struct engine *engine = f->job->engine;
    route_put_buffers(&f->route, engine->pool);
    route_free(&f->route);
    if (f->memory.bytes[BUDGET_HOST])
        scheduler_release(engine->scheduler, &f->memory, NULL, 0);
}

static void plan_again(struct file *f)
{
    file_clear(f);
    f->state = FILE_NEW;
    f->next = f->failed = 0;
}

/* The stats keep the time and the bytes of what was in vain, for one of the results. */
static void fall_back(struct file *f, const struct operation *failed)
{
    const unsigned results = f->route.operations->results;
    FOR_OPERATIONS (op, &f->route)
        if (op->results & results & -results)
            stats_add(&f->spent, &op->stats);
    f->spent.fallback = failed->stats.fallback;
    f->fallen_back = failed->codec;
    f->request.limits = 0;
    f->request.left_to_cpu |=
        failed->kind == OPERATION_ENCODE ? encoder_bit(failed->plan) : DECODER_BIT;
    plan_again(f);
}

/* After a refusal of memory, turns to the next set of limits. */
static void try_next_route(struct file *f, const struct error *refusal)
{
    unsigned *limits = &f->request.limits;
    if (f->refusal.status != STATUS_BUSY)
        f->refusal = *refusal;
    *limits += backend_has_gpu(f->request.backend) ? 1 : WITHOUT_CODEC_WORK;
    if (*limits <= ALL_LIMITS) {
        plan_again(f);
        return;
    }
    f->error = f->refusal;
    if (f->error.status == STATUS_TOO_MANY_PIXELS && f->job->file_count > 1)
        error_prefix(&f->error, "with what the batch holds");
}

static void use_buffers(struct file *f, const struct buffer_need *needs, size_t count)
{
    route_use_buffers(&f->route);
    f->spent.pool_hit = !f->request.input->fresh;
    for (size_t i = 0; i < count; i++)
        f->spent.pool_hit &= !*needs[i].buffer || !(*needs[i].buffer)->fresh;
    if (f->request.limits & WITHOUT_GPU_CODECS) /* the same route with them did not fit */
        f->spent.fallback = "pool_size";
    f->state = FILE_HAS_BUFFERS;
}

static bool could_fit(const struct file *f, const struct buffer_need *needs, size_t count)
{
    const struct engine *engine = f->job->engine;
    size_t bytes[BUDGET_COUNT];
    pool_measure(engine->pool, needs, count, bytes);
    return bytes[BUDGET_HOST] <= engine->capacity[BUDGET_HOST] &&
           bytes[BUDGET_DEVICE] <= engine->capacity[BUDGET_DEVICE];
}

/* First it queues for a core, now that its cost is known, unless it is sure to be refused. */
static enum need take_buffers(struct file *f)
{
    struct task *task = &f->task;
    struct buffer_need needs[ROUTE_MAX_BUFFERS];
    const size_t count = route_list_buffers(&f->route, needs);
    if (f->state == FILE_NEW) {
        f->state = FILE_PLANNED;
        task->cost = PLANNING_MS + route_cpu_ms(&f->route);
        if (task->cost >= TRIVIAL_MS && could_fit(f, needs, count))
            return NEEDS_CPU;
    }

    const bool is_quick = fmin(task->cost, task->max_wait) <= QUICK_MS;
    const struct memory_request request = {SHARE_WORK, .into = &f->memory, .held = &f->job->memory,
                                           .is_quick = is_quick};
    struct error err;
    const enum verdict verdict =
        engine_take_buffers(f->job->engine, task, &request, needs, count, &err);
    if (verdict == GRANTED)
        use_buffers(f, needs, count);
    else if (verdict == REFUSED && err.status == STATUS_INTERNAL)
        f->error = err;
    else if (verdict == REFUSED)
        try_next_route(f, &err);
    return verdict == MUST_WAIT ? NEEDS_MEMORY : NEEDS_NOTHING;
}

/* While half of the cores are idle, a wait for one is short, and few files can be in it. */
static bool keeps_route(const struct file *f, enum need need)
{
    return need == NEEDS_NOTHING || route_size(&f->route) <= LARGEST_WAITING_ROUTE ||
           (need == NEEDS_CPU && present_load(f->job->engine).files_per_core < 0.5);
}

enum need file_prepare(struct file *f)
{
    enum need need = NEEDS_NOTHING;
    if (!f->request.backend)
        f->request = request_for(f->job, f->index);
    while (need == NEEDS_NOTHING && f->state != FILE_HAS_BUFFERS && !f->error.status)
        if (f->route.request || route_plan(&f->route, &f->request, &f->error))
            need = take_buffers(f);
    if (!keeps_route(f, need))
        route_free(&f->route);
    return need;
}

/* Moves past operations that have run, or failed with `err`. False if the file has fallen back. */
static bool move_past(struct file *f, const struct chain *done, const struct error *err)
{
    f->next += done->count;
    f->task.deadline = INFINITY;
    FOR_OPERATIONS (op, done) {
        if (op->stats.fallback && !err->status) {
            fall_back(f, op);
            return false;
        }
        const unsigned failed = err->status ? op->results & ~f->failed : 0;
        for (unsigned i = 0; failed >> i; i++)
            if (failed >> i & 1)
                f->route.outputs[i].error = *err;
        f->failed |= failed;
    }
    return true;
}

/* A Jetson's cores are several times slower than the estimates say, and so are busy ones. */
static void learn_cpu_speed(struct engine *engine, const struct operation *op)
{
    const double *ms = op->stats.ms, taken = ms[STAGE_DECODE] + ms[STAGE_KERNEL] + ms[STAGE_ENCODE];
    /* Shorter times are mostly noise, and waiting for the video decoder says nothing of the CPU. */
    if (op->cpu_ms >= TRIVIAL_MS && !op->output->is_on_device)
        engine->cpu_slowness = 0.9 * engine->cpu_slowness + 0.1 * taken / op->cpu_ms;
}

/* The scratch is large, and the wait for a core may be long. */
static void release_unneeded_scratch(struct file *f)
{
    for (unsigned i = f->next; i < f->route.count; i++)
        if (f->route.operations[i].processor == ON_GPU)
            return;
    engine_put_buffer(f->job->engine, &f->memory, &f->route.scratch);
}

enum need file_run(struct file *f)
{
    struct engine *engine = f->job->engine;
    const atomic_bool *stopped = &f->job->group.stopped;
    const struct chain from_gpu = f->task.chain;
    f->task.chain.count = 0;
    if (from_gpu.count && !move_past(f, &from_gpu, &f->task.gpu_error))
        return NEEDS_CPU;

    while (!f->error.status && f->next < f->route.count && !*stopped) {
        struct operation *op = &f->route.operations[f->next];
        struct chain done = {op, .count = 1};
        struct error err = {0};
        if (!(op->results & ~f->failed)) {
            f->next++;
            continue;
        }

        if (backend_is_lost(engine->backend)) { /* it may still own the file's buffers */
            err = GPU_LOST;
        } else if (op->processor == ON_GPU) {
            done = route_chain(&f->route, op);
            if (backend_prepare(engine->backend, &done, &err)) {
                f->task.chain = done;
                return NEEDS_GPU;
            }
        } else if (from_gpu.count) { /* this thread has no core */
            release_unneeded_scratch(f);
            return NEEDS_CPU;
        } else if (cpu_run(op, f->route.work ? f->route.work->data : NULL, stopped, &err)) {
            learn_cpu_speed(engine, op);
        }
        if (!move_past(f, &done, &err))
            return NEEDS_CPU;
    }
    /* An operation that was stopped may be half done, so nothing that it made may be delivered. */
    if (!*stopped)
        results_deliver(f);
    return NEEDS_NOTHING;
}
