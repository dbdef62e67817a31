#include "kernels/png_pictures.h"

#include <png.h>
#include <stdlib.h>
#include <string.h>

#include "codec/png/encode.h"

struct layout random_png_layout(unsigned *seed, int width, int height)
{
    static const enum pixel_format formats[] = {PIXEL_GRAY, PIXEL_GRAY16, PIXEL_GRAY_ALPHA,
                                                PIXEL_RGB, PIXEL_RGBA};
    struct layout layout = {
        .format = formats[rand_r(seed) % COUNT_OF(formats)], .width = width, .height = height};
    struct plane *plane = &layout.planes[0];
    plane->row_bytes = width * (layout.format == PIXEL_GRAY16 ? 2 : format_channels(layout.format));
    plane->pitch = plane->row_bytes + rand_r(seed) % 3;
    layout.size = (size_t)(height - 1) * plane->pitch + plane->row_bytes;
    return layout;
}

/* From 1 to 2^bits, with small numbers about as likely as large ones. */
static size_t any_magnitude(unsigned *seed, int bits)
{
    const int range = 1 << rand_r(seed) % (bits + 1);
    return 1 + rand_r(seed) % range;
}

enum style { GRAIN, RARE_STEPS, FLAT, DRAWING, COPIES, PATTERN, STYLES };

/* Paints from `at` up to `end`. `step` is the size of a pixel. */
static void paint_stripe(unsigned *seed, uint8_t *bytes, size_t at, size_t end, size_t step,
                         size_t pitch)
{
    const enum style style = rand_r(seed) % STYLES;
    const size_t levels = any_magnitude(seed, 8), noise_per_copy = any_magnitude(seed, 6);
    size_t distance = rand_r(seed) % 2 ? pitch * any_magnitude(seed, 3) : any_magnitude(seed, 16);
    size_t left = 0; /* of the copy, or of the run */
    for (unsigned color = 0; at<end; at++, left -= left> 0) {
        const uint8_t before = at >= step ? bytes[at - step] : 0;
        if (style == DRAWING && !left) {
            color = (unsigned)(rand_r(seed) % levels) * 0x9e3779b1U;
            left = step * any_magnitude(seed, 4);
        } else if (style == COPIES && !left && rand_r(seed) % noise_per_copy == 0) {
            distance = any_magnitude(seed, 16);
            left = any_magnitude(seed, 9);
        }

        if (style == FLAT)
            bytes[at] = before;
        else if (style == RARE_STEPS) /* each half as common as the last, for very long codes */
            bytes[at] = before + __builtin_ctz(rand_r(seed) | 1 << 20);
        else if (style == DRAWING) // NOLINTNEXTLINE(*DivideZero): a pixel has at least a byte
            bytes[at] = color >> at % pitch % step * 8;
        else if ((style == PATTERN || left) && distance <= at)
            bytes[at] = bytes[at - distance];
        else
            bytes[at] = at % pitch / 9 + at / pitch / 2 + rand_r(seed) % levels;
    }
}

void paint_png_picture(unsigned *seed, const struct layout *layout, uint8_t *pixels)
{
    const struct png_picture picture = png_picture_of(layout, pixels);
    const size_t longest = 1 + layout->size / any_magnitude(seed, 3) * 4;
    for (size_t at = 0, end; at < layout->size; at = end) {
        end = at + 1 + rand_r(seed) % longest;
        end = MIN(end, layout->size);
        paint_stripe(seed, pixels, at, end, picture.pixel_bytes, picture.pitch);
    }
}

static uint8_t *dirty(size_t size)
{
    static uint8_t dirt;
    uint8_t *memory = malloc(size);
    if (!memory)
        abort();
    return memset(memory, dirt += 85, size);
}

struct bytes encode_png_on_cpu(const struct layout *layout, const uint8_t *pixels)
{
    const struct encode_needs needs = png_encode_needs(layout, (struct encode_options){0}, 0);
    struct encoding e = {.view = {(uint8_t *)pixels, layout->size, *layout},
                         .out = dirty(needs.output),
                         .capacity = needs.output,
                         .work = layout->height % 2 ? dirty(needs.work) : NULL};
    struct error err;
    if (!png_encode(&e, &err))
        abort();
    free(e.work);
    return (struct bytes){e.out, e.size};
}

static void on_warning(png_structp png, png_const_charp text)
{
    png_error(png, text);
}

static void on_read(png_structp png, png_bytep to, png_size_t size)
{
    struct bytes *rest = png_get_io_ptr(png);
    if (size > rest->size)
        png_error(png, "the file ends early");
    memcpy(to, rest->data, size);
    *rest = (struct bytes){rest->data + size, rest->size - size};
}

static bool reads_as(png_structp png, png_infop info, const struct layout *layout,
                     const uint8_t *pixels)
{
    const struct plane *plane = &layout->planes[0];
    if (setjmp(png_jmpbuf(png)))
        return false;
    png_read_png(png, info, PNG_TRANSFORM_SWAP_ENDIAN, NULL);
    if (png_get_image_width(png, info) != (png_uint_32)layout->width ||
        png_get_image_height(png, info) != (png_uint_32)layout->height ||
        png_get_channels(png, info) != format_channels(layout->format) ||
        png_get_rowbytes(png, info) != (size_t)plane->row_bytes)
        return false;
    for (size_t y = 0; y < (size_t)layout->height; y++)
        if (memcmp(png_get_rows(png, info)[y], pixels + y * plane->pitch, plane->row_bytes) != 0)
            return false;
    return true;
}

bool png_has_pixels(struct bytes file, const struct layout *layout, const uint8_t *pixels)
{
    png_structp png = png_create_read_struct(PNG_LIBPNG_VER_STRING, NULL, NULL, on_warning);
    png_infop info = png_create_info_struct(png);
    png_set_read_fn(png, &file, on_read);
    const bool ok = reads_as(png, info, layout, pixels) && !file.size;
    png_destroy_read_struct(&png, &info, NULL);
    return ok;
}
