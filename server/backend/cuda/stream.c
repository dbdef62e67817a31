#include "backend/cuda/stream.h"

#include <math.h>

#include "backend/cuda/scratch.h"
#include "base/clock.h"

#define LONGEST_POLL_MS 1.0
#define LONGEST_BURST_MS 3.0

#define CALL(...) GPU_CALL(stream->memory, err, __VA_ARGS__)
#define FOR_CHAINS(c, stream)                                                                      \
    for (struct chain *const *c = (stream)->batch->chains;                                         \
         c < (stream)->batch->chains + (stream)->batch->count; c++)
#define FOR_ITEMS(item, stream)                                                                    \
    for (const struct listed_item *item = (stream)->list.items;                                    \
         item < (stream)->list.items + (stream)->list.count; item++)

/* Whether the operation is its chain's first to read an operand that comes from the host. */
static bool fetches_input(const struct chain *chain, const struct operation *op)
{
    for (const struct operation *earlier = chain->operations; earlier < op; earlier++)
        if (earlier->input == op->input)
            return false;
    return !op->input->on_gpu.is_written;
}

/*
 * On Jetsons before Thor, the CPU and the GPU cannot use managed memory at the same time. Each
 * allocation is attached, whole, either to the host or to one stream.
 */
static bool attach(const struct gpu_stream *stream, const struct buffer *buffer, unsigned to,
                   struct error *err)
{
    return !buffer || buffer->origin != ORIGIN_POOL || buffer->kind == MEMORY_DEVICE ||
           CALL(cudaStreamAttachMemAsync, stream->handle, buffer->data, 0, to);
}

/* Continues after a failure, so that as many buffers as possible return to the host. */
static bool attach_all(struct gpu_stream *stream, unsigned to, struct error *err)
{
    bool ok = true;
    if (stream->memory->mode != MODE_MANAGED)
        return true;
    FOR_CHAINS (chain, stream) {
        ok &= attach(stream, (*chain)->tables, to, err);
        FOR_OPERATIONS (op, *chain) {
            ok &= !fetches_input(*chain, op) || attach(stream, op->input->buffer, to, err);
            ok &= attach(stream, op->output->buffer, to, err);
        }
    }
    return ok;
}

/*
 * A thread that sleeps on the GPU wakes about 0.2 ms after the work has ended, which is a third of
 * one camera frame's time. So if the last wait was short, it polls, but only for a lone request or
 * a burst, when cores are to spare. Under steady load the GPU never idles, and the thread sleeps.
 */
static bool should_poll(const struct gpu_stream *stream, double began)
{
    const struct gpu_activity *activity = stream->activity;
    const double now = clock_ms();
    return fmax(stream->last_wait_ms, now - began) < LONGEST_POLL_MS &&
           now - activity->busy_since < LONGEST_BURST_MS &&
           activity->busy_streams <= activity->most_polling;
}

static bool poll_stream(const struct gpu_stream *stream, double began, struct error *err)
{
    cudaError_t state = cudaErrorNotReady;
    while (state == cudaErrorNotReady && should_poll(stream, began))
        state = cudaStreamQuery(stream->handle);
    return state == cudaErrorNotReady || gpu_check(stream->memory, state, "cudaStreamQuery", err);
}

/* Returns when the stream is done, and the CPU may use every buffer again. */
static bool wait_for_stream(struct gpu_stream *stream, struct error *err)
{
    const double began = clock_ms();
    const bool ok = attach_all(stream, cudaMemAttachHost, err) && poll_stream(stream, began, err);
    const bool is_done = CALL(cudaStreamSynchronize, stream->handle);
    stream->last_wait_ms = clock_ms() - began;
    return ok && is_done;
}

static bool mark_end_of(struct gpu_stream *stream, enum stage stage, struct error *err)
{
    struct mark *mark = &stream->marks[stream->mark_count++];
    mark->ends = stage;
    return CALL(cudaEventRecord, mark->event, stream->handle);
}

static bool end_copies(struct gpu_stream *stream, enum stage stage, struct error *err)
{
    return copier_flush(&stream->copier, err) && mark_end_of(stream, stage, err);
}

static bool is_copied(const struct operand *operand)
{
    return operand->has_buffer && !operand->on_gpu.is_in_place;
}

/* Copies a part of an operand to the host if the chain has written it, and else to the device. */
static bool copy_operand(struct gpu_stream *stream, const struct chain *chain,
                         const struct operand *operand, struct byte_range part, struct error *err)
{
    return !is_copied(operand) ||
           copier_add(&stream->copier,
                      operand->on_gpu.is_written ? cudaMemcpyDeviceToHost : cudaMemcpyHostToDevice,
                      operand->buffer, operand->bytes.data + part.begin,
                      scratch_address(chain, operand, part.begin), part.end - part.begin, err);
}

static bool copy_items(struct gpu_stream *stream, enum cudaMemcpyKind direction, size_t size,
                       struct error *err)
{
    return copier_add(&stream->copier, direction, &stream->items, stream->items.data,
                      stream->device_items, size, err);
}

/* Tables are copied in every mode: each block reads them, and the GPU may not cache host memory. */
static bool queue_copies_to_device(struct gpu_stream *stream, struct error *err)
{
    bool ok = copy_items(stream, cudaMemcpyHostToDevice, stream->list.size, err);
    FOR_CHAINS (c, stream)
        ok = ok && copier_add(&stream->copier, cudaMemcpyHostToDevice, (*c)->tables,
                              (*c)->tables->data, (*c)->scratch->device, (*c)->table_size, err);
    ok = ok && end_copies(stream, STAGE_QUEUE, err);
    FOR_CHAINS (c, stream)
        FOR_OPERATIONS (op, *c)
            if (ok && fetches_input(*c, op))
                ok = copy_operand(stream, *c, op->input, op->input->on_gpu.used, err);
    return ok && end_copies(stream, STAGE_H2D, err);
}

static bool queue_kernels(struct gpu_stream *stream, unsigned *launches, struct error *err)
{
    const struct launch_context context = {stream->handle, stream->multiprocessors, launches};
    const struct item_list *list = &stream->list;
    for (unsigned next = 0; next < list->count;) {
        const struct listed_item *first = &list->items[next];
        const struct launcher *launcher = first->launcher;
        const unsigned count = items_in_launch(list, next);
        const cudaError_t launched =
            launcher->launch(stream->items.data + first->offset,
                             stream->device_items + first->offset, count, &context);
        if (!gpu_check(stream->memory, launched, launcher->name, err))
            return false;

        next += count;
        const bool stage_ends =
            next == list->count || list->items[next].launcher->stage != launcher->stage;
        if (stage_ends && !mark_end_of(stream, launcher->stage, err))
            return false;
    }
    return true;
}

/* The bytes between a result's rows must stay as they are. */
static bool copy_output(struct gpu_stream *stream, const struct chain *chain,
                        const struct operation *op, struct error *err)
{
    const struct operand *output = op->output;
    struct plane p;
    if (op->kind != OPERATION_STEPS || !is_copied(output) || !plan_padded_plane(op->plan, 0, &p))
        return copy_operand(stream, chain, output, output->on_gpu.used, err);
    for (unsigned i = 0; plan_padded_plane(op->plan, i, &p); i++)
        if (!CALL(cudaMemcpy2DAsync, (uint8_t *)output->bytes.data + p.offset, p.pitch,
                  scratch_address(chain, output, p.offset), p.pitch, p.row_bytes, p.rows,
                  cudaMemcpyDefault, stream->handle))
            return false;
    return true;
}

/* The size of an encoded file is not known yet, so finish_item() copies that. */
static bool queue_copies_to_host(struct gpu_stream *stream, struct error *err)
{
    bool ok = copy_items(stream, cudaMemcpyDeviceToHost, stream->list.outcome_size, err);
    FOR_CHAINS (c, stream)
        FOR_OPERATIONS (op, *c)
            if (ok && op->kind != OPERATION_ENCODE)
                ok = copy_output(stream, *c, op, err);
    return ok && end_copies(stream, STAGE_D2H, err);
}

static bool read_times(const struct gpu_stream *stream, double ms[STAGE_COUNT], struct error *err)
{
    for (const struct mark *to = stream->marks + 1; to < stream->marks + stream->mark_count; to++) {
        float elapsed = 0;
        if (!CALL(cudaEventElapsedTime, &elapsed, to[-1].event, to->event))
            return false;
        ms[to->ends] = elapsed;
    }
    return true;
}

/* Adds a part of an operand to `copied` or to `mapped`. What lies in device memory is neither. */
static void count_bytes(const struct operand *operand, struct byte_range part, uint64_t *copied,
                        uint64_t *mapped)
{
    const struct buffer *buffer = operand->buffer;
    if (!buffer || buffer->origin == ORIGIN_DEVICE || operand->is_on_device)
        return;
    /* On a card, a file that a kernel writes to the host has crossed the bus like any copy. */
    *(buffer->in_place ? mapped : copied) += part.end - part.begin;
}

/* Gives an operation its outcome and its stats. `ms` has the times of the batch as a whole. */
static bool finish_item(struct gpu_stream *stream, const struct listed_item *item,
                        const double ms[STAGE_COUNT], unsigned launches, struct error *err)
{
    struct operation *op = item->op;
    struct stats *stats = &op->stats;
    struct byte_range written = op->output->on_gpu.used;
    if (item->launcher->finish)
        item->launcher->finish(op, stream->items.data + item->offset, &written);

    if (!op->input->on_gpu.is_written)
        count_bytes(op->input, op->input->on_gpu.used, &stats->h2d, &stats->mapped);
    count_bytes(op->output, written, &stats->d2h, &stats->mapped);
    op->library = op->codec ? op->codec->gpu->name : NULL;
    stats->batch = stream->batch->count;
    stats->launches = launches;
    stats->ms[item->launcher->stage] = item->depth ? 0 : ms[item->launcher->stage];
    stats->ms[STAGE_H2D] = stats->h2d ? ms[STAGE_H2D] : 0;
    stats->ms[STAGE_D2H] = stats->d2h ? ms[STAGE_D2H] : 0;
    if (op->kind != OPERATION_ENCODE || !is_copied(op->output))
        return true;

    const double began = clock_ms();
    const bool ok = copy_operand(stream, item->chain, op->output, written, err) &&
                    copier_flush(&stream->copier, err) &&
                    CALL(cudaStreamSynchronize, stream->handle);
    stats->ms[STAGE_D2H] += clock_ms() - began;
    return ok;
}

static bool finish_items(struct gpu_stream *stream, unsigned launches, struct error *err)
{
    double ms[STAGE_COUNT] = {0};
    bool ok = read_times(stream, ms, err);
    FOR_ITEMS (item, stream)
        ok = ok && (item->index > 0 || finish_item(stream, item, ms, launches, err));
    return ok;
}

static bool run_batch(struct gpu_stream *stream, struct error *err)
{
    unsigned launches = 0;
    if (!CALL(cudaSetDevice, stream->memory->device))
        return false;
    items_write(&stream->list, stream->batch, stream->items.data);
    stream->mark_count = 0;
    copier_reset(&stream->copier, stream->batch->count);
    if (attach_all(stream, cudaMemAttachSingle, err) && queue_copies_to_device(stream, err) &&
        queue_kernels(stream, &launches, err) && queue_copies_to_host(stream, err) &&
        wait_for_stream(stream, err) && finish_items(stream, launches, err))
        return true;

    /* Whatever failed, work that was queued before it may still be using the buffers. */
    struct error ignored;
    if (!wait_for_stream(stream, &ignored))
        watchdog_report_loss(stream->memory->watchdog);
    return false;
}

bool gpu_stream_run(struct gpu_stream *stream, const struct batch *batch, struct error *err)
{
    stream->batch = batch;
    if (!stream->activity->busy_streams++)
        stream->activity->busy_since = clock_ms();
    const bool ok = run_batch(stream, err);
    stream->activity->busy_streams--;
    return ok;
}

bool gpu_stream_open(struct gpu_stream *stream, const struct gpu_memory *memory,
                     const struct gpu_partition *partition, bool has_priority,
                     struct gpu_activity *activity, struct error *err)
{
    stream->memory = memory;
    stream->multiprocessors = partition->multiprocessors;
    stream->activity = activity;
    bool ok = gpu_partition_new_stream(partition, has_priority, &stream->handle, err) &&
              copier_open(&stream->copier, memory, stream->handle, err) &&
              gpu_allocate_pinned(memory, MAX_ITEM_BYTES, &stream->items, err) &&
              CALL(cudaMalloc, (void **)&stream->device_items, MAX_ITEM_BYTES);
    for (size_t i = 0; ok && i < COUNT_OF(stream->marks); i++)
        ok = CALL(cudaEventCreateWithFlags, &stream->marks[i].event, cudaEventDefault);
    return ok;
}

void gpu_stream_close(struct gpu_stream *stream)
{
    for (size_t i = 0; i < COUNT_OF(stream->marks) && stream->marks[i].event; i++)
        cudaEventDestroy(stream->marks[i].event);
    if (stream->device_items)
        cudaFree(stream->device_items);
    gpu_free_pinned(&stream->items);
    copier_close(&stream->copier);
    if (stream->handle)
        cudaStreamDestroy(stream->handle);
}
