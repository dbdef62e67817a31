#include "codec/tiff/pixels.h"

#include <stdlib.h>
#include <string.h>

#include "base/heap.h"
#include "codec/profile.h"
#include "codec/samples.h"

enum { ZSTD_COMPRESSION = 50000 }; /* libtiff names it from 4.0.10 */
enum { PIXELS_AT_ONCE = 256 };     /* few enough to convert in buffers on the stack */

struct reader {
    struct tiff_file *file;
    const struct tiff_page *page;
    const struct view *view;
    const struct decode *decode;
    int channels;
    const atomic_bool *cancelled;
    struct rgb_converter converter;
    uint8_t *buffer; /* a block for each plane in use */
    struct error *err;
};

static int planes_in_use(const struct tiff_page *page)
{
    return page->is_planar ? page->color_samples + page->has_alpha : 1;
}

static size_t block_size(const struct tiff_page *page)
{
    return page->block_pitch * page->block_height;
}

size_t tiff_buffer_size(const struct tiff_page *page)
{
    if (page->colors == TIFF_OTHER)
        return (size_t)page->width * MIN(page->block_height, page->height) * sizeof(uint32_t);
    return page->decodes_in_place ? 0 : block_size(page) * planes_in_use(page);
}

static bool read_block(const struct reader *r, uint32_t x, uint32_t y, int plane, uint8_t *to)
{
    const struct tiff_page *page = r->page;
    TIFF *tiff = r->file->tiff;
    const uint32_t rows =
        page->blocks == TIFF_TILES ? page->block_height : MIN(page->block_height, page->height - y);
    const tmsize_t size = (tmsize_t)(page->block_pitch * rows);

    /* Some decoders stop early without an error. That must not expose another request's pixels. */
    memset(to, 0, size);
    bool ok;
    if (page->blocks == TIFF_TILES)
        ok = TIFFReadEncodedTile(tiff, TIFFComputeTile(tiff, x, y, 0, plane), to, size) == size;
    else if (page->blocks == TIFF_STRIPS)
        ok = TIFFReadEncodedStrip(tiff, TIFFComputeStrip(tiff, y, plane), to, size) == size;
    else
        ok = TIFFReadScanline(tiff, to, y, plane) == 1;
    return tiff_file_check(r->file, ok, r->err);
}

/* Describes one channel of a row, from column `x` on. `row` is in the buffer's first block. */
static struct samples channel_samples(const struct reader *r, const uint8_t *row, size_t x,
                                      int sample)
{
    const struct tiff_page *page = r->page;
    const bool is_index = page->colors == TIFF_PALETTE && sample == 0;
    const bool is_signed = page->colors == TIFF_LAB && (sample == 1 || sample == 2);
    const int largest = (1 << page->bits) - 1;
    /* Lab's 16-bit a and b are 256 times their 8-bit values, where other samples are 257 times. */
    const int max_value = is_index ? 255 : is_signed ? largest - (largest >> 8) : largest;
    const struct levels whole = levels_between(0, max_value);
    return (struct samples){
        .row = page->is_planar ? row + sample * block_size(page) : row,
        .bits = page->bits,
        .levels = sample < page->color_samples ? decode_levels(r->decode, whole) : whole,
        .host_order = true,
        .is_signed = is_signed,
        .first = page->is_planar ? x : x * page->samples + sample,
        .step = page->is_planar ? 1 : page->samples,
    };
}

/*
 * Divides before scaling to 8 bits, so that nearly transparent pixels keep their colour. A straight
 * level is stored * opaque / alpha. To round only once, all the levels here are multiplied by
 * alpha.
 */
static void unpremultiply(const struct samples *colors, const struct samples *alphas, uint8_t *to,
                          size_t to_step, size_t count)
{
    const int64_t opaque = alphas->levels.span;
    for (size_t i = 0; i < count; i++) {
        const int64_t alpha = samples_get(alphas, i), span = colors->levels.span * alpha;
        const int64_t above = samples_get(colors, i) * opaque - colors->levels.low * alpha;
        to[i * to_step] = alpha ? (uint8_t)((CLAMP(above, 0, span) * 255 + span / 2) / span) : 0;
    }
}

static void convert_colors(const struct reader *r, const uint8_t *row, size_t x, uint8_t *to,
                           size_t count)
{
    const struct tiff_page *page = r->page;
    const bool converted = page->colors == TIFF_CMYK || page->colors == TIFF_LAB;
    const bool indirect = converted || page->colors == TIFF_PALETTE;
    uint8_t stored[PIXELS_AT_ONCE * 4], rgb[PIXELS_AT_ONCE * 3];
    uint8_t *first = indirect ? stored : to;
    const size_t step = indirect ? page->color_samples : r->channels;

    for (int s = 0; s < page->color_samples; s++) {
        const struct samples from = channel_samples(r, row, x, s);
        if (page->is_premultiplied) {
            const struct samples alphas = channel_samples(r, row, x, page->color_samples);
            unpremultiply(&from, &alphas, first + s, step, count);
        } else {
            samples_read(&from, first + s, step, count);
        }
    }

    if (page->colors == TIFF_PALETTE) {
        palette_expand(&page->palette, stored, to, r->channels, count);
    } else if (converted) {
        rgb_convert(&r->converter, stored, rgb, count);
        for (size_t i = 0; i < count; i++)
            memcpy(to + i * r->channels, rgb + i * 3, 3);
    } else if (page->colors == TIFF_INVERTED_GRAY && !r->decode->as_stored) {
        for (size_t i = 0; i < count; i++)
            to[i * r->channels] ^= 255;
    }
}

static void convert_row(const struct reader *r, const uint8_t *row, uint8_t *to, size_t count)
{
    const struct tiff_page *page = r->page;
    if (r->decode->as_indices || r->view->layout.format == PIXEL_GRAY16) {
        const struct samples first = channel_samples(r, row, 0, 0);
        const struct samples alphas = channel_samples(r, row, 0, page->has_alpha);
        if (r->decode->as_indices)
            samples_read(&first, to, 1, count);
        else
            samples_read_words(&first, page->has_alpha ? &alphas : NULL, r->decode, to, count);
        return;
    }
    if (page->is_in_order && r->channels == page->samples && !r->decode->window.span) {
        /* The row is one run of samples. */
        struct samples all = channel_samples(r, row, 0, 0);
        all.step = 1;
        samples_read(&all, to, 1, count * r->channels);
        return;
    }
    for (size_t x = 0; x < count; x += PIXELS_AT_ONCE)
        convert_colors(r, row, x, to + x * r->channels, MIN(PIXELS_AT_ONCE, count - x));
    if (format_has_alpha(r->view->layout.format)) {
        const struct samples alphas = channel_samples(r, row, 0, page->color_samples);
        samples_read(&alphas, to + r->channels - 1, r->channels, count);
    }
}

static bool convert_block(const struct reader *r, uint32_t x, uint32_t y)
{
    const struct tiff_page *page = r->page;
    for (int plane = 0; plane < planes_in_use(page); plane++)
        if (!read_block(r, x, y, plane, r->buffer + plane * block_size(page)))
            return false;
    for (size_t i = 0; i < MIN(page->block_height, page->height - y) && !is_cancelled(r->cancelled);
         i++)
        convert_row(r, r->buffer + i * page->block_pitch,
                    view_row(r->view, 0, y + i) + x * format_cell(r->view->layout.format, 0).bytes,
                    MIN(page->block_width, page->width - x));
    return true;
}

static bool read_blocks(const struct reader *r)
{
    const struct tiff_page *page = r->page;
    for (size_t y = 0; y < page->height && !is_cancelled(r->cancelled); y += page->block_height)
        for (size_t x = 0; x < page->width; x += page->block_width)
            if (!(page->decodes_in_place ? read_block(r, x, y, 0, view_row(r->view, 0, y))
                                         : convert_block(r, x, y)))
                return false;
    return true;
}

static void unpack_rgba(const uint32_t *words, uint8_t *to, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        *to++ = TIFFGetR(words[i]);
        *to++ = TIFFGetG(words[i]);
        *to++ = TIFFGetB(words[i]);
    }
}

/* For the rare colour spaces (TIFF_OTHER), which libtiff's RGBA interface converts. */
static bool read_through_rgba(const struct reader *r)
{
    const struct tiff_page *page = r->page;
    uint32_t *words = (uint32_t *)r->buffer;
    TIFFRGBAImage image;
    char why[1024]; /* libtiff requires this size */
    if (!TIFFRGBAImageBegin(&image, r->file->tiff, true, why))
        return FAIL(r->err, STATUS_UNSUPPORTED_FORMAT, "this kind of TIFF is not supported: %s",
                    why);
    /* Keep libtiff from flipping the image, since the plan applies the orientation. */
    image.orientation = image.req_orientation = ORIENTATION_TOPLEFT;

    bool ok = true;
    for (size_t y = 0; ok && y < page->height && !is_cancelled(r->cancelled);
         y += page->block_height) {
        const uint32_t rows = MIN(page->block_height, page->height - y);
        image.row_offset = (int)y;
        ok = tiff_file_check(r->file, TIFFRGBAImageGet(&image, words, page->width, rows), r->err);
        for (size_t i = 0; ok && i < rows; i++)
            unpack_rgba(words + i * page->width, view_row(r->view, 0, y + i), page->width);
    }
    TIFFRGBAImageEnd(&image);
    return ok;
}

/*
 * Blocks may share compressed data. But if thousands of them point to the same large range, a small
 * file takes very long to decode. This finds sizes that total far more than the file and image.
 */
static bool blocks_overlap(const struct tiff_file *file, const struct tiff_page *page)
{
    TIFF *tiff = file->tiff;
    const uint32_t count = TIFFIsTiled(tiff) ? TIFFNumberOfTiles(tiff) : TIFFNumberOfStrips(tiff);
    const uint64_t decoded = (uint64_t)page->width * page->height * page->samples * page->bits / 8;
    uint64_t *sizes = NULL, total = 0;
    if (page->compression == COMPRESSION_NONE ||
        !TIFFGetField(tiff, TIFFTAG_STRIPBYTECOUNTS, &sizes) || !sizes)
        return false;
    for (uint32_t i = 0; i < count; i++)
        total += MIN(sizes[i], file->bytes.size);
    return total > 2 * (file->bytes.size + decoded) + 16 * MIB;
}

static bool open_converter(struct reader *r, const struct source *source)
{
    if (r->page->colors == TIFF_CMYK)
        return rgb_converter_open_cmyk(&r->converter, source, r->decode->to_srgb, false, r->err);
    return r->page->colors != TIFF_LAB || rgb_converter_open_lab(&r->converter, r->err);
}

bool tiff_read_pixels(struct tiff_file *file, const struct tiff_page *page,
                      struct decoding *decoding, struct error *err)
{
    const struct layout *layout = &decoding->view.layout;
    struct reader r = {.file = file,
                       .page = page,
                       .view = &decoding->view,
                       .decode = decoding->decode,
                       .channels = format_channels(layout->format),
                       .cancelled = decoding->cancelled,
                       .err = err};
    if (page->decodes_in_place && layout->planes[0].pitch != page->block_pitch)
        return FAIL(err, STATUS_INTERNAL, "a TIFF needs a view with tight rows");
    if (blocks_overlap(file, page))
        return FAIL(err, STATUS_BAD_IMAGE, "the TIFF is damaged: its strips or tiles overlap");
    /* These two allocate the window that the writer chose, but touch only as much as they decode.
     */
    if (page->compression == COMPRESSION_LZMA || page->compression == ZSTD_COMPRESSION)
        heap_guard_allow(128 * MIB);
    if (!page->decodes_in_place && !(r.buffer = calloc(1, tiff_buffer_size(page))))
        return FAIL(err, STATUS_INTERNAL, "out of memory");

    const bool ok = open_converter(&r, decoding->source) &&
                    (page->colors == TIFF_OTHER ? read_through_rgba(&r) : read_blocks(&r));
    if (!page->decodes_in_place || page->compression == COMPRESSION_NONE)
        decoding->host_copied += (uint64_t)layout->planes[0].row_bytes * layout->height;
    rgb_converter_close(&r.converter);
    free(r.buffer);
    return ok;
}
