#include "backend/cuda/lane.h"

#include "backend/cuda/kernels.h"

#define CALL(...) GPU_CALL(lane->memory, err, __VA_ARGS__)

enum { ALIGNMENT = 256 };

/* How a task's device buffer is divided. The tables come first. Outputs take turns. */
struct arena {
    size_t source_begin, source_end; /* the bytes of the decode that any plan reads */
    size_t source, between, output;
    size_t size;
};

static struct arena arena_for(const struct gpu_memory *memory, const struct task *task)
{
    struct arena a = {.source_begin = SIZE_MAX};
    size_t between = 0, output = 0;
    for (unsigned i = 0; i < task->count; i++) {
        const struct plan *plan = task->outputs[i].plan;
        a.source_begin = MIN(a.source_begin, plan->source_begin);
        a.source_end = MAX(a.source_end, plan->source_end);
        between = MAX(between, plan->between_size);
        output = MAX(output, plan->output.size);
    }
    const bool copies = !memory->in_place;
    a.source = ROUND_UP(task_table_size(task), ALIGNMENT);
    a.between = a.source + (copies ? ROUND_UP(a.source_end - a.source_begin, ALIGNMENT) : 0);
    a.output = a.between + ROUND_UP(between, ALIGNMENT);
    a.size = a.output + (copies ? output : 0);
    return a;
}

size_t lane_scratch_size(const struct gpu_memory *memory, const struct task *task)
{
    return arena_for(memory, task).size;
}

/*
 * Before Thor, managed memory is either the CPU's or a stream's, a whole allocation at a time.
 * Goes on past a failure, so that as much as possible gets back to the host.
 */
static bool attach_all(const struct lane *lane, const struct task *task, unsigned to,
                       struct error *err)
{
    if (lane->memory->mode != MODE_MANAGED)
        return true;
    bool ok = CALL(cudaStreamAttachMemAsync, lane->stream, task->source_buffer->data, 0, to);
    ok &= CALL(cudaStreamAttachMemAsync, lane->stream, task->tables->data, 0, to);
    for (unsigned i = 0; i < task->count; i++)
        ok &= CALL(cudaStreamAttachMemAsync, lane->stream, task->outputs[i].buffer->data, 0, to);
    return ok;
}

/* Sleeps until the stream is done and every buffer is the host's again. */
static bool take_back(const struct lane *lane, const struct task *task, struct error *err)
{
    const bool attached = attach_all(lane, task, cudaMemAttachHost, err);
    return CALL(cudaStreamSynchronize, lane->stream) && attached;
}

static bool queue_output(const struct lane *lane, const struct task_output *output,
                         struct gpu_operands on, const cudaEvent_t *events, struct error *err)
{
    const struct plan *plan = output->plan;
    const bool in_place = lane->memory->in_place;
    const size_t begin = plan_output_begin(plan), size = plan->output.size - begin;
    if (in_place)
        on.output = output->buffer->device;

    const struct launch launch = {plan->ops, plan->op_count, on, in_place, lane->multiprocessors};
    if (!CALL(kernels_launch, &launch, lane->stream, &output->stats->launches) ||
        !CALL(cudaEventRecord, events[0], lane->stream))
        return false;

    const size_t source_size = on.source_end - on.source_begin;
    if (in_place) {
        output->stats->mapped += source_size + size;
        return true;
    }
    output->stats->h2d += source_size;
    output->stats->d2h += size;
    return CALL(cudaMemcpyAsync, output->buffer->data + begin, on.output + begin, size,
                cudaMemcpyDeviceToHost, lane->stream) &&
           CALL(cudaEventRecord, events[1], lane->stream);
}

static bool queue_task(const struct lane *lane, const struct task *task, struct error *err)
{
    const struct arena arena = arena_for(lane->memory, task);
    const struct buffer *source = task->source_buffer;
    const size_t first = (size_t)(task->source.data - source->data) + arena.source_begin;
    const bool in_place = lane->memory->in_place;
    uint8_t *const scratch = task->scratch->device;
    struct gpu_operands on = {
        .tables = scratch,
        .source = in_place ? source->device + first : scratch + arena.source,
        .source_begin = arena.source_begin,
        .source_end = arena.source_end,
        .between = scratch + arena.between,
        .output = scratch + arena.output,
    };

    /* The tables are copied in every mode: each block reads them, and mapped memory is uncached. */
    bool ok = CALL(cudaMemcpyAsync, scratch, task->tables->data, task_table_size(task),
                   cudaMemcpyDefault, lane->stream);
    if (ok && !in_place)
        ok = CALL(cudaEventRecord, lane->events[0], lane->stream) &&
             CALL(cudaMemcpyAsync, scratch + arena.source, source->data + first,
                  arena.source_end - arena.source_begin, cudaMemcpyHostToDevice, lane->stream);
    ok = ok && CALL(cudaEventRecord, lane->events[1], lane->stream);

    for (size_t i = 0; ok && i < task->count; i++) {
        ok = queue_output(lane, &task->outputs[i], on, &lane->events[2 + 2 * i], err);
        on.tables += task->outputs[i].plan->table_size;
    }
    return ok;
}

static bool add_time(const struct lane *lane, size_t from, size_t to, double *ms, struct error *err)
{
    float elapsed = 0;
    const bool ok = CALL(cudaEventElapsedTime, &elapsed, lane->events[from], lane->events[to]);
    *ms += elapsed;
    return ok;
}

static bool read_times(const struct lane *lane, const struct task *task, struct error *err)
{
    const bool copies = !lane->memory->in_place;
    size_t last = 1;
    for (size_t i = 0; i < task->count; i++) {
        double *ms = task->outputs[i].stats->ms;
        const size_t filtered = 2 + 2 * i;
        if (!add_time(lane, last, filtered, &ms[STAGE_KERNEL], err) ||
            (copies && !(add_time(lane, 0, 1, &ms[STAGE_H2D], err) &&
                         add_time(lane, filtered, filtered + 1, &ms[STAGE_D2H], err))))
            return false;
        last = filtered + copies;
    }
    return true;
}

bool lane_run(const struct lane *lane, const struct task *task, struct error *err)
{
    if (!CALL(cudaSetDevice, lane->memory->device))
        return false;
    const bool queued =
        attach_all(lane, task, cudaMemAttachSingle, err) && queue_task(lane, task, err);

    /* Whatever failed, work that was queued before it may still be using the buffers. */
    struct error later;
    if (take_back(lane, task, queued ? err : &later))
        return queued && read_times(lane, task, err);
    if (!take_back(lane, task, &later))
        gpu_lose(lane->memory);
    return false;
}

bool lane_open(struct lane *lane, const struct gpu_memory *memory, int multiprocessors,
               struct error *err)
{
    *lane = (struct lane){.memory = memory, .multiprocessors = multiprocessors};
    /* A blocking stream would wait for whatever any library put on the default one. */
    bool ok = CALL(cudaStreamCreateWithFlags, &lane->stream, cudaStreamNonBlocking);
    for (size_t i = 0; ok && i < COUNT_OF(lane->events); i++)
        ok = CALL(cudaEventCreateWithFlags, &lane->events[i], cudaEventDefault);
    return ok;
}

void lane_close(struct lane *lane)
{
    for (size_t i = 0; i < COUNT_OF(lane->events) && lane->events[i]; i++)
        cudaEventDestroy(lane->events[i]);
    if (lane->stream)
        cudaStreamDestroy(lane->stream);
}
