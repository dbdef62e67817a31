#include "image/colors.h"

#include <math.h>
#include <string.h>

static int32_t fixed(double value)
{
    return (int32_t)lround(value * (1 << 20));
}

/* The shares of red, green and blue in luma. */
static const double luma_weights[][3] = {
    [MATRIX_BT601] = {0.299, 1 - 0.299 - 0.114, 0.114},
    [MATRIX_BT709] = {0.2126, 1 - 0.2126 - 0.0722, 0.0722},
};

static struct yuv_matrix yuv_matrix(enum matrix matrix, enum range range)
{
    /*
     * These are cvtColor's own factors, which OpenCV rounds to three decimals. Models expect them.
     */
    if (matrix == MATRIX_BT601 && range == RANGE_LIMITED)
        return (struct yuv_matrix){16,      1220542, 1673527, -409993,
                                   -852492, 2116026, 1220542, 1 << 19};

    const double *weights = luma_weights[matrix];
    const double red = weights[0], green = weights[1], blue = weights[2];
    const bool limited = range == RANGE_LIMITED;
    const double chroma = 2 * (limited ? 255.0 / 224 : 1);
    return (struct yuv_matrix){
        .black = limited ? 16 : 0,
        .y = fixed(limited ? 255.0 / 219 : 1),
        .v_to_r = fixed(chroma * (1 - red)),
        .u_to_g = fixed(-chroma * (1 - blue) * blue / green),
        .v_to_g = fixed(-chroma * (1 - red) * red / green),
        .u_to_b = fixed(chroma * (1 - blue)),
        .y_to_rb = fixed(limited ? 255.0 / 219 : 1),
        .rb_constant = fixed(0.5),
    };
}

static struct rgb_matrix rgb_matrix(enum matrix matrix, enum range range)
{
    const double *weights = luma_weights[matrix], one = 1 << RGB_MATRIX_BITS;
    const bool limited = range == RANGE_LIMITED;
    const double luma = one * (limited ? 219.0 / 255 : 1),
                 chroma = one * (limited ? 224.0 / 255 : 1);
    struct rgb_matrix m = {.black = {limited ? 16 : 0, 128, 128}};
    for (int c = 0; c < 3; c++) {
        m.factors[0][c] = (int32_t)lround(luma * weights[c]);
        m.factors[1][c] = (int32_t)lround(chroma * ((c == 2) - weights[c]) / (2 - 2 * weights[2]));
        m.factors[2][c] = (int32_t)lround(chroma * ((c == 0) - weights[c]) / (2 - 2 * weights[0]));
    }
    return m;
}

/* Then steps carry V, Y and U in place of red, green and blue. */
static bool keeps_yuv(const struct params *p)
{
    return params_want_yuv(p) && format_is_yuv(p->src_format) && p->src_matrix == p->yuv_matrix &&
           p->src_range == p->yuv_range;
}

struct rgb_matrix colors_to_yuv(const struct params *params)
{
    const int32_t one = 1 << RGB_MATRIX_BITS;
    if (keeps_yuv(params))
        return (struct rgb_matrix){.factors = {{0, one, 0}, {0, 0, one}, {one, 0, 0}}};
    return rgb_matrix(params->yuv_matrix, params->yuv_range);
}

struct levels colors_window(const struct params *params)
{
    const struct numbers *window = &params->src_window;
    return window->count ? levels_between((int)window->at[0], (int)window->at[1])
                         : levels_between(0, UINT16_MAX);
}

struct colors colors_make(const struct params *params)
{
    /*
     * Grey follows Pillow, or OpenCV with antialias=false. Both use BT.601, but OpenCV's weights
     * have one bit less, which changes those of red and blue by one.
     */
    const int opencv = !params->antialias, rgb = params->background;
    struct colors colors = {
        .yuv = yuv_matrix(params->src_matrix, params->src_range),
        .luma = {19595 + opencv, 38470, 7471 - opencv},
        .background = {{rgb >> 16 & 255, rgb >> 8 & 255, rgb & 255, color_alpha(rgb)}},
        .window = colors_window(params),
    };
    if (keeps_yuv(params)) {
        const struct rgb_matrix m = rgb_matrix(params->yuv_matrix, params->yuv_range);
        const struct pixel px = colors.background;
        colors.background = (struct pixel){
            {rgb_to_yuv(&m, 2, px, 0), rgb_to_yuv(&m, 0, px, 0), rgb_to_yuv(&m, 1, px, 0), 255}};
        colors.yuv = (struct yuv_matrix){
            .y = fixed(1), .v_to_r = fixed(1), .u_to_b = fixed(1), .rb_constant = fixed(128)};
    }
    return colors;
}

bool colors_equal(const struct colors *a, const struct colors *b)
{
    return !memcmp(&a->yuv, &b->yuv, sizeof a->yuv) &&
           !memcmp(&a->background, &b->background, sizeof a->background) &&
           a->window.low == b->window.low && a->window.span == b->window.span;
}
