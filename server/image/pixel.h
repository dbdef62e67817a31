/*
 * The arithmetic on one pixel. The CPU back end and the CUDA kernels both compile this file, and
 * it is all integer, which is why they give the same bytes.
 */
#ifndef PINPIX_IMAGE_PIXEL_H
#define PINPIX_IMAGE_PIXEL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Always inlined, so that a constant format or channel count folds its branches away. */
#ifdef __CUDACC__
#define PIXEL_FN static __host__ __device__ __forceinline__
#else
#define PIXEL_FN static inline __attribute__((always_inline))
#endif

/* The kernels size their arrays by these. */
#ifdef __cplusplus
#define FORMAT_FN PIXEL_FN constexpr
#else
#define FORMAT_FN PIXEL_FN
#endif

enum pixel_format {
    PIXEL_GRAY,
    PIXEL_GRAY_ALPHA,
    PIXEL_RGB,
    PIXEL_BGR,
    PIXEL_RGBA,
    PIXEL_BGRA,
    PIXEL_NV12,
    PIXEL_I420,
    PIXEL_YUYV,
    PIXEL_UYVY,
    PIXEL_YCBCR, /* JPEG's three planes, each resampled on its own as a grey image */
};

/* The formats that an op can read, for a switch that makes each a constant. */
#define FOR_EACH_SOURCE_FORMAT(X)                                                                  \
    X(PIXEL_GRAY)                                                                                  \
    X(PIXEL_GRAY_ALPHA)                                                                            \
    X(PIXEL_RGB)                                                                                   \
    X(PIXEL_BGR)                                                                                   \
    X(PIXEL_RGBA)                                                                                  \
    X(PIXEL_BGRA)                                                                                  \
    X(PIXEL_NV12)                                                                                  \
    X(PIXEL_I420)                                                                                  \
    X(PIXEL_YUYV)                                                                                  \
    X(PIXEL_UYVY)

enum { MAX_PLANES = 3, MAX_CHANNELS = 4 };

/* Red, green, blue and alpha; or grey alone, in c[0]. */
struct pixel {
    int c[MAX_CHANNELS];
};

/* YUV to RGB, with 20 fraction bits. */
struct yuv_matrix {
    int32_t black, y, v_to_r, u_to_g, v_to_g, u_to_b;
};

struct colors {
    struct yuv_matrix yuv;
    int32_t luma[3]; /* weights that sum to 65536 */
    struct pixel background;
};

/*
 * Wide samples serve where 8 bits between the passes are too few: under alpha, and for OpenCV's
 * filters, which keep the first pass's overshoot. They hold colour times alpha with 7 fraction
 * bits, and 128 levels of room on either side. Weights sum to one, so the bias passes through.
 */
enum { WIDE_ONE = 128, WIDE_BLACK = 128 * WIDE_ONE, WIDE_WHITE = WIDE_BLACK + 255 * WIDE_ONE };

PIXEL_FN int clamp_int(int value, int low, int high)
{
    return value < low ? low : value > high ? high : value;
}

FORMAT_FN bool format_is_yuv(enum pixel_format format)
{
    return format >= PIXEL_NV12;
}

FORMAT_FN bool format_has_alpha(enum pixel_format format)
{
    return format == PIXEL_GRAY_ALPHA || format == PIXEL_RGBA || format == PIXEL_BGRA;
}

FORMAT_FN bool format_is_gray(enum pixel_format format)
{
    return format == PIXEL_GRAY || format == PIXEL_GRAY_ALPHA;
}

FORMAT_FN int format_channels(enum pixel_format format)
{
    return (format_is_gray(format) ? 1 : 3) + format_has_alpha(format);
}

FORMAT_FN int format_planes(enum pixel_format format)
{
    return format == PIXEL_I420 || format == PIXEL_YCBCR ? 3 : format == PIXEL_NV12 ? 2 : 1;
}

/* A plane is made of cells: `bytes` bytes that cover 2^x_shift by 2^y_shift pixels. */
struct cell {
    int bytes, x_shift, y_shift;
};

FORMAT_FN struct cell format_cell(enum pixel_format format, int plane)
{
    const bool paired = format == PIXEL_YUYV || format == PIXEL_UYVY;
    struct cell cell = {1, paired || plane > 0, plane > 0};
    if (paired)
        cell.bytes = 4;
    else if (format == PIXEL_NV12)
        cell.bytes = 1 + plane;
    else if (!format_is_yuv(format))
        cell.bytes = format_channels(format);
    return cell;
}

/* Reads column x as it is stored: RGBA, or YUV. rows[] are each plane's row for the pixel. */
PIXEL_FN struct pixel pixel_fetch(enum pixel_format format, const uint8_t *const *rows, int x)
{
    const struct cell cell = format_cell(format, 0);
    const uint8_t *p = rows[0] + (x >> cell.x_shift) * cell.bytes;
    struct pixel px = {{p[0], p[0], p[0], 255}};

    if (format == PIXEL_NV12) {
        px.c[1] = rows[1][x & ~1];
        px.c[2] = rows[1][x | 1];
    } else if (format == PIXEL_I420) {
        px.c[1] = rows[1][x >> 1];
        px.c[2] = rows[2][x >> 1];
    } else if (format == PIXEL_YUYV || format == PIXEL_UYVY) {
        const int luma = format == PIXEL_UYVY;
        px.c[0] = p[luma + 2 * (x & 1)];
        px.c[1] = p[1 - luma];
        px.c[2] = p[3 - luma];
    } else if (!format_is_gray(format)) {
        const int red = format == PIXEL_BGR || format == PIXEL_BGRA ? 2 : 0;
        px.c[0] = p[red];
        px.c[1] = p[1];
        px.c[2] = p[2 - red];
    }
    if (format_has_alpha(format))
        px.c[3] = p[cell.bytes - 1];
    return px;
}

/*
 * Reads column x for a filter that works on 1, 3 or 4 channels. One channel of a YUV format is its
 * luma, from the first plane alone. Three channels of a format with alpha are laid on the
 * background: the filters are linear, so that may as well come first.
 */
PIXEL_FN struct pixel pixel_read(enum pixel_format format, int channels, const struct colors *k,
                                 const uint8_t *const *rows, int x)
{
    const bool first_plane = channels == 1 && format_planes(format) > 1;
    struct pixel px = pixel_fetch(first_plane ? PIXEL_GRAY : format, rows, x);

    if (format_is_yuv(format)) {
        const int y = clamp_int(px.c[0] - k->yuv.black, 0, 255) * k->yuv.y + (1 << 19);
        const int u = channels == 1 ? 0 : px.c[1] - 128, v = channels == 1 ? 0 : px.c[2] - 128;
        px.c[0] = clamp_int((y + v * k->yuv.v_to_r) >> 20, 0, 255);
        px.c[1] = clamp_int((y + u * k->yuv.u_to_g + v * k->yuv.v_to_g) >> 20, 0, 255);
        px.c[2] = clamp_int((y + u * k->yuv.u_to_b) >> 20, 0, 255);
    } else if (format_has_alpha(format) && channels < 4) {
        for (int c = 0; c < 3; c++)
            px.c[c] = (px.c[c] * px.c[3] + k->background.c[c] * (255 - px.c[3]) + 127) / 255;
    }
    return px;
}

PIXEL_FN struct pixel pixel_widen(struct pixel px, int channels)
{
    for (int c = 0; c < channels; c++) {
        const bool weighted = channels == 4 && c < 3;
        px.c[c] = WIDE_BLACK +
                  (weighted ? (px.c[c] * px.c[3] * WIDE_ONE + 127) / 255 : px.c[c] * WIDE_ONE);
    }
    return px;
}

PIXEL_FN struct pixel pixel_narrow(struct pixel px, int channels)
{
    const int alpha = channels == 4 ? px.c[3] - WIDE_BLACK : 0;
    for (int c = 0; c < channels; c++) {
        int value = px.c[c] - WIDE_BLACK;
        if (channels == 4 && c < 3)
            value = alpha >= WIDE_ONE / 2 ? (value * 255 + alpha / 2) / alpha : 0;
        else
            value = (value + WIDE_ONE / 2) / WIDE_ONE;
        px.c[c] = clamp_int(value, 0, 255);
    }
    return px;
}

/* Rounds a sum of samples times weights, whose fraction has `shift` bits. */
PIXEL_FN int sum_to_byte(int32_t sum, int shift)
{
    return clamp_int((sum + (1 << (shift - 1))) >> shift, 0, 255);
}

PIXEL_FN int sum_to_wide(int64_t sum, int shift)
{
    return clamp_int((int)((sum + (1 << (shift - 1))) >> shift), 0, UINT16_MAX);
}

/*
 * Pillow clips overshoot between its passes. This does so for a wide pixel with alpha, but scales
 * the colour down with the alpha: clipped one by one, they would leave a bright fringe.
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

/* Turns a filtered pixel of `channels` channels into the channels of `format`, in their order. */
PIXEL_FN struct pixel pixel_convert(struct pixel px, int channels, enum pixel_format format,
                                    const struct colors *k)
{
    const int r = px.c[0], g = channels == 1 ? r : px.c[1], b = channels == 1 ? r : px.c[2];
    const int alpha = channels == 4 ? px.c[3] : 255;
    struct pixel out = {{format == PIXEL_BGR ? b : r, g, format == PIXEL_BGR ? r : b, alpha}};

    if (format_is_gray(format)) {
        if (channels > 1)
            out.c[0] = (r * k->luma[0] + g * k->luma[1] + b * k->luma[2] + (1 << 15)) >> 16;
        out.c[1] = alpha;
    }
    return out;
}

#endif
