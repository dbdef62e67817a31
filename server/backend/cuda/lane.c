#include "backend/cuda/lane.h"

#define CALL(...) GPU_CALL(lane->memory, err, __VA_ARGS__)
#define FOR_MEMBERS(m, batch)                                                                      \
    for (struct member *m = (batch)->members; m < (batch)->members + (batch)->count; m++)
#define FOR_RESULTS(o, batch)                                                                      \
    for (struct member_output *o = (batch)->outputs; o < (batch)->outputs + (batch)->output_count; \
         o++)

/* Before Thor, managed memory is either the CPU's or a stream's, a whole allocation at a time. */
static bool attach(const struct lane *lane, const struct buffer *buffer, unsigned to,
                   struct error *err)
{
    return lane->memory->mode != MODE_MANAGED || buffer->kind != MEMORY_SHARED ||
           CALL(cudaStreamAttachMemAsync, lane->stream, buffer->data, 0, to);
}

/* Goes on past a failure, so that as much as possible gets back to the host. */
static bool attach_all(struct lane *lane, unsigned to, struct error *err)
{
    bool ok = true;
    FOR_MEMBERS (m, &lane->batch) {
        ok &= attach(lane, m->task->source_buffer, to, err);
        ok &= attach(lane, m->task->tables, to, err);
    }
    FOR_RESULTS (o, &lane->batch)
        ok &= attach(lane, o->output->buffer, to, err);
    return ok;
}

/* Sleeps until the stream is done and every buffer is the host's again. */
static bool take_back(struct lane *lane, struct error *err)
{
    const bool attached = attach_all(lane, cudaMemAttachHost, err);
    return CALL(cudaStreamSynchronize, lane->stream) && attached;
}

static bool mark(const struct lane *lane, enum mark mark, struct error *err)
{
    return CALL(cudaEventRecord, lane->events[mark], lane->stream);
}

static bool upload(const struct lane *lane, struct transfer t, struct error *err)
{
    return !t.size ||
           CALL(cudaMemcpyAsync, t.device, t.host, t.size, cudaMemcpyDefault, lane->stream);
}

static bool download(const struct lane *lane, struct transfer t, struct error *err)
{
    return !t.size ||
           CALL(cudaMemcpyAsync, t.host, t.device, t.size, cudaMemcpyDefault, lane->stream);
}

/* The items up to `end`. */
static struct transfer items(const struct lane *lane, const void *end)
{
    return (struct transfer){lane->items, lane->device_items, (const uint8_t *)end - lane->items};
}

static void *on_device(const struct lane *lane, const void *item)
{
    return lane->device_items + items(lane, item).size;
}

/* Tables are copied in every mode: each block reads them, and mapped memory is uncached. */
static bool queue_uploads(struct lane *lane, struct error *err)
{
    struct batch *batch = &lane->batch;
    bool ok = upload(lane, items(lane, batch->ops + batch->op_count), err);
    FOR_MEMBERS (m, batch)
        ok = ok && upload(lane, m->tables, err);
    ok = ok && mark(lane, MARK_START, err);
    FOR_MEMBERS (m, batch)
        ok = ok && upload(lane, m->source, err);
    return ok && mark(lane, MARK_UPLOADED, err);
}

static bool queue_kernels(const struct lane *lane, unsigned *launches, struct error *err)
{
    const struct batch *b = &lane->batch;
    const struct gpu_queue queue = {lane->stream, lane->multiprocessors, launches};

    bool ok = !b->decode_count || (CALL(launch_decodes, b->decodes, on_device(lane, b->decodes),
                                        b->decode_count, &queue) &&
                                   mark(lane, MARK_DECODED, err));

    const struct gpu_op *ops = b->ops;
    for (int kind = 0; ok && kind < OP_KINDS; ops += b->ops_of_kind[kind++])
        ok = !b->ops_of_kind[kind] ||
             CALL(launch_ops, ops, on_device(lane, ops), b->ops_of_kind[kind], &queue);

    return ok && mark(lane, MARK_FILTERED, err) &&
           (!b->encode_count || (CALL(launch_encodes, b->encodes, on_device(lane, b->encodes),
                                      b->encode_count, &queue) &&
                                 mark(lane, MARK_ENCODED, err)));
}

/* The JPEG jobs come back too, with their verdicts and sizes. */
static bool queue_downloads(struct lane *lane, struct error *err)
{
    bool ok = download(lane, items(lane, lane->batch.ops), err);
    FOR_RESULTS (o, &lane->batch)
        ok = ok && download(lane, o->result, err);
    return ok && mark(lane, MARK_DOWNLOADED, err);
}

static bool copies_streams(const struct lane *lane)
{
    return lane->batch.encode_count && !lane->memory->in_place;
}

static bool is_refused(const struct member_output *o)
{
    return (o->member->decode && o->member->decode->refusal) || (o->encode && o->encode->refusal);
}

/* Only the encoded bytes cross the bus, so their number must come first. */
static bool queue_streams(struct lane *lane, struct error *err)
{
    bool ok = CALL(cudaStreamSynchronize, lane->stream) && mark(lane, MARK_SIZES_KNOWN, err);
    FOR_RESULTS (o, &lane->batch) {
        if (ok && o->encode && !is_refused(o)) {
            o->result.size = o->encode->size;
            ok = download(lane, o->result, err);
        }
    }
    return ok && mark(lane, MARK_STREAMS_DOWNLOADED, err);
}

/* Times each stage that the batch had, from the mark before it. */
static bool read_times(const struct lane *lane, double ms[STAGE_COUNT], struct error *err)
{
    const struct {
        bool passed;
        enum stage stage; /* or STAGE_QUEUE, which nobody reads, for a wait */
    } marks[MARK_COUNT] = {
        [MARK_UPLOADED] = {true, STAGE_H2D},
        [MARK_DECODED] = {lane->batch.decode_count > 0, STAGE_DECODE},
        [MARK_FILTERED] = {true, STAGE_KERNEL},
        [MARK_ENCODED] = {lane->batch.encode_count > 0, STAGE_ENCODE},
        [MARK_DOWNLOADED] = {true, STAGE_D2H},
        [MARK_SIZES_KNOWN] = {copies_streams(lane), STAGE_QUEUE},
        [MARK_STREAMS_DOWNLOADED] = {copies_streams(lane), STAGE_D2H},
    };
    for (int from = MARK_START, to = from + 1; to < MARK_COUNT; to++) {
        float elapsed = 0;
        if (!marks[to].passed)
            continue;
        if (!CALL(cudaEventElapsedTime, &elapsed, lane->events[from], lane->events[to]))
            return false;
        ms[marks[to].stage] += elapsed;
        from = to;
    }
    return true;
}

static bool report(struct lane *lane, unsigned launches, struct error *err)
{
    static const char *const refusals[] = {
        [REFUSAL_MARKER] = "restart_markers", [REFUSAL_CODE] = "bad_code",
        [REFUSAL_COUNT] = "block_count",      [REFUSAL_RANGE] = "out_of_range",
        [REFUSAL_SYNC] = "slow_to_sync",      [REFUSAL_ROOM] = "output_size",
    };
    double ms[STAGE_COUNT] = {0};
    if (!read_times(lane, ms, err))
        return false;

    FOR_RESULTS (o, &lane->batch) {
        const struct decode_job *decode = o->member->decode;
        struct stats *stats = o->output->stats;
        if (is_refused(o))
            o->member->task->refusal =
                refusals[decode && decode->refusal ? decode->refusal : o->encode->refusal];
        if (o->encode) {
            o->output->encoded = o->encode->size;
            *(lane->memory->in_place ? &stats->mapped : &stats->d2h) += o->encode->size;
        }
        stats->batch = lane->batch.count;
        stats->launches = launches;
        stats->ms[STAGE_H2D] += stats->h2d ? ms[STAGE_H2D] : 0;
        stats->ms[STAGE_DECODE] += decode ? ms[STAGE_DECODE] : 0;
        stats->ms[STAGE_KERNEL] += ms[STAGE_KERNEL];
        stats->ms[STAGE_ENCODE] += o->encode ? ms[STAGE_ENCODE] : 0;
        stats->ms[STAGE_D2H] += stats->d2h ? ms[STAGE_D2H] : 0;
    }
    return true;
}

bool lane_run(struct lane *lane, struct error *err)
{
    unsigned launches = 0;
    if (!CALL(cudaSetDevice, lane->memory->device))
        return false;
    batch_prepare(&lane->batch, lane->memory, lane->items);
    const bool queued = attach_all(lane, cudaMemAttachSingle, err) && queue_uploads(lane, err) &&
                        queue_kernels(lane, &launches, err) && queue_downloads(lane, err) &&
                        (!copies_streams(lane) || queue_streams(lane, err));

    /* Whatever failed, work that was queued before it may still be using the buffers. */
    struct error later;
    if (take_back(lane, queued ? err : &later))
        return queued && report(lane, launches, err);
    if (!take_back(lane, &later))
        gpu_lose(lane->memory);
    return false;
}

bool lane_open(struct lane *lane, const struct gpu_memory *memory, int multiprocessors,
               struct error *err)
{
    *lane = (struct lane){.memory = memory, .multiprocessors = multiprocessors};
    /* A blocking stream would wait for whatever any library put on the default one. */
    bool ok = CALL(cudaStreamCreateWithFlags, &lane->stream, cudaStreamNonBlocking) &&
              CALL(cudaHostAlloc, (void **)&lane->items, BATCH_ITEM_BYTES, cudaHostAllocDefault) &&
              CALL(cudaMalloc, (void **)&lane->device_items, BATCH_ITEM_BYTES);
    for (size_t i = 0; ok && i < COUNT_OF(lane->events); i++)
        ok = CALL(cudaEventCreateWithFlags, &lane->events[i], cudaEventDefault);
    return ok;
}

void lane_close(struct lane *lane)
{
    for (size_t i = 0; i < COUNT_OF(lane->events) && lane->events[i]; i++)
        cudaEventDestroy(lane->events[i]);
    if (lane->device_items)
        cudaFree(lane->device_items);
    if (lane->items)
        cudaFreeHost(lane->items);
    if (lane->stream)
        cudaStreamDestroy(lane->stream);
}
