/*
 * The arithmetic on one pixel. The CPU back end and the CUDA kernels both compile this file. It
 * uses only integers, which is why they give the same bytes.
 */
#ifndef PINPIX_IMAGE_PIXEL_H
#define PINPIX_IMAGE_PIXEL_H

#include <stdint.h>

#include "image/levels.h"
#include "image/pixel_format.h"

/* Red, green, blue and alpha; or grey alone, in c[0]. */
struct pixel {
    int c[MAX_CHANNELS];
};

/*
 * YUV to RGB. `black` is luma's lowest level; the others have 20 fraction bits. Red and blue have
 * their own factor for luma and their own constant, so that a matrix can also leave YUV as it is.
 */
struct yuv_matrix {
    int32_t black, y, v_to_r, u_to_g, v_to_g, u_to_b, y_to_rb, rb_constant;
};

struct colors {
    struct yuv_matrix yuv;
    int32_t luma[3]; /* RGB to grey: weights that sum to 65536 */
    struct pixel background;
    struct levels window; /* for 16-bit grey */
};

/*
 * Wide samples have 16 bits. Filters use them where bytes would lose too much between the passes:
 * when colour is premultiplied by alpha, and for OpenCV's filters, which keep the first pass's
 * overshoot below 0 and above 255.
 *
 * A level v is stored as WIDE_BLACK + v * WIDE_ONE. That gives 7 fraction bits, and room for 128
 * levels of overshoot on either side. A filter's weights sum to one, so its result has the same
 * offset as its inputs.
 */
enum { WIDE_ONE = 128, WIDE_BLACK = 128 * WIDE_ONE, WIDE_WHITE = WIDE_BLACK + 255 * WIDE_ONE };

PIXEL_FN int clamp_int(int value, int low, int high)
{
    return value < low ? low : value > high ? high : value;
}

/*
 * Reads sample n of a component's row as a byte. Both back ends read all formats through this.
 *
 * A 16-bit word is read as two bytes, so it may lie at any address. Deep YUV is only rounded to its
 * top byte, since its levels are the 8-bit ones shifted up: black is 16 << 8.
 */
PIXEL_FN int component_fetch(const struct format_info *info, struct component component,
                             const struct colors *k, const uint8_t *const *rows, int n)
{
    const uint8_t *sample = &rows[component.plane][n * component.stride + component.offset];
    if (info->bits == 8)
        return sample[0];
    const int word = sample[0] | sample[1] << 8;
    return info->model == MODEL_GRAY ? levels_to_byte(k->window, word)
                                     : MIN((word + 128) >> 8, 255);
}

/*
 * Pixel x as RGBA or as YUV. rows[] has the pixel's row in each plane. With `luma_only`, a YUV
 * format's chroma is not read.
 */
PIXEL_FN struct pixel pixel_fetch(enum pixel_format format, bool luma_only, const struct colors *k,
                                  const uint8_t *const *rows, int x)
{
    const struct format_info info = format_describe(format);
    const bool gray = info.model == MODEL_GRAY;
    const int first = component_fetch(&info, info.components[0], k, rows, x);
    struct pixel px = {{first, first, first, 255}};
    if (!luma_only && !gray) {
        px.c[1] = component_fetch(&info, info.components[1], k, rows, x >> info.x_shift);
        px.c[2] = component_fetch(&info, info.components[2], k, rows, x >> info.x_shift);
    }
    if (format_has_alpha(format))
        px.c[3] =
            component_fetch(&info, gray ? info.components[1] : info.components[3], k, rows, x);
    return px;
}

/*
 * Reads pixel x as bytes of 1, 3 or 4 channels: grey, RGB or RGBA.
 *
 * One channel of a YUV format is its luma. Three channels of a format with alpha are composited
 * over the background here, before any filter; filters are linear, so the order does not matter.
 */
PIXEL_FN struct pixel pixel_read(enum pixel_format format, int channels, const struct colors *k,
                                 const uint8_t *const *rows, int x)
{
    struct pixel px = pixel_fetch(format, channels == 1, k, rows, x);

    if (format_is_yuv(format)) {
        const int luma = clamp_int(px.c[0] - k->yuv.black, 0, 255), y = luma * k->yuv.y + (1 << 19);
        const int rb = luma * k->yuv.y_to_rb + k->yuv.rb_constant;
        const int u = channels == 1 ? 0 : px.c[1] - 128, v = channels == 1 ? 0 : px.c[2] - 128;
        px.c[0] = clamp_int((rb + v * k->yuv.v_to_r) >> 20, 0, 255);
        px.c[1] = clamp_int((y + u * k->yuv.u_to_g + v * k->yuv.v_to_g) >> 20, 0, 255);
        px.c[2] = clamp_int((rb + u * k->yuv.u_to_b) >> 20, 0, 255);
    } else if (format_has_alpha(format) && channels < 4) {
        for (int c = 0; c < 3; c++)
            px.c[c] = (px.c[c] * px.c[3] + k->background.c[c] * (255 - px.c[3]) + 127) / 255;
    }
    return px;
}

/*
 * Bytes to wide samples. With 4 channels, it premultiplies the colour by the alpha.
 *
 * This and pixel_narrow() also convert the unused channels, which the compiler then drops. nvcc
 * does not always unroll a loop up to `channels`, and then keeps the pixel in local memory.
 */
PIXEL_FN struct pixel pixel_widen(struct pixel px, int channels)
{
    UNROLL
    for (int c = 0; c < MAX_CHANNELS; c++) {
        const bool weighted = channels == 4 && c < 3;
        px.c[c] = WIDE_BLACK +
                  (weighted ? (px.c[c] * px.c[3] * WIDE_ONE + 127) / 255 : px.c[c] * WIDE_ONE);
    }
    return px;
}

/* The inverse of pixel_widen(), with rounding and clamping. */
PIXEL_FN struct pixel pixel_narrow(struct pixel px, int channels)
{
    const int alpha = channels == 4 ? px.c[3] - WIDE_BLACK : 0;
    UNROLL
    for (int c = 0; c < MAX_CHANNELS; c++) {
        int value = px.c[c] - WIDE_BLACK;
        if (channels == 4 && c < 3)
            value = alpha >= WIDE_ONE / 2 ? (value * 255 + alpha / 2) / alpha : 0;
        else
            value = (value + WIDE_ONE / 2) / WIDE_ONE;
        px.c[c] = clamp_int(value, 0, 255);
    }
    return px;
}

/* These two round a sum of samples times weights. The weights have `shift` fraction bits. */
PIXEL_FN int sum_to_byte(int32_t sum, int shift)
{
    return clamp_int((sum + (1 << (shift - 1))) >> shift, 0, 255);
}

PIXEL_FN int sum_to_wide(int64_t sum, int shift)
{
    return clamp_int((int)((sum + (1 << (shift - 1))) >> shift), 0, UINT16_MAX);
}

/*
 * Clips a wide pixel with alpha to the valid range, as Pillow does between its passes. When alpha
 * overshoots, the colour is scaled down with it: clipping each channel alone would leave a bright
 * fringe.
 */
PIXEL_FN struct pixel pixel_clip(struct pixel px)
{
    const int opaque = WIDE_WHITE - WIDE_BLACK, alpha = px.c[3] - WIDE_BLACK;
    const int clipped = clamp_int(alpha, 0, opaque);
    for (int c = 0; c < 3; c++) {
        int value = px.c[c] - WIDE_BLACK;
        if (alpha > opaque)
            value = (value * opaque + alpha / 2) / alpha;
        px.c[c] = WIDE_BLACK + clamp_int(value, 0, clipped);
    }
    px.c[3] = WIDE_BLACK + clipped;
    return px;
}

/*
 * Converts a pixel of 1, 3 or 4 `channels` to a result's: grey, grey and alpha, RGB or RGBA for a
 * `to_channels` of 1 to 4. `to_bgr` swaps red and blue.
 */
PIXEL_FN struct pixel pixel_convert(struct pixel px, int channels, int to_channels, bool to_bgr,
                                    const struct colors *k)
{
    const int r = px.c[0], g = channels == 1 ? r : px.c[1], b = channels == 1 ? r : px.c[2];
    const int alpha = channels == 4 ? px.c[3] : 255;
    struct pixel out = {{to_bgr ? b : r, g, to_bgr ? r : b, alpha}};

    if (to_channels < 3) {
        if (channels > 1)
            out.c[0] = (r * k->luma[0] + g * k->luma[1] + b * k->luma[2] + (1 << 15)) >> 16;
        out.c[1] = alpha;
    }
    return out;
}

#endif
