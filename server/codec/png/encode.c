#include "codec/png/encode.h"

#include <math.h>
#include <png.h>
#include <stdlib.h>
#include <string.h>

#include "base/heap.h"
#include "codec/png/compress.h"

static void on_error(png_structp png, png_const_charp text)
{
    error_set(png_get_error_ptr(png), STATUS_INTERNAL, "libpng failed: %s", text);
    png_longjmp(png, 1);
}

static void ignore_warning(png_structp png, png_const_charp text)
{
    (void)png;
    (void)text;
}

struct png_picture png_picture_of(const struct layout *layout, const uint8_t *data)
{
    const struct plane *plane = &layout->planes[0];
    return (struct png_picture){.pixels = data ? data + plane->offset : NULL,
                                .pitch = plane->pitch,
                                .row_bytes = plane->row_bytes,
                                .height = layout->height,
                                .pixel_bytes = plane->row_bytes / layout->width,
                                .swap = layout->format == PIXEL_GRAY16};
}

struct encode_needs png_encode_needs(const struct layout *layout, struct encode_options options,
                                     size_t profile_size)
{
    (void)options;
    const struct png_picture picture = png_picture_of(layout, NULL);
    const size_t header = KIB + profile_size + profile_size / 64;
    return (struct encode_needs){
        .output = header + png_max_compressed_size(&picture),
        .memory = 320 * KIB + 2 * profile_size, /* for zlib to compress it, or else for `work` */
        .work = png_compress_work_size(),
    };
}

static void on_write(png_structp png, png_bytep from, png_size_t size)
{
    struct encoding *e = png_get_io_ptr(png);
    if (size > e->capacity - e->size)
        png_error(png, "the output buffer is full");
    memcpy(e->out + e->size, from, size);
    e->size += size;
}

static void on_flush(png_structp png)
{
    (void)png;
}

static void set_density(png_structp png, png_infop info, struct density density)
{
    const double factor = density.unit ? METRE / density.unit : 1;
    png_set_pHYs(png, info, lround(density.x * factor), lround(density.y * factor),
                 density.unit ? PNG_RESOLUTION_METER : PNG_RESOLUTION_UNKNOWN);
}

static bool write_header(png_structp png, png_infop info, struct encoding *e)
{
    const struct layout *layout = &e->view.layout;
    if (setjmp(png_jmpbuf(png)))
        return false;
    png_set_write_fn(png, e, on_write, on_flush);
    png_set_benign_errors(png, 1); /* so that a profile that libpng rejects is just left out */
#ifdef PNG_SKIP_sRGB_CHECK_PROFILE
    png_set_option(png, PNG_SKIP_sRGB_CHECK_PROFILE, PNG_OPTION_ON);
#endif
    png_set_IHDR(png, info, layout->width, layout->height, layout->format == PIXEL_GRAY16 ? 16 : 8,
                 (format_is_gray(layout->format) ? 0 : PNG_COLOR_MASK_COLOR) |
                     (format_has_alpha(layout->format) ? PNG_COLOR_MASK_ALPHA : 0),
                 PNG_INTERLACE_NONE, PNG_COMPRESSION_TYPE_DEFAULT, PNG_FILTER_TYPE_DEFAULT);
    if (e->profile.size)
        png_set_iCCP(png, info, "ICC profile", 0, e->profile.data, e->profile.size);
    if (e->options.density.x)
        set_density(png, info, e->options.density);
    png_write_info(png, info);
    return true;
}

bool png_encode_header(struct encoding *encoding, struct error *err)
{
    png_structp png = png_create_write_struct(PNG_LIBPNG_VER_STRING, err, on_error, ignore_warning);
    png_infop info = png ? png_create_info_struct(png) : NULL;
    encoding->size = 0;
    heap_guard_begin(SIZE_MAX); /* libpng leaves out a profile for which it has no memory */
    const bool ok =
        info ? write_header(png, info, encoding) : FAIL(err, STATUS_INTERNAL, "out of memory");
    png_destroy_write_struct(&png, &info);
    return heap_guard_end() == HEAP_SUFFICED ? ok : FAIL(err, STATUS_INTERNAL, "out of memory");
}

bool png_encode(struct encoding *e, struct error *err)
{
    if (!png_encode_header(e, err))
        return false;
    void *work = e->work ? e->work : malloc(png_compress_work_size());
    if (!work)
        return FAIL(err, STATUS_INTERNAL, "out of memory");

    const struct png_picture picture = png_picture_of(&e->view.layout, e->view.data);
    e->size += png_compress(&picture, work, e->out + e->size, e->cancelled);
    e->library = "pinpix";
    if (!e->work)
        free(work);
    return true;
}
