#include "backend/cpu/operations.h"

#include "backend/cpu/steps.h"
#include "backend/gpu_codec.h"
#include "base/clock.h"

struct cpu_needs cpu_needs(const struct operation *op)
{
    const struct plan *plan = op->plan;
    struct cpu_needs needs = {0};
    struct encode_needs encoder;
    switch (op->kind) {
    case OPERATION_UNPACK:
        return (struct cpu_needs){.work = op->gpu_source->unpack_work_size};
    case OPERATION_STEPS:
        return (struct cpu_needs){.work = cpu_steps_work_size(plan)};
    case OPERATION_DECODE:
        needs.work = codec_decode_work(op->codec, op->input->bytes, op->source, &plan->decode);
        needs.library = op->source->decode_memory * op->threads;
        break;
    case OPERATION_ENCODE:
        encoder = op->codec->encode_needs(&plan->output, plan->encode, op->profile.size);
        needs = (struct cpu_needs){encoder.work, encoder.memory};
        break;
    }
    return (struct cpu_needs){op->without_work ? 0 : needs.work, needs.library};
}

static bool view_of(struct view *view, const struct operand *operand, const struct layout *layout,
                    struct error *err)
{
    return view_init(view, (uint8_t *)operand->bytes.data, operand->bytes.size, layout, err);
}

static bool unpack(struct operation *op, uint8_t *work, const atomic_bool *cancelled,
                   struct error *err)
{
    (void)err;
    const struct buffer *to = op->output->buffer;
    const bool is_on_device = op->output->is_on_device;
    op->stats.fallback = op->codec->gpu->unpack(
        op->gpu_source, is_on_device ? to->device : to->data, work, cancelled);
    op->stats.h2d = is_on_device ? op->gpu_source->data.size : 0;
    return true;
}

static bool decode(struct operation *op, uint8_t *work, const atomic_bool *cancelled,
                   struct error *err)
{
    struct decoding decoding = {.file = op->input->bytes,
                                .source = op->source,
                                .decode = &op->plan->decode,
                                .threads = op->threads,
                                .work = op->without_work ? NULL : work,
                                .library = op->codec->library,
                                .cancelled = cancelled};
    const bool ok = view_of(&decoding.view, op->output, &op->plan->decode.layout, err) &&
                    codec_decode(op->codec, &decoding, err);
    op->library = decoding.library;
    op->stats.host_copied = decoding.host_copied;
    op->stats.warnings[WARNING_PIXELS_MISSING] = decoding.pixels_missing;
    return ok;
}

static bool encode(struct operation *op, uint8_t *work, const atomic_bool *cancelled,
                   struct error *err)
{
    struct encoding encoding = {.options = op->plan->encode,
                                .profile = op->profile,
                                .out = op->output->buffer->data,
                                .capacity = op->output->size,
                                .work = op->without_work ? NULL : work,
                                .library = op->codec->library,
                                .cancelled = cancelled};
    const bool ok = view_of(&encoding.view, op->input, &op->plan->output, err) &&
                    op->codec->encode(&encoding, err);
    op->library = encoding.library;
    op->output->bytes.size = encoding.size;
    return ok;
}

bool cpu_run(struct operation *op, uint8_t *work, const atomic_bool *cancelled, struct error *err)
{
    static const struct {
        bool (*run)(struct operation *, uint8_t *, const atomic_bool *, struct error *);
        enum stage stage;
    } kinds[OPERATION_KINDS] = {
        [OPERATION_UNPACK] = {unpack, STAGE_DECODE},
        [OPERATION_DECODE] = {decode, STAGE_DECODE},
        [OPERATION_STEPS] = {cpu_run_steps, STAGE_KERNEL},
        [OPERATION_ENCODE] = {encode, STAGE_ENCODE},
    };
    const double began = clock_ms();
    const bool ok = kinds[op->kind].run(op, work, cancelled, err);
    op->stats.ms[kinds[op->kind].stage] = clock_ms() - began;
    return ok;
}
