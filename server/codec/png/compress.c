/* The picture passes through a small window one piece at a time, so it stays in the cache. */
#include "codec/png/compress.h"

#include "codec/png/chunks.h"
#include "codec/png/filter_rows.h"
#include "codec/png/find_units.h"
#include "codec/png/method/adler.h"
#include "codec/png/write_block.h"

enum { WINDOW_SIZE = 4 * PNG_MAX_DISTANCE };

struct work {
    struct unit_finder finder;
    uint16_t units[PNG_BLOCK_UNITS + PNG_PIECE_BYTES], entries[PNG_BLOCK_UNITS + 1];
    uint8_t window[PNG_MARGIN + WINDOW_SIZE + MAX_FILTERED_SPAN + PNG_MARGIN];
};

size_t png_compress_work_size(void)
{
    return sizeof(struct work);
}

static struct png_adler add_piece(struct png_adler sums, const struct png_piece *piece, size_t left)
{
    for (uint32_t at = 0; at < piece->size; at += PNG_MAX_ADLER_PART) {
        const uint32_t count = MIN(piece->size - at, PNG_MAX_ADLER_PART);
        sums = png_adler_add(sums, png_adler_part(piece->bytes + at, count, left - at - count));
    }
    return sums;
}

/* Writes the first block of the `count` units, with the distance that may follow it. */
static uint8_t *write_block(struct work *work, size_t count, struct unit_block block, uint8_t *to)
{
    const uint16_t *units = work->units;
    const size_t begin = png_is_distance(units[0]);
    const size_t end =
        block.is_last ? count : (size_t)PNG_BLOCK_UNITS + png_is_distance(units[PNG_BLOCK_UNITS]);
    block.work = work->entries;
    block.units = units + begin;
    block.count = end - begin;
    return png_write_block(&block, to);
}

size_t png_compress(const struct png_picture *picture, void *work_area, uint8_t *to,
                    const atomic_bool *cancelled)
{
    struct work *work = work_area;
    work->finder.hashed_end = 0;

    const size_t size = png_filtered_size(picture);
    struct row_filterer filterer = {.picture = picture};
    struct png_adler sums = {0};
    uint8_t *const window = work->window + PNG_MARGIN, *out = to;
    size_t next = 0, filled = 0, unit_count = 0; /* the first two are places in the window */
    for (size_t start = 0; start < size; start += PNG_PIECE_BYTES, next += PNG_PIECE_BYTES) {
        if (is_cancelled(cancelled))
            return 0;
        if (next == WINDOW_SIZE) {
            filled -= next - PNG_MAX_DISTANCE;
            memmove(work->window, work->window + next - PNG_MAX_DISTANCE, PNG_MARGIN + filled);
            next = PNG_MAX_DISTANCE;
        }
        const struct png_piece piece = png_piece_at(picture, start, window + next);
        while (filled < next + piece.size)
            filled += png_filter_span(&filterer, window + filled);
        sums = add_piece(sums, &piece, size - start);

        unit_count =
            png_find_units(&work->finder, picture, start, piece.bytes, work->units + unit_count) -
            work->units;
        if (unit_count > PNG_BLOCK_UNITS) {
            out = write_block(work, unit_count, (struct unit_block){.is_first = out == to}, out);
            unit_count -= PNG_BLOCK_UNITS;
            memmove(work->units, work->units + PNG_BLOCK_UNITS, unit_count * sizeof *work->units);
        }
    }

    const struct unit_block last = {
        .is_first = out == to, .is_last = true, .adler = png_adler_checksum(sums, size)};
    out = write_block(work, unit_count, last, out);
    memcpy(out, PNG_END_CHUNK, CHUNK_OVERHEAD);
    return out + CHUNK_OVERHEAD - to;
}
