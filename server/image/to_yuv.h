/*
 * The parameters and the arithmetic of a STEP_TO_YUV, which makes NV12 or I420 frames. Its source
 * is the result's pictures as RGB bytes, one below the other.
 *
 * Its target counts in rows of chroma. In I420 those are half as long as luma's, which therefore
 * take two each.
 */
#ifndef PINPIX_IMAGE_TO_YUV_H
#define PINPIX_IMAGE_TO_YUV_H

#include "image/pixel.h"

enum { RGB_MATRIX_BITS = 16 };

/* For each of Y, U and V: the factors of red, green and blue, and the level that black gets. */
struct rgb_matrix {
    int32_t factors[3][3], black[3];
};

struct to_yuv {
    struct rgb_matrix matrix;
    int height;     /* of one picture */
    bool is_planar; /* I420 */
};

/* Y, U or V, for a `component` of 0, 1 or 2. `sum` is the sum of 2^shift pixels. */
PIXEL_FN int rgb_to_yuv(const struct rgb_matrix *m, int component, struct pixel sum, int shift)
{
    const int32_t *f = m->factors[component];
    return sum_to_byte(f[0] * sum.c[0] + f[1] * sum.c[1] + f[2] * sum.c[2] +
                           (m->black[component] << (RGB_MATRIX_BITS + shift)),
                       RGB_MATRIX_BITS + shift);
}

/* The samples of 2x2 pixels. */
struct yuv_cell {
    int y[2][2], u, v;
};

/* `upper` and `lower` point to the cell's left pixels. The strides are in bytes. */
PIXEL_FN struct yuv_cell yuv_convert(const struct rgb_matrix *m, const uint8_t *upper,
                                     const uint8_t *lower, int pixel_stride, int channel_stride)
{
    struct yuv_cell cell;
    struct pixel sum = {{0}};
    UNROLL
    for (int i = 0; i < 4; i++) {
        const uint8_t *from = (i / 2 ? lower : upper) + i % 2 * pixel_stride;
        const struct pixel px = {{from[0], from[channel_stride], from[2 * channel_stride]}};
        cell.y[i / 2][i % 2] = rgb_to_yuv(m, 0, px, 0);
        for (int c = 0; c < 3; c++)
            sum.c[c] += px.c[c];
    }
    cell.u = rgb_to_yuv(m, 1, sum, 2);
    cell.v = rgb_to_yuv(m, 2, sum, 2);
    return cell;
}

/* The target's rows for a pair of the source's. In NV12, `u` has both U and V. */
struct yuv_rows {
    int y[2], u, v;
};

PIXEL_FN struct yuv_rows yuv_rows_for(const struct to_yuv *to, int pair)
{
    const int pairs = to->height / 2, luma = to->is_planar ? 2 : 1, within = pair % pairs;
    const int first = (pair - within) * 3 * luma, y = first + 2 * within * luma;
    const int u = first + to->height * luma + within;
    const struct yuv_rows rows = {{y, y + luma}, u, u + pairs};
    return rows;
}

#endif
