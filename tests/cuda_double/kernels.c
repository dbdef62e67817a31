/*
 * The double's launchers. They run the plain C references, through the addresses that kernels would
 * get. Each call counts as one launch, since the double does not know how many kernels the real
 * launcher needs; tests/kernels asserts those numbers.
 */
#include "backend/cuda/jpeg/kernels.h"

#include <string.h>

#include "cuda_double/internal.h"
#include "reference/jpeg_reference.h"
#include "reference/reference.h"

void *on_device(cudaStream_t stream, const void *address, size_t size)
{
    if ((uintptr_t)address % 8 || !is_device_memory(address))
        violation("what kernels read many times belongs in aligned device memory");
    return resolve(stream, address, size, true);
}

static void run_items(cudaStream_t stream, void *argument)
{
    const struct queued *q = argument;
    uint8_t *items = on_device(stream, q->items, q->count * q->item_size);
    for (size_t i = 0; i < q->count; i++)
        q->run(stream, items + i * q->item_size);
    managed_count_kernels(-1);
}

cudaError_t queue_items(const struct launch_context *context, struct queued q)
{
    if (context->multiprocessors != stream_multiprocessors(context->stream))
        violation("a launch was sized for %d multiprocessors, but its stream has %d",
                  context->multiprocessors, stream_multiprocessors(context->stream));
    ++*context->launches;
    managed_count_kernels(1);
    stream_queue(context->stream, run_items, &q, sizeof q);
    return cudaSuccess;
}

static size_t output_end(const struct step_target *t)
{
    return t->offset + (t->height - 1) * t->row_stride + (t->width - 1) * t->pixel_stride +
           (t->channels - 1) * t->channel_stride + t->sample_size;
}

static void check_source_range(const struct step *step, const struct gpu_step *item)
{
    for (int p = 0; p < step_planes(step); p++) {
        const struct plane *plane = &step->source.layout.planes[p];
        const int shift = format_cell(step->source.layout.format, p).y_shift;
        const size_t top = step->source.region.y >> shift;
        const size_t last = (step->source.region.y + step->source.region.height - 1) >> shift;
        if (plane->offset + top * plane->pitch < item->source_begin ||
            plane->offset + last * plane->pitch + plane->row_bytes > item->source_end)
            violation("a step reads outside the source range that its launch was given");
    }
}

/* How much of the plan's tables and of its intermediate buffer a step needs to be there. */
struct step_extent {
    size_t tables, intermediate;
};

static struct step_extent step_extent(const struct step *step)
{
    switch (step->kind) {
    case STEP_RESIZE:
        return (struct step_extent){
            MAX(axis_table_end(&step->resize.x), axis_table_end(&step->resize.y)),
            step->resize.intermediate + resize_intermediate_size(&step->resize, step->channels)};
    case STEP_LENS:
        return (struct step_extent){step->warp.mesh.table + mesh_table_size(&step->warp.mesh), 0};
    case STEP_DEMOSAIC:
        return (struct step_extent){
            step->demosaic.curve ? step->demosaic.curve + BAYER_WHITE + 1 : 0, 0};
    case STEP_BILINEAR:
    case STEP_WARP:
    case STEP_TO_YUV:
        return (struct step_extent){0};
    }
    violation("a kernel was given a step of no known kind");
}

static void run_step(cudaStream_t stream, void *argument)
{
    const struct gpu_step *item = argument;
    if ((uintptr_t)item->tables % 16 || (uintptr_t)item->intermediate % 16)
        violation("a kernel was given a misaligned address");
    const struct step *step = on_device(stream, item->tables, (item->index + 1) * sizeof *step);
    step += item->index;
    if ((uintptr_t)item->output % step->target.sample_size)
        violation("a kernel was given an output that is not aligned to its samples");

    check_source_range(step, item);
    const struct step_extent extent = step_extent(step);
    const struct reference_memory memory = {
        .tables = on_device(stream, item->tables, extent.tables),
        .source = resolve(stream, item->source, item->source_end - item->source_begin, true),
        .source_begin = item->source_begin,
        .intermediate = extent.intermediate
                            ? on_device(stream, item->intermediate, extent.intermediate)
                            : item->intermediate,
        .output = resolve(stream, item->output, output_end(&step->target), true),
    };
    reference_run(step, &memory);
    if (getenv("CUDA_DOUBLE_CORRUPT"))
        memory.output[step->target.offset] += 100;
}

static void run_decode(cudaStream_t stream, void *argument)
{
    struct decode_item *original = argument, item = *original;
    if ((uintptr_t)item.host_file % 16 || (uintptr_t)item.unpacked % 16)
        violation("a kernel was given a misaligned upload");
    if (item.host_file)
        item.host_file = resolve(stream, item.host_file, ROUND_UP(item.end, 16), true);
    if (item.unpacked)
        item.unpacked = resolve(stream, item.unpacked, item.unpacked_size, true);
    item.tables = on_device(stream, item.tables, sizeof *item.tables);
    item.work = on_device(stream, item.work, item.work_size);
    if ((uintptr_t)item.srgb % 16)
        violation("a kernel was given misaligned tables");
    if (item.srgb)
        item.srgb = on_device(stream, item.srgb, sizeof *item.srgb);
    reference_decode(&item);
    original->fallback = item.fallback;
}

static void run_encode(cudaStream_t stream, void *argument)
{
    struct encode_item *original = argument, item = *original;
    item.tables = on_device(stream, item.tables, sizeof *item.tables);
    item.work = on_device(stream, item.work, item.work_size);
    item.out = resolve(stream, item.out, item.capacity, true);
    reference_encode(&item);
    original->size = item.size;
    original->fallback = item.fallback;
}

cudaError_t launch_steps(const struct gpu_step *host, const struct gpu_step *device, unsigned count,
                         const struct launch_context *context)
{
    ENTER(enter_device);
    for (unsigned i = 0; i < count; i++) {
        if (kernel_set(host[i].step) != kernel_set(host[0].step))
            violation("one launcher call was given steps of two kernel sets");
    }
    return queue_items(context, (struct queued){run_step, device, sizeof *device, count});
}

cudaError_t launch_decodes(const struct decode_item *host, struct decode_item *device,
                           unsigned count, const struct launch_context *context)
{
    ENTER(enter_device);
    for (unsigned i = 1; i < count; i++) {
        if (host[i - 1].unpacked && !host[i].unpacked)
            violation("an unpacked item comes before one with a scan");
    }
    return queue_items(context, (struct queued){run_decode, device, sizeof *device, count});
}

cudaError_t launch_encodes(const struct encode_item *host, struct encode_item *device,
                           unsigned count, const struct launch_context *context)
{
    (void)host;
    ENTER(enter_device);
    return queue_items(context, (struct queued){run_encode, device, sizeof *device, count});
}

struct copy_list {
    const struct gpu_copy *copies;
    unsigned count;
};

/* They may run in any order, so here the last runs first. */
static void run_copies(cudaStream_t stream, void *argument)
{
    const struct copy_list *list = argument;
    const struct gpu_copy *first =
        (void *)resolve(stream, list->copies, list->count * sizeof *first, true);
    for (const struct gpu_copy *c = first + list->count; c-- > first;) {
        if ((uintptr_t)c->to % 16 != (uintptr_t)c->from % 16)
            violation("a kernel was given a copy whose ends are aligned differently");
        memcpy(resolve(stream, c->to, c->size, true), resolve(stream, c->from, c->size, true),
               c->size);
    }
    managed_count_kernels(-1);
}

cudaError_t launch_copies(const struct gpu_copy *host, const struct gpu_copy *device,
                          unsigned count, cudaStream_t stream)
{
    (void)host;
    ENTER(enter_device);
    managed_count_kernels(1);
    stream_queue(stream, run_copies, &(struct copy_list){device, count}, sizeof(struct copy_list));
    return cudaSuccess;
}

cudaError_t load_copy_kernel(void)
{
    return enter_device(__func__);
}

cudaError_t load_step_kernels(void)
{
    return enter_device(__func__);
}

cudaError_t load_decode_kernels(void)
{
    return enter_device(__func__);
}

cudaError_t load_encode_kernels(void)
{
    return enter_device(__func__);
}
