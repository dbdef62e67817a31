/*
 * libdeflate's level 1 is nearly twice as quick as level 2, and does as well on a photograph or on
 * anything grey. But it keeps few candidates and finds no match of under 4 bytes, so text and
 * drawings in colour come out up to half as large again. They get level 2. The purest are not
 * filtered, which would only hide their few colours, and have a compressor of their own.
 *
 * A drawing is told by its edges: it steps sharply to colours that it has used before. A photograph
 * repeats colours only where it is smooth.
 *
 * Most photographs need no matches at all. Their filtered bytes repeat only by chance, so Huffman
 * codes alone are smaller, and need no search. That is not so with flat areas, patterns, grey
 * text or weak colour, whose three channels repeat each other. A trial on some rows decides.
 */
#include "codec/png/quick/method.h"

#include <libdeflate.h>
#include <stdlib.h>

#include "codec/png/quick/blocks.h"
#include "codec/png/quick/drawing.h"

enum {
    SAMPLE_BITS = 3, /* one row in 8 is looked at */
    COLOR_BITS = 10, /* 1024 colours are remembered */
    SHARP_STEP = 8,  /* in levels of green */

    /* Both were chosen by measuring photographs, text, and mixtures of the two. */
    LEAST_DRAWN_PERCENT = 15,      /* of the changes, for level 2 */
    LEAST_DRAWN_PER_NEW_COLOR = 3, /* for no filter */

    LEAST_SAVED_PERCENT = 2, /* of the size, for matches to be worth their time */
};

/* Counts of the pixels that differ from the one to their left. */
struct changes {
    size_t all;
    size_t drawn;      /* sharp steps to a colour that was seen lately */
    size_t new_colors; /* steps to any other colour */
};

/* Knuth's multiplicative hash. */
static uint32_t hash(uint32_t value, int bits)
{
    return value * 0x9e3779b1u >> (32 - bits);
}

/* Evenly spaced rows could all fall between lines of text. */
static bool is_sampled(int y)
{
    return hash(y, SAMPLE_BITS) == 0;
}

static struct changes count_changes(const struct png_rows *rows)
{
    const int step = rows->pixel_bytes;
    uint32_t seen[1 << COLOR_BITS] = {0};
    struct changes changes = {0};
    for (int y = 0; y < rows->height; y++) {
        if (!is_sampled(y))
            continue;
        const uint8_t *row = rows->data + y * rows->pitch;
        uint32_t previous = 0;
        for (const uint8_t *p = row + step; p < row + rows->row_bytes; p += step) {
            const uint32_t color = p[0] | p[1] << 8 | p[2] << 16;
            uint32_t *slot = &seen[hash(color, COLOR_BITS)];
            changes.all += color != previous;
            changes.drawn += (*slot == color) & (abs(p[1] - p[1 - step]) >= SHARP_STEP);
            changes.new_colors += *slot != color;
            *slot = previous = color;
        }
    }
    return changes;
}

static size_t deflate_at_level(int level, struct bytes in, uint8_t *to, size_t capacity)
{
    struct libdeflate_compressor *compressor = libdeflate_alloc_compressor(level);
    if (!compressor)
        return 0;
    const size_t size = libdeflate_deflate_compress(compressor, in.data, in.size, to, capacity);
    libdeflate_free_compressor(compressor);
    return size;
}

size_t png_deflate(enum png_method method, struct bytes in, size_t pitch, uint8_t *to,
                   size_t capacity)
{
    switch (method) {
    case METHOD_HUFFMAN:
        return deflate_literals(in, to, capacity);
    case METHOD_LEVEL_1:
        return deflate_at_level(1, in, to, capacity);
    case METHOD_LEVEL_2:
        return deflate_at_level(2, in, to, capacity);
    case METHOD_DRAWING:
        return deflate_drawing(in, pitch, to, capacity);
    }
    return 0;
}

/*
 * The sampled rows go to the start of `work`, and each trial's stream to the rest of it. Sampling
 * begins at the second row, as the first has none above it and so filters unlike the others.
 */
static bool needs_no_matches(const struct png_rows *rows, uint8_t *work)
{
    const size_t pitch = 1 + rows->row_bytes;
    struct bytes sample = {work, 0};
    for (int y = 1; y < rows->height; y++) {
        if (is_sampled(y - 1)) {
            png_filter_row(rows, y, work + sample.size);
            sample.size += pitch;
        }
    }
    const size_t capacity = pitch * rows->height - sample.size;
    const size_t without = deflate_literals(sample, work + sample.size, capacity);
    const size_t with = deflate_at_level(1, sample, work + sample.size, capacity);
    return without && 100 * with > (100 - LEAST_SAVED_PERCENT) * without;
}

enum png_method png_choose_method(const struct png_rows *rows, uint8_t *work)
{
    const bool is_gray = rows->pixel_bytes < 3;
    const struct changes c = is_gray ? (struct changes){0} : count_changes(rows);
    if (100 * c.drawn <= LEAST_DRAWN_PERCENT * c.all)
        return needs_no_matches(rows, work) ? METHOD_HUFFMAN : METHOD_LEVEL_1;
    const bool is_pure = c.drawn >= LEAST_DRAWN_PER_NEW_COLOR * c.new_colors;
    const bool can_match_row_above = 1 + rows->row_bytes <= MAX_DISTANCE;
    return is_pure && can_match_row_above ? METHOD_DRAWING : METHOD_LEVEL_2;
}
