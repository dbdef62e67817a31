/* The loops over the bytes that have all their neighbours are such that compilers use vectors. */
#include "codec/png/filter_rows.h"

#include "base/avx2.h"

static inline struct png_neighbours inner_neighbours(const struct png_picture *picture,
                                                     const uint8_t *own)
{
    const uint8_t *above = own - picture->pitch;
    const size_t back = picture->pixel_bytes;
    return (struct png_neighbours){*own, *(own - back), *above, *(above - back)};
}

/* The row's bytes from this one on have all their neighbours. */
static uint32_t first_inner(const struct png_picture *picture, uint32_t y)
{
    return y ? picture->pixel_bytes : picture->row_bytes;
}

static enum row_filter cheapest_filter(struct png_picture picture, uint32_t y)
{
    enum { SPAN = 256 }; /* whose sums fit in 16 bits, of which a vector holds more */
    const uint8_t *row = picture.pixels + y * picture.pitch;
    uint32_t sub = 0, up = 0, paeth = 0;
    size_t x = 0;
    for (; x < first_inner(&picture, y); x++) {
        const struct png_neighbours n = png_neighbours_at(&picture, x, y);
        sub += png_filter_cost(n, ROW_SUB);
        up += png_filter_cost(n, ROW_UP);
        paeth += png_filter_cost(n, ROW_PAETH);
    }
    while (x < picture.row_bytes) {
        uint16_t span_sub = 0, span_up = 0, span_paeth = 0;
        for (const size_t end = MIN(x + SPAN, picture.row_bytes); x < end; x++) {
            const struct png_neighbours n = inner_neighbours(&picture, row + x);
            span_sub += png_filter_cost(n, ROW_SUB);
            span_up += png_filter_cost(n, ROW_UP);
            span_paeth += png_filter_cost(n, ROW_PAETH);
        }
        sub += span_sub;
        up += span_up;
        paeth += span_paeth;
    }
    return png_cheapest_filter(sub, up, paeth);
}

static enum row_filter choose_filter(struct row_filterer *f)
{
    const struct png_picture *picture = f->picture;
    const uint8_t *row = picture->pixels + f->y * picture->pitch;
    struct png_color_set colors;
    if (f->y % PNG_BAND_ROWS == 0)
        f->is_drawing = png_band_is_drawing(picture, f->y, &colors);
    if (f->y && memcmp(row, row - picture->pitch, picture->row_bytes) == 0)
        return ROW_UP;
    return f->is_drawing ? ROW_NONE : cheapest_filter(*picture, f->y);
}

PIXEL_FN void apply(struct png_picture picture, enum row_filter filter, uint32_t y, size_t x,
                    size_t end, uint8_t *restrict to)
{
    const uint8_t *row = picture.pixels + y * picture.pitch;
    for (; x < MIN(first_inner(&picture, y), end); x++)
        *to++ = png_filtered(png_neighbours_at(&picture, x, y), filter);
    for (; x < end; x++)
        *to++ = png_filtered(inner_neighbours(&picture, row + x), filter);
}

static void swap_pairs(uint8_t *bytes, size_t size)
{
    for (size_t i = 0; i < size; i += 2) {
        const uint8_t first = bytes[i];
        bytes[i] = bytes[i + 1];
        bytes[i + 1] = first;
    }
}

static size_t filter_span(struct row_filterer *f, uint8_t *to)
{
    const struct png_picture picture = *f->picture;
    const uint32_t x = f->x, y = f->y, end = MIN(x + MAX_FILTERED_SPAN - 2, picture.row_bytes);
    if (x == 0)
        *to++ = f->filter = choose_filter(f);

    if (f->filter == ROW_SUB)
        apply(picture, ROW_SUB, y, x, end, to);
    else if (f->filter == ROW_UP)
        apply(picture, ROW_UP, y, x, end, to);
    else if (f->filter == ROW_PAETH)
        apply(picture, ROW_PAETH, y, x, end, to);
    else
        memcpy(to, picture.pixels + y * picture.pitch + x, end - x);
    if (picture.swap)
        swap_pairs(to, end - x);

    f->x = end == picture.row_bytes ? 0 : end;
    f->y += f->x == 0;
    return end - x + (x == 0);
}

DEFINE_WITH_AVX2(size_t, png_filter_span, (struct row_filterer * f, uint8_t *to), filter_span, f,
                 to)
