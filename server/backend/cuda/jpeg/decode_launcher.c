/* The decoder's tables are those of the scan, and then sRGB's if the plan converts to that. */
#include "backend/cuda/jpeg/launchers.h"
#include "backend/cuda/jpeg/setup.h"
#include "base/copy.h"
#include "codec/matrix_profile.h"

_Static_assert(sizeof(struct decode_item) <= MAX_ITEM_SIZE, "a batch has room for its items");

static int is_unpacked(const struct operation *op, unsigned index)
{
    (void)index;
    return op->gpu_source->unpacked_size > 0;
}

/* A scan keeps its alignment in the work area, so that kernels can fetch it by aligned loads. */
static void make_item(struct decode_item *item, const struct operation *op)
{
    const struct gpu_source *source = op->gpu_source;
    if (source->unpacked_size)
        decode_item_make_unpacked(item, source->header, &op->plan->decode);
    else
        decode_item_make(item, source->header, &op->plan->decode, (uintptr_t)source->data.data % 16,
                         source->data.size);
}

static struct device_needs needs(const struct operation *op)
{
    const struct decode *decode = &op->plan->decode;
    struct decode_item item;
    make_item(&item, op);
    return (struct device_needs){
        .tables = sizeof(struct decode_tables) + (decode->to_srgb ? sizeof(struct srgb_tables) : 0),
        .work = item.work_size,
        .read = {0, item.unpacked_size ? item.unpacked_size : op->gpu_source->data.size},
        .written = {0, decode->layout.size},
        .input_at = item.unpacked_size ? ANYWHERE : item.file + item.begin,
        .output_at = item.pixels,
    };
}

static bool prepare(struct operation *op, uint8_t *tables, struct error *err)
{
    (void)err;
    const struct gpu_source *source = op->gpu_source;
    struct decode_tables scan;
    if (source->unpacked_size) {
        decode_steps_write((struct decode_tables *)tables, source->header);
    } else {
        decode_tables_write(&scan, source->header);
        copy_for_device(tables, (const uint8_t *)&scan, sizeof scan);
    }

    if (op->plan->decode.to_srgb)
        srgb_tables_write(tables + sizeof scan, source->source->matrix_profile, srgb_curve());
    return true;
}

static void write_item(const struct operation *op, unsigned index,
                       const struct device_addresses *memory, void *to)
{
    (void)index;
    struct decode_item item;
    make_item(&item, op);
    item.work = memory->work;
    item.tables = (const struct decode_tables *)memory->tables;
    if (op->plan->decode.to_srgb)
        item.srgb = (const struct srgb_tables *)(item.tables + 1);
    if (item.unpacked_size)
        item.unpacked = memory->input;
    else if (memory->input_is_host)
        item.host_file = memory->input - item.begin;
    *(struct decode_item *)to = item;
}

static cudaError_t launch(const void *host, void *device, unsigned count,
                          const struct launch_context *context)
{
    return launch_decodes(host, device, count, context);
}

static void finish(struct operation *op, const void *item, struct byte_range *written)
{
    (void)written;
    op->stats.fallback = fallback_name(((const struct decode_item *)item)->fallback);
}

const struct launcher jpeg_decode_launcher = {.name = "launch_decodes",
                                              .stage = STAGE_DECODE,
                                              .item_size = sizeof(struct decode_item),
                                              .needs = needs,
                                              .prepare = prepare,
                                              .variant = is_unpacked,
                                              .write_item = write_item,
                                              .launch = launch,
                                              .finish = finish,
                                              .load = load_decode_kernels};
