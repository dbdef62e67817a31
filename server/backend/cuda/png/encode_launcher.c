/* libpng writes the chunks before the pixel data, and the kernels write the rest of the file. */
#include "backend/cuda/launcher.h"
#include "backend/cuda/png/encode_item.h"
#include "codec/png/encode.h"

_Static_assert(sizeof(struct png_encode_item) <= MAX_ITEM_SIZE, "a batch has room for its items");

static struct device_needs needs(const struct operation *op)
{
    return (struct device_needs){.work = png_encode_item_make(&op->plan->output).work_size,
                                 .read = {0, op->plan->output.size},
                                 .written = {0, op->output->size},
                                 .input_at = 0,
                                 .output_at = ANYWHERE};
}

static bool prepare(struct operation *op, uint8_t *tables, struct error *err)
{
    (void)tables;
    struct encoding encoding = {.view = {.layout = op->plan->output},
                                .options = op->plan->encode,
                                .profile = op->profile,
                                .out = op->output->buffer->data,
                                .capacity = op->output->size};
    const bool ok = png_encode_header(&encoding, err);
    op->output->bytes.size = encoding.size;
    return ok;
}

static void write_item(const struct operation *op, unsigned index,
                       const struct device_addresses *memory, void *to)
{
    (void)index;
    struct png_encode_item item = png_encode_item_make(&op->plan->output);
    item.picture = png_picture_of(&op->plan->output, memory->work);
    item.work = memory->work;
    item.out = memory->output + op->output->bytes.size;
    *(struct png_encode_item *)to = item;
}

static cudaError_t launch(const void *host, void *device, unsigned count,
                          const struct launch_context *context)
{
    return launch_png_encodes(host, device, count, context);
}

static void finish(struct operation *op, const void *outcome, struct byte_range *written)
{
    const struct png_encode_item *item = outcome;
    struct bytes *file = &op->output->bytes;
    *written = (struct byte_range){file->size, file->size + item->size};
    file->size = written->end;
}

const struct launcher png_encode_launcher = {.name = "launch_png_encodes",
                                             .stage = STAGE_ENCODE,
                                             .item_size = sizeof(struct png_encode_item),
                                             .needs = needs,
                                             .prepare = prepare,
                                             .write_item = write_item,
                                             .launch = launch,
                                             .finish = finish,
                                             .load = load_png_encode_kernels};
