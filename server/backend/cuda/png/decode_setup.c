#include "backend/cuda/png/decode_setup.h"

#include "codec/cicp.h"
#include "codec/png/chunks.h"
#include "codec/png/metadata.h"

/* A step takes about half a microsecond. Only a very tall and narrow picture needs more. */
enum { MOST_UNFILTER_STEPS = 32768 };

bool png_read_gpu_header(struct bytes file, const struct source *source, struct png_header *header)
{
    return png_read_storage(file, source, &header->storage, &header->stream) &&
           png_unfilter_steps(&header->storage) <= MOST_UNFILTER_STEPS &&
           !cicp_is_hdr(png_metadata_cicp(file).transfer);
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
        .sequence_capacity = 16 + size / 1024 + MIN(2 * storage->height, size / 4),
    };
    const size_t tiled = (size_t)item.tile_count * PNG_TILE_SIZE;
    const size_t rows = (size_t)png_cells_in_row(storage) * PNG_CELL_SIZE * storage->height;
    item.stream = work_area_append(&item.work_size, size + PNG_STREAM_PADDING);
    item.segments =
        work_area_append(&item.work_size, item.stretch_count * sizeof(struct png_segment));
    item.sequences =
        work_area_append(&item.work_size, item.sequence_capacity * sizeof(struct png_sequence));
    item.rows = item.entries = work_area_append(&item.work_size, MAX(2 * tiled, rows));
    item.filtered = work_area_append(&item.work_size, tiled + 2 * PNG_CELL_SIZE);
    return item;
}

void png_write_chunk_ends(const struct png_stream *stream, uint32_t *ends)
{
    struct bytes rest = stream->chunks;
    uint32_t end = 0;
    for (struct chunk chunk; next_chunk(&rest, &chunk);)
        *ends++ = end += chunk.body.size;
}
