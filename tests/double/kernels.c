/* The double's launchers: the plain-C reference, run through the addresses that a kernel gets. */
#include "backend/cuda/kernels.h"

#include "double/inside.h"
#include "support/reference.h"

struct queued_launch {
    struct gpu_operands on;
    unsigned op_count;
};

static size_t output_end(const struct target *t)
{
    return t->offset + (t->height - 1) * t->row_step + (t->width - 1) * t->pixel_step +
           (format_channels(t->format) - 1) * t->channel_step + t->sample_size;
}

static size_t tables_end(const struct axis *axis)
{
    return axis->weights + (size_t)axis->sampling.outputs * axis->stride * sizeof(int16_t);
}

static void check_source_range(const struct op *op, const struct gpu_operands *on)
{
    for (int p = 0; p < (op->channels == 1 ? 1 : format_planes(op->source.format)); p++) {
        const struct plane *plane = &op->source.planes[p];
        const int shift = format_cell(op->source.format, p).y_shift;
        const size_t top = op->region.y >> shift;
        const size_t last = (op->region.y + op->region.height - 1) >> shift;
        if (plane->offset + top * plane->pitch < on->source_begin ||
            plane->offset + last * plane->pitch + plane->row_bytes > on->source_end)
            breach("an op reads outside the source range that its launch was given");
    }
}

static void run_launch(cudaStream_t stream, void *argument)
{
    const struct queued_launch *l = argument;
    const struct gpu_operands *on = &l->on;
    if ((uintptr_t)on->tables % 16 || (uintptr_t)on->between % 16 || (uintptr_t)on->output % 4)
        breach("a kernel was given a misaligned address");
    if (!is_device_memory(on->tables) || !is_device_memory(on->between))
        breach("what kernels read many times belongs in device memory");

    /* The ops too come through the device's address, so a late or short copy shows. */
    const struct op *ops = (void *)resolve(stream, on->tables, l->op_count * sizeof *ops, true);
    for (const struct op *op = ops; op < ops + l->op_count; op++) {
        check_source_range(op, on);
        reference_run(
            op, resolve(stream, on->tables, MAX(tables_end(&op->x), tables_end(&op->y)), true),
            resolve(stream, on->source, on->source_end - on->source_begin, true), on->source_begin,
            resolve(stream, on->between, op->between + op_between_size(op), true),
            resolve(stream, on->output, output_end(&op->target), true));
    }
    managed_count_kernels(-1);
}

cudaError_t kernels_load(void)
{
    return enter_device(__func__);
}

cudaError_t kernels_launch(const struct launch *launch, cudaStream_t stream, unsigned *launches)
{
    ENTER(enter_device);
    bool padded = false;
    for (unsigned i = 0; i < launch->op_count; i++)
        padded |= op_is_padded(&launch->ops[i]);
    *launches += 2 + padded;

    managed_count_kernels(1);
    stream_queue(stream, run_launch, &(struct queued_launch){launch->on, launch->op_count},
                 sizeof(struct queued_launch));
    return cudaSuccess;
}
