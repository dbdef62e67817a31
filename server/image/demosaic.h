/*
 * The parameters and the arithmetic of a STEP_DEMOSAIC, which turns a Bayer frame into RGB bytes.
 *
 * The window and a gain turn each sample into *light*: a level from 0 to 255 with 6 fraction bits.
 * A pixel takes the two colours that it lacks from the mean of its neighbours that have them. Four
 * lights add up to 16 bits, so vector code can work on 16-bit lanes.
 */
#ifndef PINPIX_IMAGE_DEMOSAIC_H
#define PINPIX_IMAGE_DEMOSAIC_H

#include "image/pixel.h"

enum { BAYER_WHITE = 255 << 6 };

/* Light is (level - black) * factor >> 16. Any more than `limit` levels above black give white. */
struct bayer_gain {
    uint32_t factor, limit;
};

struct demosaic {
    int red_x, red_y; /* in the top left 2x2 pixels */
    int black;
    struct bayer_gain gains[2][2]; /* by a sample's row and column, modulo 2 */
    size_t curve; /* a table of the byte for each light up to BAYER_WHITE; 0 if there is none */
};

/* Sample x of a row whose samples have `size` bytes. */
PIXEL_FN int bayer_level(const uint8_t *row, int size, ptrdiff_t x)
{
    return size == 1 ? row[x] : row[2 * x] | row[2 * x + 1] << 8;
}

PIXEL_FN uint16_t bayer_light(int level, int black, struct bayer_gain gain)
{
    const uint32_t above = MAX(level - black, 0),
                   light = MIN(above, gain.limit) * gain.factor >> 16;
    return (uint16_t)MIN(light, (uint32_t)BAYER_WHITE);
}

/* Beyond an edge lies the mirror image, without the edge itself, and so the right colour. */
PIXEL_FN int bayer_reflect(int position, int length)
{
    return position < 0 ? 1 : position < length ? position : length - 2;
}

/* Each is four times a light. `own` is red in a row that has red samples, and else blue. */
struct bayer_sums {
    uint16_t own, green, other;
};

/* The three pointers are to the lights above the pixel, at it and below it. */
PIXEL_FN struct bayer_sums bayer_interpolate(const uint16_t *above, const uint16_t *at,
                                             const uint16_t *below, bool is_green)
{
    const uint16_t beside = (uint16_t)(at[-1] + at[1]), upright = (uint16_t)(*above + *below);
    const uint16_t corners = (uint16_t)(above[-1] + above[1] + below[-1] + below[1]);
    const uint16_t itself = (uint16_t)(4 * *at);
    const struct bayer_sums sums = {is_green ? (uint16_t)(2 * beside) : itself,
                                    is_green ? itself : (uint16_t)(beside + upright),
                                    is_green ? (uint16_t)(2 * upright) : corners};
    return sums;
}

PIXEL_FN bool bayer_is_green(const struct demosaic *d, int x, int y)
{
    return (x ^ y ^ d->red_x ^ d->red_y) & 1;
}

PIXEL_FN bool bayer_row_has_red(const struct demosaic *d, int y)
{
    return (y & 1) == d->red_y;
}

/* `curve` may be NULL. */
PIXEL_FN uint8_t bayer_byte(uint16_t sum, const uint8_t *curve)
{
    return curve ? curve[(sum + 2) >> 2] : (uint8_t)((uint16_t)(sum + 128) >> 8);
}

PIXEL_FN struct pixel bayer_pixel(struct bayer_sums sums, bool row_has_red, const uint8_t *curve)
{
    const int own = bayer_byte(sums.own, curve), other = bayer_byte(sums.other, curve);
    const struct pixel px = {
        {row_has_red ? own : other, bayer_byte(sums.green, curve), row_has_red ? other : own}};
    return px;
}

#endif
