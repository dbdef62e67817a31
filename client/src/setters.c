/* The typed setters. Each turns its value into text, and calls pinpix_set_text(). */
#include <pinpix.h>
#include <stdio.h>
#include <stdlib.h>

#include "common/params.h"
#include "src/c_locale.h"

/* The public enums must have the same numbers as params.h's, since the table gives their names. */
#define SAME(name) ((int)PINPIX_##name == (int)(name))
_Static_assert(SAME(FIT_FILL) && SAME(FILTER_NEAREST) && SAME(COLOR_I420) && SAME(FLIP_V) &&
                   SAME(ICC_DROP) && SAME(DTYPE_U16) && SAME(PALETTE_INDEX) && SAME(MATRIX_BT709) &&
                   SAME(RANGE_FULL) && SAME(PRESET_QWEN_VL) && SAME(FORMAT_BY_ACCEPT) &&
                   SAME(CURVE_SRGB) && SAME(LENS_FISHEYE) && (int)PINPIX_LAYOUT_CHW == ORDER_CHW &&
                   (int)PINPIX_FRAME_GBRG16 == PIXEL_GBRG16,
               "the public numbers are fixed, so these enums may only grow at their ends");
#define RESULT_FORMAT(constant, ...)                                                               \
    _Static_assert(SAME(constant), "enum pinpix_format must follow format_table.h");
#include "common/format_table.h"

/* A list that is too long is cut to one over the limit, so that the server still refuses it. */
enum { MAX_NUMBERS = PARAMS_MAX_NUMBERS + 1, NUMBER_SIZE = 32 };

static void unset(pinpix_params *params, enum param param)
{
    pinpix_set_text(params, param_name(param), NULL);
}

static void set_empty_list(pinpix_params *params, enum param param)
{
    unset(params, param);
    pinpix_set_text(params, param_name(param), PARAMS_EMPTY_LIST);
}

static void set_integer(pinpix_params *params, enum param param, long long value)
{
    char text[NUMBER_SIZE];
    snprintf(text, sizeof text, "%lld", value);
    pinpix_set_text(params, param_name(param), text);
}

static void set_pixels(pinpix_params *params, enum param param, int pixels)
{
    if (pixels)
        set_integer(params, param, pixels);
    else
        unset(params, param);
}

/*
 * If the value has no name, 0 (such as PINPIX_FORMAT_AUTO) unsets the parameter. Any other such
 * value is sent as a number, which the server refuses with a message.
 */
static void set_choice(pinpix_params *params, enum param param, int value)
{
    const char *name = param_value_name(param, value);
    if (name || !value)
        pinpix_set_text(params, param_name(param), name);
    else
        set_integer(params, param, value);
}

/* Uses 15 digits if they parse back to the same double, so that 0.1 stays short, and else 17. */
static size_t format_number(char *text, double value)
{
    const size_t size = snprintf(text, NUMBER_SIZE, "%.15g", value);
    return strtod(text, NULL) == value ? size : (size_t)snprintf(text, NUMBER_SIZE, "%.17g", value);
}

static void set_numbers(pinpix_params *params, enum param param, const double *values, size_t count)
{
    char text[MAX_NUMBERS * NUMBER_SIZE];
    size_t used = 0;
    const locale_t locale = c_locale_enter();
    for (size_t i = 0; i < MIN(count, MAX_NUMBERS); i++) {
        if (i)
            text[used++] = ',';
        used += format_number(text + used, values[i]);
    }
    c_locale_leave(locale);
    pinpix_set_text(params, param_name(param), count ? text : NULL);
}

static void set_sizes(pinpix_params *params, enum param param, const size_t *sizes, size_t count)
{
    double values[MAX_NUMBERS] = {0};
    for (size_t i = 0; i < MIN(count, MAX_NUMBERS); i++)
        values[i] = (double)sizes[i];
    set_numbers(params, param, values, count);
}

void pinpix_set_size(pinpix_params *params, int width, int height)
{
    set_pixels(params, PARAM_WIDTH, width);
    set_pixels(params, PARAM_HEIGHT, height);
}

void pinpix_set_fit(pinpix_params *params, pinpix_fit fit)
{
    set_choice(params, PARAM_FIT, fit);
}

void pinpix_set_enlarge(pinpix_params *params, bool enlarge)
{
    set_choice(params, PARAM_ENLARGE, enlarge);
}

void pinpix_set_filter(pinpix_params *params, pinpix_filter filter)
{
    set_choice(params, PARAM_FILTER, filter);
}

void pinpix_set_antialias(pinpix_params *params, bool antialias)
{
    set_choice(params, PARAM_ANTIALIAS, antialias);
}

void pinpix_set_color(pinpix_params *params, pinpix_color color)
{
    set_choice(params, PARAM_COLOR, color);
}

void pinpix_set_background(pinpix_params *params, uint32_t rrggbb)
{
    char text[NUMBER_SIZE];
    /* A fourth byte must be refused, and not be read as RRGGBBAA. */
    snprintf(text, sizeof text, rrggbb >> 24 ? "0x%x" : "%06x", (unsigned)rrggbb);
    pinpix_set_text(params, param_name(PARAM_BACKGROUND), text);
}

void pinpix_set_background_rgba(pinpix_params *params, uint32_t rrggbbaa)
{
    char text[NUMBER_SIZE];
    snprintf(text, sizeof text, "%08x", (unsigned)rrggbbaa);
    pinpix_set_text(params, param_name(PARAM_BACKGROUND), text);
}

void pinpix_set_orient(pinpix_params *params, bool orient)
{
    set_choice(params, PARAM_ORIENT, orient);
}

void pinpix_set_crops(pinpix_params *params, const double *xywh, size_t boxes)
{
    unset(params, PARAM_CROP);
    for (size_t i = 0; i < boxes; i++)
        set_numbers(params, PARAM_CROP, xywh + 4 * i, 4);
}

void pinpix_set_warps(pinpix_params *params, const double *matrices, size_t numbers, size_t count)
{
    unset(params, PARAM_WARP);
    for (size_t i = 0; i < count; i++)
        set_numbers(params, PARAM_WARP, matrices + numbers * i, numbers);
}

void pinpix_set_empty_crops(pinpix_params *params)
{
    set_empty_list(params, PARAM_CROP);
}

void pinpix_set_empty_warps(pinpix_params *params)
{
    set_empty_list(params, PARAM_WARP);
}

void pinpix_set_stack(pinpix_params *params, bool stack)
{
    set_choice(params, PARAM_STACK, stack);
}

void pinpix_set_rotate(pinpix_params *params, int degrees)
{
    set_integer(params, PARAM_ROTATE, degrees);
}

void pinpix_set_flip(pinpix_params *params, pinpix_flip flip)
{
    set_choice(params, PARAM_FLIP, flip);
}

void pinpix_set_format(pinpix_params *params, pinpix_format format)
{
    set_choice(params, PARAM_FORMAT, format);
}

void pinpix_set_quality(pinpix_params *params, int quality)
{
    set_integer(params, PARAM_QUALITY, quality);
}

void pinpix_set_subsampling(pinpix_params *params, pinpix_subsampling subsampling)
{
    set_choice(params, PARAM_SUBSAMPLING, subsampling);
}

void pinpix_set_progressive(pinpix_params *params, bool progressive)
{
    set_choice(params, PARAM_PROGRESSIVE, progressive);
}

void pinpix_set_lossless(pinpix_params *params, bool lossless)
{
    set_choice(params, PARAM_LOSSLESS, lossless);
}

void pinpix_set_exact(pinpix_params *params, bool exact)
{
    set_choice(params, PARAM_EXACT, exact);
}

void pinpix_set_icc(pinpix_params *params, pinpix_icc icc)
{
    set_choice(params, PARAM_ICC, icc);
}

void pinpix_set_dtype(pinpix_params *params, pinpix_dtype dtype)
{
    set_choice(params, PARAM_DTYPE, dtype);
}

void pinpix_set_layout(pinpix_params *params, pinpix_layout layout)
{
    set_choice(params, PARAM_LAYOUT, layout);
}

void pinpix_set_mean(pinpix_params *params, const double *values, size_t count)
{
    set_numbers(params, PARAM_MEAN, values, count);
}

void pinpix_set_std(pinpix_params *params, const double *values, size_t count)
{
    set_numbers(params, PARAM_STD, values, count);
}

void pinpix_set_src_format(pinpix_params *params, pinpix_frame format)
{
    set_choice(params, PARAM_SRC_FORMAT, format);
}

void pinpix_set_src_size(pinpix_params *params, int width, int height)
{
    set_pixels(params, PARAM_SRC_WIDTH, width);
    set_pixels(params, PARAM_SRC_HEIGHT, height);
}

void pinpix_set_src_stride(pinpix_params *params, const size_t *bytes, size_t planes)
{
    set_sizes(params, PARAM_SRC_STRIDE, bytes, planes);
}

void pinpix_set_src_offset(pinpix_params *params, const size_t *bytes, size_t planes)
{
    set_sizes(params, PARAM_SRC_OFFSET, bytes, planes);
}

void pinpix_set_src_matrix(pinpix_params *params, pinpix_matrix matrix)
{
    set_choice(params, PARAM_SRC_MATRIX, matrix);
}

void pinpix_set_src_range(pinpix_params *params, pinpix_range range)
{
    set_choice(params, PARAM_SRC_RANGE, range);
}

void pinpix_set_src_window(pinpix_params *params, int low, int high)
{
    set_numbers(params, PARAM_SRC_WINDOW, (const double[]){low, high}, low || high ? 2 : 0);
}

void pinpix_set_max_wait(pinpix_params *params, uint32_t ms)
{
    set_integer(params, PARAM_MAX_WAIT, ms);
}

void pinpix_set_preset(pinpix_params *params, pinpix_preset preset)
{
    set_choice(params, PARAM_PRESET, preset);
}

void pinpix_set_gravity(pinpix_params *params, double x, double y)
{
    set_numbers(params, PARAM_GRAVITY, (double[]){x, y}, 2);
}

void pinpix_set_short_side(pinpix_params *params, int pixels)
{
    set_pixels(params, PARAM_SHORT_SIDE, pixels);
}

void pinpix_set_multiple(pinpix_params *params, int pixels)
{
    set_pixels(params, PARAM_MULTIPLE, pixels);
}

void pinpix_set_clip(pinpix_params *params, bool clip)
{
    set_choice(params, PARAM_CLIP, clip);
}

void pinpix_set_min_area(pinpix_params *params, int pixels)
{
    set_pixels(params, PARAM_MIN_AREA, pixels);
}

void pinpix_set_max_area(pinpix_params *params, int pixels)
{
    set_pixels(params, PARAM_MAX_AREA, pixels);
}

void pinpix_set_src_curve(pinpix_params *params, pinpix_curve curve)
{
    set_choice(params, PARAM_SRC_CURVE, curve);
}

void pinpix_set_undistort(pinpix_params *params, pinpix_lens model)
{
    set_choice(params, PARAM_UNDISTORT, model);
}

void pinpix_set_yuv_matrix(pinpix_params *params, pinpix_matrix matrix)
{
    set_choice(params, PARAM_YUV_MATRIX, matrix);
}

void pinpix_set_yuv_range(pinpix_params *params, pinpix_range range)
{
    set_choice(params, PARAM_YUV_RANGE, range);
}

void pinpix_set_camera_matrix(pinpix_params *params, const double *values, size_t count)
{
    set_numbers(params, PARAM_CAMERA_MATRIX, values, count);
}

void pinpix_set_distortion(pinpix_params *params, const double *values, size_t count)
{
    set_numbers(params, PARAM_DISTORTION, values, count);
}

void pinpix_set_new_camera_matrix(pinpix_params *params, const double *values, size_t count)
{
    set_numbers(params, PARAM_NEW_CAMERA_MATRIX, values, count);
}

void pinpix_set_rectify(pinpix_params *params, const double *values, size_t count)
{
    set_numbers(params, PARAM_RECTIFY, values, count);
}

void pinpix_set_src_gains(pinpix_params *params, double red, double green, double blue)
{
    set_numbers(params, PARAM_SRC_GAINS, (double[]){red, green, blue}, 3);
}

void pinpix_set_stride(pinpix_params *params, int bytes)
{
    set_pixels(params, PARAM_STRIDE, bytes);
}

void pinpix_set_bit_depth(pinpix_params *params, int bits)
{
    set_choice(params, PARAM_BIT_DEPTH, bits);
}

void pinpix_set_palette(pinpix_params *params, pinpix_palette palette)
{
    set_choice(params, PARAM_PALETTE, palette);
}
