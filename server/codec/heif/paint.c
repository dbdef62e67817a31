#include "codec/heif/paint.h"

#include <stdlib.h>

#include "base/parallel.h"
#include "codec/cicp.h"
#include "codec/hdr.h"
#include "codec/heif/colors.h"
#include "codec/heif/decoder.h"
#include "codec/heif/matrix.h"

/* The byte that each sample of grey or of alpha becomes. */
struct level_table {
    uint8_t bytes[1 << MAX_SAMPLE_BITS];
};

struct levels coded_range(int bits, bool is_limited)
{
    return is_limited ? levels_between(16 << (bits - 8), 235 << (bits - 8))
                      : levels_between(0, (1 << bits) - 1);
}

static void fill_table(struct level_table *table, int bits, struct levels levels)
{
    for (int i = 0; i < 1 << bits; i++)
        table->bytes[i] = (uint8_t)levels_to_byte(levels, i);
}

static void fill_hdr_table(struct level_table *table, int bits, struct levels levels,
                           struct nclx nclx)
{
    uint16_t wide[1 << MAX_SAMPLE_BITS];
    for (int i = 0; i < 1 << bits; i++)
        wide[i] = hdr_sample(levels, i);
    const struct hdr_converter hdr = hdr_converter_for(nclx.primaries, nclx.transfer);
    hdr_convert(&hdr, PIXEL_GRAY, wide, table->bytes, (size_t)1 << bits);
}

/* Writes the tile's luma to one channel of its area. */
static void paint_channel(const struct view *view, int channel, const struct tile *tile,
                          const struct planes *planes, const struct level_table *table)
{
    const size_t step = format_channels(view->layout.format), width = tile->area.width;
    const unsigned largest = (1u << planes->bits) - 1;
    for (int y = 0; y < tile->area.height; y++) {
        uint8_t *to = view_row(view, 0, tile->area.y + y) + tile->area.x * step + channel;
        const void *row = planes_at(planes, 0, tile->corner.x, tile->corner.y + y);
        if (planes->bits == 8) {
            const uint8_t *from = row;
            for (size_t x = 0; x < width; x++)
                to[x * step] = table->bytes[from[x]];
        } else {
            const uint16_t *from = row;
            for (size_t x = 0; x < width; x++)
                to[x * step] = table->bytes[MIN(from[x], largest)];
        }
    }
}

/* A grid's tile may have another depth than the first, which the picture's levels are in. */
static void paint_words(const struct tile *tile, const struct planes *planes,
                        const struct decoding *decoding)
{
    for (int y = 0; y < tile->area.height; y++) {
        uint16_t *to = (uint16_t *)view_row(&decoding->view, 0, tile->area.y + y) + tile->area.x;
        const void *row = planes_at(planes, 0, tile->corner.x, tile->corner.y + y);
        for (int x = 0; x < tile->area.width; x++) {
            const unsigned level =
                planes->bits == 8 ? ((const uint8_t *)row)[x] : ((const uint16_t *)row)[x];
            to[x] = (uint16_t)(level << decoding->source->bit_depth >> planes->bits);
        }
    }
}

static void paint_gray(const struct picture *picture, const struct tile *tile,
                       const struct planes *planes, const struct decoding *decoding)
{
    const struct levels levels =
        decode_levels(decoding->decode, coded_range(planes->bits, !picture->nclx.full_range));
    struct level_table table;
    if (cicp_is_hdr(picture->nclx.transfer))
        fill_hdr_table(&table, planes->bits, levels, picture->nclx);
    else
        fill_table(&table, planes->bits, levels);
    paint_channel(&decoding->view, 0, tile, planes, &table);
    if (picture->has_alpha) {
        memset(&table, UINT8_MAX, sizeof table);
        paint_channel(&decoding->view, 1, tile, planes, &table);
    }
}

static void paint_alpha(const struct tile *tile, const struct decoded_image *image,
                        const struct view *view)
{
    const int bits = image->planes.bits;
    struct level_table table;
    fill_table(&table, bits, coded_range(bits, image->is_limited_alpha));
    paint_channel(view, format_channels(view->layout.format) - 1, tile, &image->planes, &table);
}

/* An item's data. If it has several extents, they are joined in *copy, which the caller frees. */
static bool join_extents(const struct item *item, struct bytes *data, uint8_t **copy,
                         struct error *err)
{
    *data = item_extent(item, 0, NULL);
    const size_t size = item_data_size(item, NULL);
    if (size == data->size)
        return true;
    uint8_t *end = *copy = malloc(size);
    if (!end)
        return FAIL(err, STATUS_INTERNAL, "out of memory");
    for (unsigned i = 0; i < item->location.count; i++) {
        const struct bytes extent = item_extent(item, i, NULL);
        end = mempcpy(end, extent.data, extent.size);
    }
    *data = (struct bytes){*copy, size};
    return true;
}

/*
 * Both codings end their data with a one bit, so zeros there are what a broken download has left.
 * The decoders would take them for pixels. Up to three are allowed, as padding.
 */
static bool check_end(const struct image_job *job, struct error *err)
{
    const struct bytes data = job->data;
    if (data.size >= 4 && BYTES_HAVE(data, data.size - 4, "\0\0\0\0"))
        return FAIL_DAMAGED(err, job->title, "its pixel data ends in zeros");
    return true;
}

static bool check_planes(const struct image_job *job, const struct planes *planes,
                         bool needs_chroma, struct error *err)
{
    const struct item *item = job->item;
    if (planes->width < (int)item->width || planes->height < (int)item->height)
        return FAIL_DAMAGED(err, job->title, "an image of %ux%u holds data for %dx%d", item->width,
                            item->height, planes->width, planes->height);
    if (needs_chroma && !planes->data[1])
        return FAIL_DAMAGED(err, job->title, "an image in colour holds grey data");
    return true;
}

/*
 * Nothing keeps an HEVC image's slices from overlapping, so each may cost as much as the image.
 * This many cost at most a gigapixel, or 16 times the picture. The standard's own limit is 600.
 */
static unsigned max_slices(const struct picture *picture)
{
    const uint64_t within_a_gigapixel = GIB / picture->coded_pixels;
    return (unsigned)CLAMP(within_a_gigapixel, 16, 600);
}

/* A run of the picture's tiles, of which it paints those that give alpha, or the others. */
struct painting {
    struct color_painter *colors;
    const struct decoding *decoding;
    const struct tile *first;
    bool is_alpha;
};

static bool paint_tile(void *context, size_t index, struct error *err)
{
    const struct painting *painting = context;
    const struct decoding *decoding = painting->decoding;
    struct color_painter *colors = painting->colors;
    const struct picture *picture = colors->picture;
    const struct tile *tile = &painting->first[index];
    if (tile->is_alpha != painting->is_alpha || is_cancelled(decoding->cancelled))
        return true;

    const bool is_color = !tile->is_alpha && !picture->is_gray;
    const struct decoder *decoder = decoder_for(tile->image);
    struct image_job job = {
        .item = tile->image,
        .title = picture->container.title,
        .max_slices = max_slices(picture),
        .is_ycbcr = is_color && picture->nclx.matrix != MATRIX_IDENTITY,
        .cancelled = decoding->cancelled,
        .shown_end = {tile->corner.x + tile->area.width, tile->corner.y + tile->area.height},
    };
    struct decoded_image image = {0};
    uint8_t *copy = NULL;
    bool ok = join_extents(tile->image, &job.data, &copy, err) && check_end(&job, err) &&
              decoder->decode(&job, &image, err) &&
              check_planes(&job, &image.planes, is_color, err);

    if (ok && is_color)
        ok = color_painter_add(colors, tile, &image.planes, err);
    else if (ok && tile->is_alpha)
        paint_alpha(tile, &image, &decoding->view);
    else if (ok && decoding->view.layout.format == PIXEL_GRAY16)
        paint_words(tile, &image.planes, decoding);
    else if (ok)
        paint_gray(picture, tile, &image.planes, decoding);
    if (image.owner)
        decoder->release(image.owner);
    free(copy);
    return ok;
}

/* The tiles' rows go in turns, as many at a time as the painter's band holds. */
static bool paint_colors(struct color_painter *colors, const struct decoding *decoding,
                         struct error *err)
{
    const struct picture *picture = colors->picture;
    const struct tile *next = picture->tiles, *const end = next + picture->count;
    for (int bottom = 0; bottom < picture->height;) {
        struct painting painting = {colors, decoding, next, .is_alpha = false};
        for (unsigned rows = 0; next < end && rows < colors->threads; next++) {
            if (!next->is_alpha && next->area.x + next->area.width == picture->width) {
                bottom = next->area.y + next->area.height;
                rows++;
            }
        }
        if (!parallel_for(next - painting.first, colors->threads, paint_tile, &painting, err))
            return false;
        if (!is_cancelled(decoding->cancelled))
            color_painter_finish_rows(colors, bottom);
    }
    return true;
}

static void unpremultiply(const struct view *view)
{
    const int colors = format_channels(view->layout.format) - 1;
    for (int y = 0; y < view->layout.height; y++) {
        uint8_t *pixel = view_row(view, 0, y);
        for (int x = 0; x < view->layout.width; x++, pixel += colors + 1) {
            const int alpha = pixel[colors];
            for (int c = 0; c < colors && alpha < 255; c++)
                pixel[c] = alpha ? (uint8_t)MIN((pixel[c] * 255 + alpha / 2) / alpha, 255) : 0;
        }
    }
}

size_t paint_memory(const struct picture *picture)
{
    size_t largest = 0;
    for (size_t i = 0; i < picture->count; i++) {
        const struct item *image = picture->tiles[i].image;
        const size_t size = decoder_for(image)->memory(image) + item_data_size(image, NULL);
        largest = MAX(largest, size);
    }
    return largest + (picture->is_gray ? 0 : color_painter_memory(picture));
}

/* Colours come first and are opaque, since only some of a grid's tiles may have alpha. */
bool paint_picture(const struct picture *picture, struct decoding *decoding, struct error *err)
{
    const struct view *view = &decoding->view;
    struct color_painter colors = {picture, view, MAX(decoding->threads, 1),
                                   .lock = PTHREAD_MUTEX_INITIALIZER};
    struct painting alpha = {&colors, decoding, picture->tiles, .is_alpha = true};
    const bool ok = paint_colors(&colors, decoding, err) &&
                    (!picture->has_alpha ||
                     parallel_for(picture->count, colors.threads, paint_tile, &alpha, err));
    color_painter_free(&colors);
    if (!ok || is_cancelled(decoding->cancelled))
        return ok;

    if (picture->has_alpha && picture->is_premultiplied)
        unpremultiply(view);
    decoding->host_copied +=
        (uint64_t)picture->width * picture->height * format_channels(view->layout.format);
    return true;
}
