#include <libdeflate.h>

#include "codec/png/chunks.h"
#include "codec/png/quick/method.h"
#include "codec/png/quick/quick.h"

/* Under this, libpng takes about 2 ms at most, and zlib often packs tighter. */
#define MIN_FILTERED_SIZE (128 * KIB)

/* libdeflate cannot be cancelled. This much takes it up to half a second on x86-64. */
#define MAX_FILTERED_SIZE (32 * MIB)

size_t png_quick_encode_work(const struct layout *layout)
{
    const size_t size = (1 + (size_t)layout->planes[0].row_bytes) * layout->height;
    return size >= MIN_FILTERED_SIZE && size <= MAX_FILTERED_SIZE ? size : 0;
}

/* Writes the rows' zlib stream. Returns its size, or 0 on failure. */
static size_t compress_rows(const struct png_rows *rows, enum png_method method, uint8_t *work,
                            uint8_t *to, size_t capacity)
{
    const size_t pitch = 1 + rows->row_bytes, work_size = pitch * rows->height;
    for (int y = 0; y < rows->height; y++) {
        if (method == METHOD_DRAWING)
            png_filter_drawn_row(rows, y, work + y * pitch);
        else
            png_filter_row(rows, y, work + y * pitch);
    }

    const size_t size =
        png_deflate(method, (struct bytes){work, work_size}, pitch, to + ZLIB_HEADER_SIZE,
                    capacity - ZLIB_HEADER_SIZE - ZLIB_TRAILER_SIZE);
    if (!size)
        return 0;
    memcpy(to, "\x78\x01", ZLIB_HEADER_SIZE); /* deflate, with a window of 32 KiB */
    write_be32(to + ZLIB_HEADER_SIZE + size, libdeflate_adler32(1, work, work_size));
    return ZLIB_HEADER_SIZE + size + ZLIB_TRAILER_SIZE;
}

/* Appends a chunk whose body is already in its place. */
static void close_chunk(struct encoding *e, const char *type, size_t length)
{
    uint8_t *chunk = e->out + e->size;
    write_be32(chunk, length);
    memcpy(chunk + 4, type, CHUNK_TYPE_SIZE);
    write_be32(chunk + CHUNK_HEADER_SIZE + length,
               libdeflate_crc32(0, chunk + 4, CHUNK_TYPE_SIZE + length));
    e->size += CHUNK_OVERHEAD + length;
}

bool png_quick_encode(struct encoding *e)
{
    const struct layout *layout = &e->view.layout;
    if (!e->work || !png_quick_encode_work(layout))
        return false;
    const struct png_rows rows = {.data = view_row(&e->view, 0, 0),
                                  .pitch = layout->planes[0].pitch,
                                  .row_bytes = layout->planes[0].row_bytes,
                                  .height = layout->height,
                                  .pixel_bytes = format_channels(layout->format)};
    uint8_t *body = e->out + e->size + CHUNK_HEADER_SIZE;
    const size_t capacity = e->capacity - e->size - CHUNK_OVERHEAD - CHUNK_OVERHEAD;
    const enum png_method method = png_choose_method(&rows, e->work);
    const size_t size = compress_rows(&rows, method, e->work, body, capacity);
    if (!size)
        return false;
    close_chunk(e, "IDAT", size);
    close_chunk(e, "IEND", 0);
    e->library = method == METHOD_LEVEL_1 || method == METHOD_LEVEL_2 ? "libdeflate" : "pinpix";
    return true;
}
