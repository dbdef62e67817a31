/*
 * A byte cannot be unfiltered before those to its left and above it, so one row has little work for
 * a vector. But 16 rows have, if each is one pixel behind the row above:
 *
 *     lane 0   . . . c b X        X  is made in this step
 *     lane 1   . . . a X          a  was made in the step before, in the same lane
 *     lane 2   . . . X            b  likewise, one lane up; c is the b of the step before
 *
 * So such a *band* of rows is read in slanted tiles of 16 by 16 bytes. A tile is transposed, which
 * gives each row a lane. Masks select each lane's filter.
 */
#include "base/avx2.h"
#include "codec/png/quick/filters.h"
#include "codec/png/quick/paeth.h"

#define ALWAYS_INLINE static inline __attribute__((always_inline))

enum { MAX_PIXEL_BYTES = 8 };

struct band {
    const uint8_t *from; /* the first row's filtered bytes */
    uint8_t *to;
    ptrdiff_t from_pitch, to_pitch, row_bytes;
    int height;
    const uint8_t *above; /* the row before the band; NULL if there is none */
    vector uses_left, uses_above, is_average, is_paeth;
};

/* For each byte of a pixel, oldest first: what the latest steps made, and what lay above that. */
struct history {
    vector made[MAX_PIXEL_BYTES], above[MAX_PIXEL_BYTES];
};

ALWAYS_INLINE void interleave(const vector from[LANES], vector to[LANES])
{
    for (int i = 0; i < LANES / 2; i++) {
        to[2 * i] = vector_zip_low(from[i], from[i + LANES / 2]);
        to[2 * i + 1] = vector_zip_high(from[i], from[i + LANES / 2]);
    }
}

ALWAYS_INLINE void transpose(vector tile[LANES])
{
    vector other[LANES];
    interleave(tile, other);
    interleave(other, tile);
    interleave(tile, other);
    interleave(other, tile);
}

/* With some of its inputs masked to 0, Paeth's prediction is that of None, Sub or Up. */
ALWAYS_INLINE vector predict(const struct band *b, vector left, vector above, vector corner)
{
    return paeth(left & b->uses_left, above & b->uses_above, corner & b->is_paeth) +
           (vector_mean(left, above) & b->is_average);
}

/* Takes 16 steps. `top` has the bytes that lie above lane 0. */
ALWAYS_INLINE void unfilter_tile(const struct band *b, int pixel_bytes, const uint8_t *top,
                                 vector tile[LANES], struct history *h)
{
    transpose(tile);
    UNROLL_16
    for (int i = 0; i < LANES; i++) {
        const vector above = vector_shift_in(h->made[0], top[i]);
        tile[i] += predict(b, h->made[0], above, h->above[0]);
        for (int k = 1; k < pixel_bytes; k++) {
            h->made[k - 1] = h->made[k];
            h->above[k - 1] = h->above[k];
        }
        h->made[pixel_bytes - 1] = tile[i];
        h->above[pixel_bytes - 1] = above;
    }
    transpose(tile);
}

/* The processor's own prefetching cannot follow 32 rows. Four tiles make a cache line. */
ALWAYS_INLINE void prefetch_rows(const struct band *b, ptrdiff_t x)
{
    enum { AHEAD = 192 };
    const int first = x / LANES % 4 * 4;
    for (int y = first; y < MIN(first + 4, b->height); y++) {
        __builtin_prefetch(b->from + y * b->from_pitch + x + AHEAD);
        __builtin_prefetch(b->to + y * b->to_pitch + x + AHEAD, 1);
    }
}

/* Before a row begins, its lane reads zeros and so makes zeros, which is what the filters want. */
ALWAYS_INLINE void unfilter_band_of(const struct band b, int pixel_bytes)
{
    const ptrdiff_t slant = (b.height - 1) * pixel_bytes;
    struct history history = {0};
    for (ptrdiff_t x = 0; x < b.row_bytes + slant; x += LANES) {
        const bool is_whole = b.height == LANES && x >= slant && x + LANES <= b.row_bytes;
        uint8_t top[LANES] = {0};
        vector tile[LANES];
        if (b.above)
            vector_store(top, vector_load_within(b.above, b.row_bytes, x));

        if (is_whole)
            for (int y = 0; y < LANES; y++)
                tile[y] = vector_load(b.from + y * (b.from_pitch - pixel_bytes) + x);
        else
            for (int y = 0; y < LANES; y++)
                tile[y] = y < b.height ? vector_load_within(b.from + y * b.from_pitch, b.row_bytes,
                                                            x - y * pixel_bytes)
                                       : (vector){0};

        prefetch_rows(&b, x);
        unfilter_tile(&b, pixel_bytes, top, tile, &history);

        if (is_whole)
            for (int y = 0; y < LANES; y++)
                vector_store(b.to + y * (b.to_pitch - pixel_bytes) + x, tile[y]);
        else
            for (int y = 0; y < b.height; y++)
                vector_store_within(b.to + y * b.to_pitch, b.row_bytes, x - y * pixel_bytes,
                                    tile[y]);
    }
}

/* The pixel's size is passed as a constant, so that the history can stay in registers. */
static void unfilter_band(struct band b, int pixel_bytes)
{
    vector filters = {0};
    for (int y = 0; y < b.height; y++)
        filters[y] = b.from[y * b.from_pitch - 1];
    b.is_average = (vector)(filters == ROW_AVERAGE);
    b.is_paeth = (vector)(filters == ROW_PAETH);
    b.uses_left = (vector)(filters == ROW_SUB) | b.is_paeth;
    b.uses_above = (vector)(filters == ROW_UP) | b.is_paeth;

    if (pixel_bytes == 1)
        unfilter_band_of(b, 1);
    else if (pixel_bytes == 2)
        unfilter_band_of(b, 2);
    else if (pixel_bytes == 3)
        unfilter_band_of(b, 3);
    else if (pixel_bytes == 4)
        unfilter_band_of(b, 4);
    else if (pixel_bytes == 6)
        unfilter_band_of(b, 6);
    else
        unfilter_band_of(b, 8);
}

static void add_rows(uint8_t *restrict sum, const uint8_t *a, const uint8_t *b, size_t size)
{
    for (size_t i = 0; i < size; i++)
        sum[i] = a[i] + b[i];
}

static bool unfilter(const struct png_rows *rows, const uint8_t *filtered)
{
    const size_t size = rows->row_bytes, pitch = 1 + size;
    for (int y = 0; y < rows->height; y++)
        if (filtered[y * pitch] > ROW_PAETH)
            return false;

    /* A row that does not look to the left is quicker alone, so no band starts with one. */
    for (int y = 0, count; y < rows->height; y += count) {
        const enum row_filter filter = filtered[y * pitch];
        const uint8_t *from = filtered + y * pitch + 1;
        uint8_t *to = rows->data + y * rows->pitch;
        const uint8_t *above = y ? to - rows->pitch : NULL;
        count = 1;
        if (filter == ROW_NONE) {
            memcpy(to, from, size);
        } else if (filter == ROW_UP && above) {
            add_rows(to, from, above, size);
        } else {
            count = MIN(LANES, rows->height - y);
            unfilter_band((struct band){.from = from,
                                        .to = to,
                                        .from_pitch = pitch,
                                        .to_pitch = rows->pitch,
                                        .row_bytes = size,
                                        .height = count,
                                        .above = above},
                          rows->pixel_bytes);
        }
    }
    return true;
}

DEFINE_WITH_AVX2(bool, png_unfilter, (const struct png_rows *rows, const uint8_t *filtered),
                 unfilter, rows, filtered)
