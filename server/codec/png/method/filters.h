/*
 * A row's filter is the first of these that applies:
 *
 *  1. Up, if it repeats the row above. It then becomes zeros.
 *  2. None, if it is in a band of text or drawings. A filter would only hide their few colours.
 *  3. Whichever of Sub, Up and Paeth leaves the smallest differences.
 */
#ifndef PINPIX_CODEC_PNG_METHOD_FILTERS_H
#define PINPIX_CODEC_PNG_METHOD_FILTERS_H

#include "codec/png/method/picture.h"
#include "codec/png/method/team.h"
#include "codec/png/predict.h"

enum { PNG_BAND_ROWS = 16, PNG_COLOR_BITS = 12 };

/* A byte, and those that predict it. */
struct png_neighbours {
    uint8_t own, left, above, corner;
};

TEAM_FN struct png_neighbours png_neighbours_at(const struct png_picture *picture, uint32_t x,
                                                uint32_t y)
{
    const uint8_t *own = picture->pixels + y * picture->pitch + x;
    const bool has_left = x >= picture->pixel_bytes;
    struct png_neighbours n;
    n.own = *own;
    n.left = has_left ? *(own - picture->pixel_bytes) : 0;
    n.above = y ? *(own - picture->pitch) : 0;
    n.corner = y && has_left ? *(own - picture->pitch - picture->pixel_bytes) : 0;
    return n;
}

/* a - b, or 0 if that would be negative. */
TEAM_FN uint8_t png_excess(uint8_t a, uint8_t b)
{
    const uint8_t larger = MAX(a, b);
    return (uint8_t)(larger - b);
}

/*
 * Paeth's prediction is whichever of the three bytes is nearest to left + above - corner. That sum
 * needs 10 bits, but the choice does not, so a vector can hold 16 of these. Call the lower of left
 * and above `low`, and the other `high`. The sum is the corner's mirror image about their middle.
 * So `high` wins if the corner is in the third of their range next to `low`, or beyond it, and the
 * other way round. In the middle third the corner wins.
 */
TEAM_FN uint8_t png_paeth_of_bytes(uint8_t left, uint8_t above, uint8_t corner)
{
    const uint8_t low = MIN(left, above), high = MAX(left, above);
    const uint8_t to_low = png_excess(corner, low), to_high = png_excess(high, corner);
    const uint8_t unless_high = to_high <= png_excess(to_low, to_high) ? low : corner;
    return to_low <= png_excess(to_high, to_low) ? high : unless_high;
}

/* The encoder never chooses Average. */
TEAM_FN uint8_t png_filtered(struct png_neighbours n, enum row_filter filter)
{
    const uint8_t prediction = filter == ROW_PAETH ? png_paeth_of_bytes(n.left, n.above, n.corner)
                               : filter == ROW_SUB ? n.left
                               : filter == ROW_UP  ? n.above
                                                   : 0;
    return (uint8_t)(n.own - prediction);
}

/* The magnitude of a filtered byte, taken as signed. */
TEAM_FN uint8_t png_filter_cost(struct png_neighbours n, enum row_filter filter)
{
    const uint8_t difference = png_filtered(n, filter), negated = (uint8_t)-difference;
    return MIN(difference, negated);
}

/* Given the sums of a row's costs. */
TEAM_FN enum row_filter png_cheapest_filter(uint32_t sub, uint32_t up, uint32_t paeth)
{
    return paeth < MIN(sub, up) ? ROW_PAETH : up < sub ? ROW_UP : ROW_SUB;
}

/* A set of colours, with a bit for each hash. */
struct png_color_set {
    uint32_t bits[(1 << PNG_COLOR_BITS) / 32];
};

TEAM_FN uint32_t png_is_sharp_step(uint32_t from, uint32_t to)
{
    enum { LEAST = 8 };
    return to - from + LEAST - 1 >= 2 * LEAST - 1;
}

/* The colour of the pixel at `at`, and that of the next. */
struct png_color_pair {
    uint32_t left, right;
};

TEAM_FN struct png_color_pair png_color_pair_at(const uint8_t *at, uint32_t pixel_bytes)
{
    const uint64_t bytes = load_8_bytes(at);
    const struct png_color_pair pair = {(uint32_t)bytes & 0xffffff,
                                        (uint32_t)(bytes >> 8 * pixel_bytes) & 0xffffff};
    return pair;
}

/*
 * Whether the band of rows from `top` on is a drawing: it has flat parts, and the rest steps
 * sharply, both across and down, between few colours. A photograph repeats colours only where it is
 * smooth. Grey never counts, since it has few levels anyway. The weights come from measuring
 * photographs, icons and screenshots. For a whole team.
 */
TEAM_FN bool png_band_is_drawing(const struct png_picture *picture, uint32_t top,
                                 struct png_color_set *work)
{
    enum { SHARP_WEIGHT = 24, COLOR_WEIGHT = 16, MOST_CHANGED_PERCENT = 80 };
    const uint32_t step = picture->pixel_bytes, pairs = MAX(picture->row_bytes / step, 2U) - 2;
    const uint32_t row_step = CLAMP(pairs / 160, 1U, 6U); /* of wide rows, a few are enough */
    const uint32_t bottom = MIN(top + PNG_BAND_ROWS, picture->height);
    if (step < 3)
        return false;

    uint32_t changes = 0;
    for (uint32_t y = top; y < bottom; y += row_step) {
        const uint8_t *row = picture->pixels + y * picture->pitch;
        TEAM_FOR (x, pairs) {
            const struct png_color_pair pair = png_color_pair_at(row + (size_t)x * step, step);
            changes += pair.left != pair.right;
        }
    }
    changes = team_sum(changes);
    if (changes > (uint64_t)pairs * DIV_UP(bottom - top, row_step) * MOST_CHANGED_PERCENT / 100)
        return false;

    TEAM_FOR (i, COUNT_OF(work->bits))
        work->bits[i] = 0;
    team_sync();
    uint32_t sharp = 0, colors = 0;
    for (uint32_t y = top; y < bottom; y += row_step) {
        const uint8_t *row = picture->pixels + y * picture->pitch;
        TEAM_FOR (x, pairs) {
            const struct png_color_pair pair = png_color_pair_at(row + (size_t)x * step, step);
            if (pair.left == pair.right)
                continue;
            const uint32_t hash = pair.right * 0x9e3779b1U >> (32 - PNG_COLOR_BITS);
            const uint32_t green = pair.right >> 8 & 255, left = pair.left >> 8 & 255;
            const uint32_t above = y ? *(row + (size_t)(x + 1) * step + 1 - picture->pitch) : 0;
            sharp += png_is_sharp_step(green, left) & png_is_sharp_step(green, above);
            colors += ~team_set_bits(&work->bits[hash / 32], 1U << hash % 32) >> hash % 32 & 1;
        }
    }
    const uint32_t evidence = team_sum(SHARP_WEIGHT * sharp);
    const uint32_t needed = changes + team_sum(COLOR_WEIGHT * colors);
    return evidence > needed;
}

#endif
