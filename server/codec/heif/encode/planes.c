#include "codec/heif/encode/planes.h"

static uint8_t *image_row(const aom_image_t *image, int plane, size_t y)
{
    return image->planes[plane] + y * image->stride[plane];
}

static void copy_channel(aom_image_t *image, int plane, const struct view *view, int channel,
                         int channels)
{
    const struct plane *from = &view->layout.planes[plane];
    const size_t width = plane ? from->row_bytes : (size_t)view->layout.width;
    for (size_t y = 0; y < from->rows; y++) {
        const uint8_t *samples = view_row(view, plane, y) + channel;
        uint8_t *to = image_row(image, plane, y);
        for (size_t x = 0; x < width; x++)
            to[x] = samples[x * channels];
    }
}

static void write_luma(aom_image_t *image, const struct view *view, int channels)
{
    const int width = view->layout.width;
    for (int y = 0; y < view->layout.height; y++) {
        const uint8_t *px = view_row(view, 0, y);
        uint8_t *luma = image_row(image, 0, y);
        for (int x = 0; x < width; x++, px += channels)
            luma[x] = (uint8_t)((19595 * px[0] + 38470 * px[1] + 7471 * px[2] + 32768) >> 16);
    }
}

/* Each sample is that of the sum of four pixels: a 2x2 block, or in 4:4:4 one pixel four times. */
static void write_chroma(aom_image_t *image, const struct view *view, int channels)
{
    enum { BITS = 18, MIDDLE = (128 << BITS) + (1 << (BITS - 1)) - 1 };
    const int width = view->layout.width, height = view->layout.height;
    const int shift = (int)image->x_chroma_shift;
    for (int y = 0; y < height; y += 1 + shift) {
        const uint8_t *top = view_row(view, 0, y);
        const uint8_t *bottom = view_row(view, 0, MIN(y + shift, height - 1));
        uint8_t *cb = image_row(image, 1, y >> shift), *cr = image_row(image, 2, y >> shift);
        for (int x = 0; x < width; x += 1 + shift) {
            const int left = x * channels, right = MIN(x + shift, width - 1) * channels;
            int sum[3];
            for (int c = 0; c < 3; c++)
                sum[c] = top[left + c] + top[right + c] + bottom[left + c] + bottom[right + c];
            *cb++ = (uint8_t)((MIDDLE - 11059 * sum[0] - 21709 * sum[1] + 32768 * sum[2]) >> BITS);
            *cr++ = (uint8_t)((MIDDLE + 32768 * sum[0] - 27439 * sum[1] - 5329 * sum[2]) >> BITS);
        }
    }
}

void planes_from_colors(aom_image_t *image, const struct view *view)
{
    const enum pixel_format format = view->layout.format;
    if (format == PIXEL_YCBCR) {
        for (int plane = 0; plane < 3; plane++)
            copy_channel(image, plane, view, 0, 1);
    } else if (format_is_gray(format)) {
        copy_channel(image, 0, view, 0, format_channels(format));
    } else {
        write_luma(image, view, format_channels(format));
        write_chroma(image, view, format_channels(format));
    }
}

void planes_from_alpha(aom_image_t *image, const struct view *view)
{
    const int channels = format_channels(view->layout.format);
    copy_channel(image, 0, view, channels - 1, channels);
}
