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

/* A pool buffer that is yet to be claimed will be as the mode says. A client's may differ. */
static bool is_in_place(const struct gpu_memory *memory, const struct buffer *buffer)
{
    return buffer ? buffer->device != NULL : memory->in_place;
}

static struct arena arena_for(const struct gpu_memory *memory, const struct task *task)
{
    struct arena a = {.source_begin = SIZE_MAX};
    size_t between = 0, output = 0;
    for (unsigned i = 0; i < task->count; i++) {
        const struct plan *plan = task->outputs[i].plan;
        a.source_begin = MIN(a.source_begin, plan->source_begin);
        a.source_end = MAX(a.source_end, plan->source_end);
        between = MAX(between, plan->between_size);
        if (!is_in_place(memory, task->outputs[i].buffer))
            output = MAX(output, plan->output.size);
    }
    const bool copies = !is_in_place(memory, task->source_buffer);
    a.source = ROUND_UP(task_table_size(task), ALIGNMENT);
    a.between = a.source + (copies ? ROUND_UP(a.source_end - a.source_begin, ALIGNMENT) : 0);
    a.output = a.between + ROUND_UP(between, ALIGNMENT);
    a.size = a.output + output;
    return a;
}

size_t lane_scratch_size(const struct gpu_memory *memory, const struct task *task)
{
    return arena_for(memory, task).size;
}

/* Before Thor, managed memory is either the CPU's or a stream's, a whole allocation at a time. */
static bool attach(const struct lane *lane, const struct buffer *buffer, unsigned to,
                   struct error *err)
{
    return lane->memory->mode != MODE_MANAGED || buffer->kind != MEMORY_SHARED ||
           CALL(cudaStreamAttachMemAsync, lane->stream, buffer->data, 0, to);
}

/* Goes on past a failure, so that as much as possible gets back to the host. */
static bool attach_all(const struct lane *lane, const struct task *task, unsigned to,
                       struct error *err)
{
    bool ok = attach(lane, task->source_buffer, to, err);
    ok &= attach(lane, task->tables, to, err);
    for (unsigned i = 0; i < task->count; i++)
        ok &= attach(lane, task->outputs[i].buffer, to, err);
    return ok;
}

/* Sleeps until the stream is done and every buffer is the host's again. */
static bool take_back(const struct lane *lane, const struct task *task, struct error *err)
{
    const bool attached = attach_all(lane, task, cudaMemAttachHost, err);
    return CALL(cudaStreamSynchronize, lane->stream) && attached;
}

static bool queue_output(const struct lane *lane, const struct task *task, size_t index,
                         struct gpu_operands on, struct error *err)
{
    const struct task_output *output = &task->outputs[index];
    const struct plan *plan = output->plan;
    const cudaEvent_t *events = &lane->events[2 + 2 * index];
    const size_t begin = plan_output_begin(plan), size = plan->output.size - begin;
    const bool reads_in_place = task->source_buffer->device,
               writes_in_place = output->buffer->device;
    struct stats *stats = output->stats;

    *(reads_in_place ? &stats->mapped : &stats->h2d) += on.source_end - on.source_begin;
    *(writes_in_place ? &stats->mapped : &stats->d2h) += size;
    if (writes_in_place)
        on.output = output->buffer->device;

    const struct launch launch = {plan->ops, plan->op_count, on, reads_in_place,
                                  lane->multiprocessors};
    return CALL(kernels_launch, &launch, lane->stream, &stats->launches) &&
           CALL(cudaEventRecord, events[0], lane->stream) &&
           (writes_in_place ||
            CALL(cudaMemcpyAsync, output->buffer->data + begin, on.output + begin, size,
                 cudaMemcpyDeviceToHost, lane->stream)) &&
           CALL(cudaEventRecord, events[1], lane->stream);
}

static bool queue_task(const struct lane *lane, const struct task *task, struct error *err)
{
    const struct arena arena = arena_for(lane->memory, task);
    const struct buffer *source = task->source_buffer;
    const size_t first = (size_t)(task->source.data - source->data) + arena.source_begin;
    const bool in_place = source->device;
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
        ok = queue_output(lane, task, i, on, err);
        on.tables += task->outputs[i].plan->table_size;
    }
    return ok;
}

/* Adds the time from one event to the next. */
static bool add_time(const struct lane *lane, size_t from, double *ms, struct error *err)
{
    float elapsed = 0;
    const bool ok =
        CALL(cudaEventElapsedTime, &elapsed, lane->events[from], lane->events[from + 1]);
    *ms += elapsed;
    return ok;
}

static bool read_times(const struct lane *lane, const struct task *task, struct error *err)
{
    for (size_t i = 0; i < task->count; i++) {
        struct stats *s = task->outputs[i].stats;
        const size_t filtered = 2 + 2 * i;
        if ((s->h2d && !add_time(lane, 0, &s->ms[STAGE_H2D], err)) ||
            !add_time(lane, filtered - 1, &s->ms[STAGE_KERNEL], err) ||
            (s->d2h && !add_time(lane, filtered, &s->ms[STAGE_D2H], err)))
            return false;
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
