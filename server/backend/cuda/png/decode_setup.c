#include "backend/cuda/png/decode_setup.h"

#include "codec/cicp.h"
#include "codec/png/chunks.h"
#include "codec/png/metadata.h"

/* The last thread must have stored a cell by the time that the first one loads it, a group ahead.
 */
static void plan_sweep(struct png_decode_item *item)
{
    const struct png_storage *storage = &item->storage;
    const uint32_t last = storage->height - 1;
    item->cells_in_row = DIV_UP(storage->row_bytes, PNG_CELL_BYTES * storage->pixel_bytes);
    item->period =
        MAX(ROUND_UP(item->cells_in_row, PNG_STEP_GROUP), PNG_DECODE_THREADS + PNG_STEP_GROUP);
    item->steps = ROUND_UP(last / PNG_DECODE_THREADS * item->period + last % PNG_DECODE_THREADS +
                               item->cells_in_row,
                           PNG_STEP_GROUP);
}

/* In a long and very narrow picture, most threads of the sweep would have nothing to do. */
static bool suits_sweep(const struct png_storage *storage)
{
    enum { FREE_STEPS = 2048, LEAST_CELLS_IN_STEP = PNG_DECODE_THREADS / 3 };
    struct png_decode_item item = {.storage = *storage};
    plan_sweep(&item);
    return item.steps <=
           FREE_STEPS + (size_t)item.cells_in_row * storage->height / LEAST_CELLS_IN_STEP;
}

bool png_read_gpu_header(struct bytes file, const struct source *source, struct png_header *header)
{
    return png_read_storage(file, source, &header->storage, &header->stream) &&
           suits_sweep(&header->storage) && !cicp_is_hdr(png_metadata_cicp(file).transfer);
}

struct png_decode_item png_decode_item_make(const struct png_header *header,
                                            const struct decode *decode)
{
    const struct png_storage *storage = &header->storage;
    const uint32_t size = header->stream.size;
    struct png_decode_item item = {
        .file_size = header->stream.chunks.size,
        .chunk_count = header->stream.chunk_count,
        .stream_size = size,
        .storage = *storage,
        .pixel_pitch = decode->layout.planes[0].pitch,
        .stretch_count = DIV_UP(size, PNG_STRETCH_SIZE),
        .tile_count = DIV_UP(storage->filtered_size, PNG_TILE_SIZE),
        /* Enough for blocks of 1 KiB, and for a flush after each row, which makes two blocks. */
        .sequence_capacity = 16 + size / 1024 + MIN(2 * MIN(storage->height, 16384), size / 4),
    };
    item.storage.samples = png_samples_as(storage->samples, decode->layout.format);
    /* This balances the two serial loops: over a group's tiles, and over the groups' ends. */
    for (item.group_tiles = 4; item.group_tiles * item.group_tiles < item.tile_count;)
        item.group_tiles *= 2;
    plan_sweep(&item);

    const size_t cells = (size_t)storage->pixel_bytes * item.steps * PNG_DECODE_THREADS;
    item.stream = work_area_append(&item.work_size, size + PNG_STREAM_PADDING);
    item.segments =
        work_area_append(&item.work_size, item.stretch_count * sizeof(struct png_segment));
    item.sequences =
        work_area_append(&item.work_size, item.sequence_capacity * sizeof(struct png_sequence));
    item.entries =
        work_area_append(&item.work_size, sizeof(uint16_t) * item.tile_count * PNG_TILE_SIZE);
    item.cells = work_area_append(&item.work_size, sizeof(uint32_t) * cells);
    return item;
}

void png_write_chunk_ends(const struct png_stream *stream, uint32_t *ends)
{
    struct bytes rest = stream->chunks;
    uint32_t end = 0;
    for (struct chunk chunk; next_chunk(&rest, &chunk);)
        *ends++ = end += chunk.body.size;
}
