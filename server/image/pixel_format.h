/*
 * What each pixel format looks like in memory, from the rows of common/pixel_format_table.h. The
 * kernels compile this file too.
 */
#ifndef PINPIX_IMAGE_PIXEL_FORMAT_H
#define PINPIX_IMAGE_PIXEL_FORMAT_H

#include <stdbool.h>

#include "common/params.h"

/*
 * Marks a function that both the host and the kernels use. It is always inlined, so that the
 * compiler removes the branches that a constant format or channel count rules out.
 */
#ifdef __CUDACC__
#define PIXEL_FN static __host__ __device__ __forceinline__
#else
#define PIXEL_FN static inline __attribute__((always_inline))
#endif

/* Put before a loop of such a function, so that its arrays stay in the GPU's registers. */
#ifdef __CUDA_ARCH__
#define UNROLL _Pragma("unroll")
#else
#define UNROLL
#endif

/* As PIXEL_FN, for a function that the kernels also use in constant expressions. */
#ifdef __cplusplus
#define FORMAT_FN PIXEL_FN constexpr
#else
#define FORMAT_FN PIXEL_FN
#endif

enum { MAX_PLANES = 3, MAX_CHANNELS = 4 };

enum color_model { MODEL_GRAY, MODEL_RGB, MODEL_YUV, MODEL_BAYER };

/* Sample n of a component's row is at byte `offset + n * stride` of its plane's row. */
struct component {
    int plane, stride, offset;
};

/* A row of pixel_format_table.h, which explains the members. */
struct format_info {
    enum color_model model;
    int channels, bits;
    int x_shift, y_shift;
    struct component components[MAX_CHANNELS];
};

/* A switch, not an array: kernels would have to keep an array in memory, and load from it. */
FORMAT_FN struct format_info format_describe(enum pixel_format format)
{
    switch (format) {
#define PIXEL_FORMAT(constant, model, channels, bits, x_shift, y_shift, ...)                       \
    case constant: {                                                                               \
        const struct format_info row = {model, channels, bits, x_shift, y_shift, {__VA_ARGS__}};   \
        return row;                                                                                \
    }
#define BAYER_FORMAT(constant, bits, ...)                                                          \
    PIXEL_FORMAT(constant, MODEL_BAYER, 3, bits, 0, 0, {0, (bits) / 8, 0})
#include "common/pixel_format_table.h"
#undef PIXEL_FORMAT
    case PIXEL_NONE:
        break;
    }
    const struct format_info none = {MODEL_GRAY, 0, 0, 0, 0, {{0, 0, 0}}};
    return none;
}

FORMAT_FN bool format_is_gray(enum pixel_format format)
{
    return format_describe(format).model == MODEL_GRAY;
}

FORMAT_FN bool format_is_yuv(enum pixel_format format)
{
    return format_describe(format).model == MODEL_YUV;
}

FORMAT_FN bool format_is_bayer(enum pixel_format format)
{
    return format_describe(format).model == MODEL_BAYER;
}

/* Alpha counts as a channel. */
FORMAT_FN int format_channels(enum pixel_format format)
{
    return format_describe(format).channels;
}

FORMAT_FN bool format_has_alpha(enum pixel_format format)
{
    return format_channels(format) > (format_is_gray(format) ? 1 : 3);
}

FORMAT_FN int format_planes(enum pixel_format format)
{
    const struct format_info info = format_describe(format);
    return 1 + MAX(info.components[1].plane, info.components[2].plane);
}

/*
 * The unit that a plane's rows repeat: `bytes` bytes that cover 2^x_shift by 2^y_shift pixels.
 * For example, a cell of YUYV is 4 bytes for 2x1 pixels, and one of NV12's second plane is 2 bytes
 * for 2x2.
 */
struct cell {
    int bytes, x_shift, y_shift;
};

FORMAT_FN struct cell format_cell(enum pixel_format format, int plane)
{
    const struct format_info info = format_describe(format);
    const struct cell chroma = {info.components[1].stride, info.x_shift, info.y_shift};
    const struct cell pixel = {info.components[0].stride, 0, 0};
    const bool holds_chroma = info.model == MODEL_YUV && (plane > 0 || format_planes(format) == 1);
    return holds_chroma ? chroma : pixel;
}

/*
 * Whether a plan ever reads this format as so many channels; see pixel_read(). The back ends
 * compile a reader only for these pairs.
 */
FORMAT_FN bool format_is_read_as(enum pixel_format format, int channels)
{
    if (format == PIXEL_YCBCR)
        return false;
    return channels > 1 || format_channels(format) == 1 || format_is_yuv(format);
}

/* The same for a resize, which never reads more channels than the format has. */
FORMAT_FN bool format_is_resized_as(enum pixel_format format, int channels)
{
    return format_is_read_as(format, channels) &&
           (channels == 4 ? format_has_alpha(format)
                          : channels == 1 || format_channels(format) > 1);
}

#endif
