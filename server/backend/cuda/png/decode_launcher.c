/* The decoder's tables are the colours, sRGB's if the plan converts to that, and the chunks' ends.
 */
#include "backend/cuda/launcher.h"
#include "backend/cuda/png/decode_setup.h"
#include "codec/matrix_profile.h"
#include "codec/png/decode.h"

_Static_assert(sizeof(struct png_decode_item) <= MAX_ITEM_SIZE, "a batch has room for its items");

static size_t chunk_ends_offset(const struct operation *op)
{
    return sizeof(struct png_colors) + (op->plan->decode.to_srgb ? sizeof(struct srgb_tables) : 0);
}

static struct device_needs needs(const struct operation *op)
{
    const struct decode *decode = &op->plan->decode;
    const struct png_decode_item item = png_decode_item_make(op->gpu_source->header, decode);
    return (struct device_needs){
        .tables = chunk_ends_offset(op) + item.chunk_count * sizeof *item.chunk_ends,
        .work = item.work_size + ROUND_UP(item.file_size, 16),
        .read = {0, item.file_size},
        .written = {decode->layout.planes[0].offset, decode->layout.size},
        .input_at = item.work_size,
        .output_at = ANYWHERE,
    };
}

static bool prepare(struct operation *op, uint8_t *tables, struct error *err)
{
    const struct gpu_source *source = op->gpu_source;
    const struct png_header *header = source->header;
    if (op->plan->decode.to_srgb)
        srgb_tables_write(tables + sizeof(struct png_colors), source->source->matrix_profile,
                          srgb_curve());
    png_write_chunk_ends(&header->stream, (uint32_t *)(tables + chunk_ends_offset(op)));
    return png_read_colors(source->file, &op->plan->decode, (struct png_colors *)tables, err);
}

static void write_item(const struct operation *op, unsigned index,
                       const struct device_addresses *memory, void *to)
{
    (void)index;
    const struct decode *decode = &op->plan->decode;
    struct png_decode_item item = png_decode_item_make(op->gpu_source->header, decode);
    item.file = memory->input;
    item.colors = (const struct png_colors *)memory->tables;
    item.srgb = decode->to_srgb ? (const struct srgb_tables *)(item.colors + 1) : NULL;
    item.chunk_ends = (const uint32_t *)(memory->tables + chunk_ends_offset(op));
    item.pixels = memory->output + decode->layout.planes[0].offset;
    item.work = memory->work;
    *(struct png_decode_item *)to = item;
}

static cudaError_t launch(const void *host, void *device, unsigned count,
                          const struct launch_context *context)
{
    return launch_png_decodes(host, device, count, context);
}

static void finish(struct operation *op, const void *item, struct byte_range *written)
{
    static const char *const names[] = {
        [PNG_FALLBACK_BAD_FILTER] = "bad_filter",   [PNG_FALLBACK_CHECKSUM] = "checksum",
        [PNG_FALLBACK_STREAM_SIZE] = "stream_size", [PNG_FALLBACK_BAD_CODE] = "bad_code",
        [PNG_FALLBACK_BLOCK_COUNT] = "block_count", [PNG_FALLBACK_SLOW_TO_SYNC] = "slow_to_sync",
    };
    (void)written;
    op->stats.fallback = names[((const struct png_decode_item *)item)->fallback];
}

const struct launcher png_decode_launcher = {.name = "launch_png_decodes",
                                             .stage = STAGE_DECODE,
                                             .item_size = sizeof(struct png_decode_item),
                                             .needs = needs,
                                             .prepare = prepare,
                                             .write_item = write_item,
                                             .launch = launch,
                                             .finish = finish,
                                             .load = load_png_decode_kernels};
