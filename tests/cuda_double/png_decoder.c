/* What the PNG decoder's kernels do, by zlib and plain loops. tests/kernels checks the real ones.
 */
#include <string.h>
#include <zlib.h>

#include "backend/cuda/png/decode_item.h"
#include "base/bytes.h"
#include "cuda_double/internal.h"

static enum png_fallback inflate_rows(const struct png_decode_item *item)
{
    uint8_t *stream = ITEM_AT(item, uint8_t, stream);
    for (uint32_t i = 0, begin = 0; i < item->chunk_count; begin = item->chunk_ends[i++])
        memcpy(stream + begin, item->file + 8 + 12 * i + begin, item->chunk_ends[i] - begin);

    const uint32_t size = item->storage.filtered_size;
    z_stream z = {.next_in = stream + 2,
                  .avail_in = item->stream_size - 2,
                  .next_out = ITEM_AT(item, uint8_t, entries),
                  .avail_out = size};
    const int status = inflateInit2(&z, -MAX_WBITS) == Z_OK ? inflate(&z, Z_FINISH) : Z_DATA_ERROR;
    inflateEnd(&z);
    if (status == Z_DATA_ERROR)
        return PNG_FALLBACK_BAD_CODE;
    if (status != Z_STREAM_END || z.avail_out || z.avail_in != 4)
        return PNG_FALLBACK_STREAM_SIZE;
    return adler32(1, z.next_out - size, size) == read_be32(z.next_in) ? PNG_FALLBACK_NONE
                                                                       : PNG_FALLBACK_CHECKSUM;
}

/* In place. */
static enum png_fallback unfilter_rows(const struct png_decode_item *item)
{
    const int pitch = (int)item->storage.row_bytes + 1, step = (int)item->storage.pixel_bytes;
    uint8_t *row = ITEM_AT(item, uint8_t, entries);
    for (uint32_t y = 0; y < item->storage.height; y++, row += pitch) {
        if (row[0] > ROW_PAETH)
            return PNG_FALLBACK_BAD_FILTER;
        for (int x = 1; x < pitch; x++)
            row[x] += png_predict(row[0], x > step ? row[x - step] : 0, y ? row[x - pitch] : 0,
                                  y && x > step ? row[x - pitch - step] : 0);
    }
    return PNG_FALLBACK_NONE;
}

static void make_pixels(const struct png_decode_item *item)
{
    const struct png_storage *s = &item->storage;
    for (size_t y = 0; y < s->height; y++) {
        const uint8_t *row = ITEM_AT(item, uint8_t, entries) + y * (s->row_bytes + 1) + 1;
        for (uint32_t x = 0; x < s->width; x++) {
            struct pixel p = {0};
            if (!item->fallback)
                p = png_read_pixel(s->samples, item->colors,
                                   row + (size_t)png_pixel_column(s->samples, x) * s->pixel_bytes,
                                   1, x);
            if (item->srgb)
                convert_to_srgb(p.c, &item->srgb->profile, &item->srgb->curve);
            png_write_pixel(s->samples, p, item->pixels + y * item->pixel_pitch, x);
        }
    }
}

static void run_decode(cudaStream_t stream, void *argument)
{
    struct png_decode_item *original = argument, item = *original;
    const size_t lead = (uintptr_t)item.file % 16;
    item.file =
        (uint8_t *)resolve(stream, item.file - lead, ROUND_UP(lead + item.file_size, 16), true) +
        lead;
    item.colors = on_device(stream, item.colors, sizeof *item.colors);
    item.chunk_ends = on_device(stream, item.chunk_ends, item.chunk_count * sizeof(uint32_t));
    item.srgb = item.srgb ? on_device(stream, item.srgb, sizeof *item.srgb) : NULL;
    item.work = on_device(stream, item.work, item.work_size);
    item.pixels = resolve(stream, item.pixels, item.pixel_pitch * item.storage.height, true);

    if (!(item.fallback = inflate_rows(&item)))
        item.fallback = unfilter_rows(&item);
    make_pixels(&item);
    original->fallback = item.fallback;
}

cudaError_t launch_png_decodes(const struct png_decode_item *host, struct png_decode_item *device,
                               unsigned count, const struct launch_context *context)
{
    (void)host;
    ENTER(enter_device);
    return queue_items(context, (struct queued){run_decode, device, sizeof *device, count});
}

cudaError_t load_png_decode_kernels(void)
{
    return enter_device(__func__);
}
