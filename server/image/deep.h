/*
 * The arithmetic of *deep* steps: resizes, warps and lenses that keep the 16 bits of a grey source,
 * such as a depth map. They read its stored levels, and scale them only when they write.
 *
 * A resize's intermediate has 32 bits and is not clamped, as in Pillow's resize of floats. It lies
 * row by row.
 */
#ifndef PINPIX_IMAGE_DEEP_H
#define PINPIX_IMAGE_DEEP_H

#include "image/half.h"
#include "image/step.h"

/* The level at (x, y) of the turned region. A word may lie at any address. */
PIXEL_FN int deep_read(const struct pixel_reader *r, int x, int y)
{
    const struct point at = turn_point(r->turn, r->region, x, y);
    const uint8_t *word = r->planes[0] + (size_t)at.y * r->pitches[0] + 2 * at.x;
    return word[0] | word[1] << 8;
}

/* One of an output's weights, with FINE_TAP_BITS more bits than the axis's `shift`. */
PIXEL_FN int deep_weight(const struct axis *axis, const int16_t *weights, int tap)
{
    return weights[tap] * (1 << FINE_TAP_BITS) + weights[axis->stride / 2 + tap];
}

PIXEL_FN int deep_round(const struct axis *axis, int64_t sum)
{
    const int shift = axis->shift + FINE_TAP_BITS;
    return (int)((sum + (INT64_C(1) << (shift - 1))) >> shift);
}

/* Output x of the turned region's row y. */
PIXEL_FN int deep_filter_row(const struct axis *axis, const uint8_t *tables,
                             const struct pixel_reader *reader, int x, int y)
{
    const struct span span = axis_spans(axis, tables)[x];
    const int16_t *weights = axis_weights(axis, tables, x);
    int64_t sum = 0;
    for (int t = 0; t < span.count; t++)
        sum += (int64_t)deep_weight(axis, weights, t) * deep_read(reader, span.first + t, y);
    return deep_round(axis, sum);
}

/* Where output x of the turned region's row y lies in the intermediate. */
PIXEL_FN size_t deep_index(const struct resize *resize, int x, int y)
{
    return (size_t)(y - resize->y.first) * resize->x.sampling.outputs + x;
}

/* Pixel (x, y) of the picture. */
PIXEL_FN int deep_filter_column(const struct resize *resize, const uint8_t *tables,
                                const int32_t *intermediate, int x, int y)
{
    const struct span span = axis_spans(&resize->y, tables)[y];
    const int16_t *weights = axis_weights(&resize->y, tables, y);
    int64_t sum = 0;
    for (int t = 0; t < span.count; t++)
        sum += (int64_t)deep_weight(&resize->y, weights, t) *
               intermediate[deep_index(resize, x, span.first + t)];
    return deep_round(&resize->y, sum);
}

/* As warp_pixel(). */
PIXEL_FN int deep_remap(const struct warp_map *warp, const struct pixel_reader *reader,
                        struct point at)
{
    const struct rect area = warp->area;
    const int left = (at.x >> WARP_BITS) - area.x, right_weight = at.x & (WARP_ONE - 1);
    const int top = (at.y >> WARP_BITS) - area.y, lower_weight = at.y & (WARP_ONE - 1);
    int sum = WARP_ONE * WARP_ONE / 2;
    UNROLL
    for (int i = 0; i < 4; i++) {
        const int x = left + i % 2, y = top + i / 2;
        const bool inside = x >= 0 && x < area.width && y >= 0 && y < area.height;
        sum += (i % 2 ? right_weight : WARP_ONE - right_weight) *
               (i / 2 ? lower_weight : WARP_ONE - lower_weight) *
               (inside ? deep_read(reader, x, y) : warp->outside.c[0]);
    }
    return sum >> 2 * WARP_BITS;
}

/* Scales a level, and writes it to pixel (x, y) of the target's picture. */
PIXEL_FN void deep_write(const struct step_target *t, uint8_t *output, int x, int y, int level)
{
    const struct deep_scale *s = &t->deep;
    const int sign = s->white < s->black ? -1 : 1, span = sign * (s->white - s->black);
    const uint32_t above = clamp_int(sign * (level - s->black), 0, span);
    uint8_t *to = output + t->offset + (t->picture.y + y) * t->row_stride +
                  (t->picture.x + x) * t->pixel_stride;
    if (t->top) {
        *(uint16_t *)to = (uint16_t)(t->top == span ? above : (above * t->top + span / 2) / span);
        return;
    }
    /* In single precision, step by step, as NumPy does it. The fourth channel is opaque. */
    const float fraction = (float)above / (float)span;
    for (int c = 0; c < t->channels; c++, to += t->channel_stride) {
        const float value = ((c == 3 ? 1 : fraction) - s->mean[c]) / s->std[c];
        if (t->sample_size == 2)
            *(uint16_t *)to = half_from_float(value);
        else
            *(float *)to = value;
    }
}

#endif
