/* Each stage returns true if the file can go straight on to the next, on the same thread. */
#include <math.h>
#include <string.h>

#include "base/clock.h"
#include "pipeline/job_file.h"
#include "pipeline/run_queue.h"
#include "pipeline/scheduler.h"

enum {
    /* Work that costs less than this is done at once, rather than queued at its own cost. */
    TRIVIAL_MS = 1,
    /* Work that costs less may bypass the queue for memory, as it soon gives that back. */
    BRIEF_MS = 1000,
    /* A waiting file has reserved no memory. So a larger plan is dropped, and made again later. */
    LARGEST_WAITING_PLAN = 16 * KIB,
};

static bool go_to(struct job_file *f, enum file_stage stage)
{
    f->stage = stage;
    return true;
}

static bool wait_for(struct job_file *f, enum need need, enum file_stage stage)
{
    if (stage == FILE_RESERVE && file_plan_size(f) > LARGEST_WAITING_PLAN)
        file_free_plan(f);
    f->work.need = need;
    f->stage = stage;
    return false;
}

static bool is_pending(const struct result *result)
{
    return !result->error.status && !result->body.data;
}

static bool fail_file(struct job_file *f, const struct error *err)
{
    struct result *results = file_results(f);
    for (unsigned i = 0; i < f->job->output_count; i++)
        if (is_pending(&results[i]))
            results[i].error = *err;
    return go_to(f, FILE_DELIVER);
}

static void fail_group(struct job_file *f, const struct error *err)
{
    FOR_OUTPUTS (o, f)
        if (o->group == f->group)
            o->result->error = *err;
}

void file_clear(struct job_file *f)
{
    file_put_buffers(f);
    file_free_plan(f);
    if (f->stage != FILE_DONE) /* else file_deliver() has seen to it */
        admission_release_all(f->env->admission, &f->lease);
}

/* Starts the file again, with only the CPU's codecs. */
static bool fall_back(struct job_file *f, const char *reason)
{
    file_clear(f);
    memset(file_results(f), 0, f->job->output_count * sizeof(struct result));
    f->codec = NULL;
    f->group = NULL;
    f->forgoes_codec_work = false;
    f->stats.fallback = reason;
    return wait_for(f, NEEDS_CPU, FILE_PLAN);
}

static struct demand demand_for(struct job_file *f, const struct claim *claims, size_t count)
{
    struct job *job = f->job;
    struct demand demand = {.holder = HELD_BY_WORK,
                            .lease = &f->lease,
                            .owned = job->upload || job->records ? &job->lease : job->shared_lease,
                            .precedence = f->work.cost < BRIEF_MS ? MAY_BYPASS : KEEPS_ITS_TURN,
                            .due = work_due(&f->work, f->work.cost)};
    pool_measure(f->env->pool, claims, count, demand.bytes);
    return demand;
}

enum verdict file_demand_memory(struct job_file *f, const struct demand *demand)
{
    if (f->awaits_memory) {
        f->awaits_memory = false;
        return f->work.demand.refusal.status ? REFUSED : GRANTED;
    }
    f->work.demand = *demand;
    const enum verdict verdict = admission_try(f->env->admission, &f->work.demand);
    f->awaits_memory = verdict == MUST_WAIT;
    if (f->awaits_memory)
        f->work.need = NEEDS_MEMORY;
    return verdict;
}

static bool refuse_memory(struct job_file *f, struct error why)
{
    const bool is_too_large = why.status == STATUS_TOO_MANY_PIXELS;
    /* The GPU's codec keeps every coefficient, where libjpeg needs only a few rows of them. */
    FOR_OUTPUTS (o, f)
        if (is_too_large && (o->device_decodes || o->device_encodes))
            return fall_back(f, "pool_size");
    if (is_too_large && f->job->file_count > 1)
        error_prefix(&why, "with what the batch holds");
    return fail_file(f, &why);
}

/* Whether waiting could get the file its memory, if need be without the codecs' work buffer. */
static bool could_fit(struct job_file *f, struct error *why_not)
{
    for (;; f->forgoes_codec_work = true) {
        struct claim claims[FILE_MAX_CLAIMS];
        struct demand demand = demand_for(f, claims, file_claims(f, claims));
        const bool fits = admission_could_grant(f->env->admission, &demand);
        *why_not = demand.refusal;
        if (fits || f->forgoes_codec_work)
            return fits;
    }
}

static bool plan(struct job_file *f)
{
    struct error err;
    if (!file_plan(f, &err))
        return fail_file(f, &err);
    f->work.cost = file_cpu_cost(f);

    /* What can never fit should not wait for a core to hear it. */
    if (!could_fit(f, &err))
        return refuse_memory(f, err);
    if (f->work.cost < TRIVIAL_MS || scheduler_may_continue(&f->work))
        return go_to(f, FILE_RESERVE);
    return wait_for(f, NEEDS_CPU, FILE_RESERVE);
}

/* A file takes all its memory in one step, so that files cannot deadlock with half of it each. */
static bool reserve(struct job_file *f)
{
    struct error err;
    if (!f->outputs && !file_plan(f, &err))
        return fail_file(f, &err);

    struct claim claims[FILE_MAX_CLAIMS];
    const size_t count = file_claims(f, claims);
    const struct demand demand = demand_for(f, claims, count);
    const enum verdict verdict = file_demand_memory(f, &demand);
    if (verdict == MUST_WAIT)
        return wait_for(f, NEEDS_MEMORY, FILE_RESERVE);
    if (verdict == REFUSED)
        return refuse_memory(f, f->work.demand.refusal);

    /* A second plan can need more than the first only if the first lacked memory for a profile. */
    for (enum budget b = 0; b < BUDGET_COUNT; b++)
        if (demand.bytes[b] > f->lease.bytes[b])
            return fail_file(f, &(struct error){STATUS_INTERNAL, "out of memory"});
    if (!pool_get(f->env->pool, claims, count, &err))
        return fail_file(f, &err);

    for (size_t i = 0; i < count; i++)
        f->stats.pool_hit &= !*claims[i].buffer || !(*claims[i].buffer)->fresh;
    return go_to(f, file_unpacks(f) ? FILE_UNPACK : FILE_DECODE);
}

/* Does the CPU's part of the device's decode, once for all the groups. */
static bool unpack(struct job_file *f)
{
    const double start = clock_ms();
    const char *fallback = f->codec->unpack(&f->encoded_source, f->unpacked->data,
                                            f->codec_work->data, &f->job->work.stopped);
    f->unpack_ms = clock_ms() - start;
    if (fallback) {
        f->stats.ms[STAGE_DECODE] += f->unpack_ms; /* the stats keep a failed attempt's time */
        return fall_back(f, fallback);
    }
    f->work.deadline = INFINITY;
    return go_to(f, FILE_DECODE);
}

/* Gives the task its pixels: the input itself for a raw frame, else a pool buffer. */
static bool decode_on_cpu(struct job_file *f, struct stats *stats, struct error *err)
{
    const struct decode *decode = &f->group->plan.decode;
    struct backend_task *task = &f->task;
    if (!f->decoder)
        return view_init(&task->source, (uint8_t *)f->bytes.data, f->bytes.size, &decode->layout,
                         err);

    const struct output *tensor = file_decoded_tensor(f, f->group);
    struct buffer *buffer = task->source_buffer = tensor ? tensor->pixels : f->decoded;
    if (!view_init(&task->source, buffer->data, buffer->capacity, &decode->layout, err))
        return false;

    const double start = clock_ms();
    struct decoding decoding = {.file = f->bytes,
                                .source = &f->source,
                                .decode = decode,
                                .view = task->source,
                                .work = file_codec_work(f),
                                .library = f->decoder->library,
                                .cancelled = task->cancelled};
    const bool ok = codec_decode(f->decoder, &decoding, err);
    stats->ms[STAGE_DECODE] += clock_ms() - start;
    stats->host_copied += decoding.host_copied;
    stats->warnings[WARNING_PIXELS_MISSING] = decoding.pixels_missing;
    f->decoded_by = decoding.library;
    f->work.deadline = INFINITY;
    return ok;
}

static struct output *next_group(const struct job_file *f)
{
    FOR_OUTPUTS (o, f)
        if (o->group == o && o != f->group && is_pending(o->result))
            return o;
    return NULL;
}

/* Decodes for the next group, and runs its task or sends that to the GPU. */
static bool decode(struct job_file *f)
{
    struct backend *backend = f->env->backend;
    struct stats stats = f->stats;
    struct error err = {0};
    if (!(f->group = next_group(f)))
        return go_to(f, FILE_DELIVER);

    file_make_task(f, f->group, &f->task);
    bool ok = f->group->device_decodes || plan_is_empty(&f->group->plan) ||
              decode_on_cpu(f, &stats, &err);
    stats.ms[STAGE_DECODE] += f->group->device_decodes ? f->unpack_ms : 0;
    stats.decode_uses = 0;
    FOR_OUTPUTS (o, f)
        stats.decode_uses += o->group == f->group;
    FOR_OUTPUTS (o, f)
        if (o->group == f->group)
            o->result->stats = stats;

    if (ok && f->task.count && !f->job->work.stopped) {
        struct task_batch batch = {0};
        ok = backend_prepare(backend, &f->task, &err);
        f->work.task = &f->task;
        if (ok && backend->stream_count)
            return wait_for(f, NEEDS_GPU, FILE_COLLECT);
        ok = ok && task_batch_add(&batch, &f->task) && backend_run(backend, 0, &batch, &err);
    }
    if (!ok)
        fail_group(f, &err);
    return go_to(f, FILE_ENCODE);
}

static void release_scratch(struct job_file *f)
{
    const enum budget budget = pool_budget(f->env->pool, f->scratch->kind);
    const size_t size = f->scratch->capacity;
    pool_put(f->env->pool, &f->scratch);
    admission_release(f->env->admission, &f->lease, budget, size);
}

/* The GPU has run the task. This has no core, so whatever takes time must wait for one. */
static bool collect(struct job_file *f)
{
    if (f->work.gpu_error.status) {
        fail_group(f, &f->work.gpu_error);
    } else if (f->task.fallback) {
        /* Keep the failed attempt's time and bytes in the stats. */
        f->stats = *f->task.outputs[0].stats;
        return fall_back(f, f->task.fallback);
    }
    if (next_group(f))
        return wait_for(f, NEEDS_CPU, FILE_ENCODE);

    FOR_OUTPUTS (o, f) {
        if (is_pending(o->result) && o->encoder && !o->device_encodes) {
            release_scratch(f); /* it is large, and the wait may be long */
            return wait_for(f, NEEDS_CPU, FILE_ENCODE);
        }
    }
    return go_to(f, FILE_ENCODE);
}

/* Makes one result of the group at a time, so that a cancelled job stops between them. */
static bool encode(struct job_file *f)
{
    FOR_OUTPUTS (o, f) {
        if (o->group == f->group && is_pending(o->result)) {
            file_make_result(f, o);
            return true;
        }
    }
    return go_to(f, FILE_DECODE);
}

static bool deliver(struct job_file *f)
{
    file_deliver(f);
    return wait_for(f, NEEDS_NOTHING, FILE_DONE);
}

bool file_run_stage(struct job_file *f)
{
    static bool (*const stages[])(struct job_file *) = {
        [FILE_PLAN] = plan,       [FILE_RESERVE] = reserve, [FILE_UNPACK] = unpack,
        [FILE_DECODE] = decode,   [FILE_COLLECT] = collect, [FILE_ENCODE] = encode,
        [FILE_DELIVER] = deliver,
    };
    /* The stage before may have stopped halfway, so nothing that it made may be delivered. */
    if (f->job->work.stopped)
        return wait_for(f, NEEDS_NOTHING, f->stage);

    /* A lost GPU may still own the file's buffers, and the CPU must not touch them. */
    if (backend_is_lost(f->env->backend) && f->stage != FILE_COLLECT && f->stage != FILE_DELIVER)
        return fail_file(f, &GPU_LOST);
    return stages[f->stage](f);
}
