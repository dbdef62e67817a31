/* The work buffer holds the filtered rows, and then the zlib stream or the unfiltered rows. */
#include <libdeflate.h>

#include "codec/png/chunks.h"
#include "codec/png/quick/filters.h"
#include "codec/png/quick/quick.h"

/* Whether the unfiltered rows are the decoded pixels. */
static bool needs_no_conversion(struct png_samples s)
{
    return s.bits == 8 && !s.is_indexed && s.channels == s.decoded_channels;
}

size_t png_quick_decode_work(struct bytes file, const struct source *source,
                             const struct decode *decode)
{
    struct png_storage storage;
    struct png_stream stream;
    (void)decode;
    if (!png_read_storage(file, source, &storage, &stream))
        return 0;
    const size_t rows = needs_no_conversion(storage.samples) ? 0 : storage.filtered_size;
    return storage.filtered_size + MAX(stream.size, rows);
}

static void join_chunks(struct bytes chunks, uint8_t *to)
{
    for (struct chunk chunk; next_chunk(&chunks, &chunk); to += chunk.body.size)
        memcpy(to, chunk.body.data, chunk.body.size);
}

/*
 * True only if the stream gives exactly `size` bytes, and ends there. libdeflate's own function for
 * zlib streams cannot tell the latter before version 1.6.
 */
static bool inflate_exactly(struct bytes stream, uint8_t *to, size_t size)
{
    const uint8_t *blocks = stream.data + ZLIB_HEADER_SIZE;
    const size_t blocks_size = stream.size - ZLIB_HEADER_SIZE - ZLIB_TRAILER_SIZE;

    struct libdeflate_decompressor *decompressor = libdeflate_alloc_decompressor();
    if (!decompressor)
        return false;
    size_t used;
    const enum libdeflate_result result =
        libdeflate_deflate_decompress_ex(decompressor, blocks, blocks_size, to, size, &used, NULL);
    libdeflate_free_decompressor(decompressor);
    return result == LIBDEFLATE_SUCCESS && used == blocks_size &&
           libdeflate_adler32(1, to, size) == read_be32(blocks + blocks_size);
}

PIXEL_FN void convert_as(struct png_samples s, const struct png_colors *restrict colors,
                         const uint8_t *restrict from, uint8_t *restrict to, uint32_t width)
{
    const size_t pixel_bytes = s.is_indexed ? 1 : s.channels * s.bits / 8;
    for (uint32_t x = 0; x < width; x++)
        png_write_pixel(
            s, png_read_pixel(s, colors, from + png_pixel_column(s, x) * pixel_bytes, 1, x), to, x);
}

/* The common cases get loops of their own. */
static void convert_row(struct png_samples s, const struct png_colors *colors, const uint8_t *from,
                        uint8_t *to, uint32_t width)
{
    if (s.is_indexed && s.bits == 8)
        palette_expand(&colors->palette, from, to, s.decoded_channels, width);
    else if (s.is_indexed && s.decoded_channels == 1)
        convert_as((struct png_samples){s.bits, 1, true, 1, false}, colors, from, to, width);
    else if (s.is_indexed && s.decoded_channels == 3)
        convert_as((struct png_samples){s.bits, 1, true, 3, false}, colors, from, to, width);
    else if (s.as_words)
        convert_as((struct png_samples){16, 1, false, 2, true}, colors, from, to, width);
    else if (s.bits == 16 && s.decoded_channels == 1)
        convert_as((struct png_samples){16, 1, false, 1, false}, colors, from, to, width);
    else if (s.bits == 16 && s.decoded_channels == 3)
        convert_as((struct png_samples){16, 3, false, 3, false}, colors, from, to, width);
    else
        convert_as(s, colors, from, to, width);
}

bool png_quick_decode(struct decoding *d, const struct png_colors *colors)
{
    struct png_storage storage;
    struct png_stream stream;
    if (!d->work || !png_read_storage(d->file, d->source, &storage, &stream))
        return false;

    storage.samples = png_samples_as(storage.samples, d->view.layout.format);
    uint8_t *filtered = d->work, *spare = filtered + storage.filtered_size;
    const bool is_direct = needs_no_conversion(storage.samples);
    const struct png_rows rows = {.data = is_direct ? view_row(&d->view, 0, 0) : spare,
                                  .pitch = is_direct ? d->view.layout.planes[0].pitch
                                                     : storage.row_bytes,
                                  .row_bytes = storage.row_bytes,
                                  .height = (int)storage.height,
                                  .pixel_bytes = (int)storage.pixel_bytes};
    join_chunks(stream.chunks, spare);
    if (!inflate_exactly((struct bytes){spare, stream.size}, filtered, storage.filtered_size) ||
        !png_unfilter(&rows, filtered))
        return false;
    for (int y = 0; !is_direct && y < rows.height && !is_cancelled(d->cancelled); y++)
        convert_row(storage.samples, colors, rows.data + y * rows.pitch, view_row(&d->view, 0, y),
                    storage.width);
    d->library = "libdeflate";
    return true;
}
