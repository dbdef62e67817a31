/* The scratch is a ring of three rows of light. Each has a reflected sample at either end. */
#include "backend/cpu/demosaic.h"

#include "backend/cpu/vectorized.h"

static size_t ring_pitch(const struct step *step)
{
    return ROUND_UP((size_t)step->target.width + 2, 32);
}

size_t cpu_demosaic_scratch_size(const struct step *step)
{
    return 3 * ring_pitch(step) * sizeof(uint16_t);
}

PIXEL_FN uint16_t *ring_row(const struct step *step, const struct step_memory *memory, int y)
{
    return (uint16_t *)memory->scratch +
           bayer_reflect(y, step->target.height) % 3 * ring_pitch(step) + 1;
}

PIXEL_FN void read_lights(int size, const uint8_t *from, int width, int black,
                          const struct bayer_gain gains[2], uint16_t *restrict to)
{
    const struct bayer_gain even = gains[0], odd = gains[1];
    for (int x = 0; x < width; x++)
        to[x] = bayer_light(
            bayer_level(from, size, x), black,
            (struct bayer_gain){x & 1 ? odd.factor : even.factor, x & 1 ? odd.limit : even.limit});
    to[-1] = to[1];
    to[width] = to[width - 2];
}

PIXEL_FN void read_row(const struct step *step, const struct step_memory *memory, int y)
{
    const struct plane *plane = &step->source.layout.planes[0];
    const struct demosaic *d = &step->demosaic;
    const uint8_t *from = memory->source + plane->offset + y * plane->pitch;
    uint16_t *to = ring_row(step, memory, y);
    if (format_describe(step->source.layout.format).bits == 8)
        read_lights(1, from, step->target.width, d->black, d->gains[y & 1], to);
    else
        read_lights(2, from, step->target.width, d->black, d->gains[y & 1], to);
}

/* The channels go to separate arrays first, for the reason that runs.h gives. */
PIXEL_FN void make_run(const uint16_t *above, const uint16_t *at, const uint16_t *below, int count,
                       bool starts_green, bool has_red, const uint8_t *curve, uint8_t *restrict to)
{
    uint8_t planes[3][RUN_PIXELS];
    uint16_t is_green = starts_green;
    for (int x = 0; x < count; x++, is_green++) {
        const struct bayer_sums sums =
            bayer_interpolate(above + x, at + x, below + x, is_green & 1);
        planes[0][x] = bayer_byte(sums.own, curve);
        planes[1][x] = bayer_byte(sums.green, curve);
        planes[2][x] = bayer_byte(sums.other, curve);
    }
    const uint8_t *red = planes[has_red ? 0 : 2], *blue = planes[has_red ? 2 : 0];
    for (int x = 0; x < count; x++) {
        *to++ = red[x];
        *to++ = planes[1][x];
        *to++ = blue[x];
    }
}

PIXEL_FN void demosaic(const struct step *step, const struct step_memory *memory)
{
    const struct demosaic *d = &step->demosaic;
    const int width = step->target.width, height = step->target.height;
    for (int y = -1; y < height && !is_cancelled(memory->cancelled); y++) {
        if (y + 1 < height)
            read_row(step, memory, y + 1);
        for (int x = 0; y >= 0 && x < width; x += RUN_PIXELS) {
            const uint16_t *above = ring_row(step, memory, y - 1) + x;
            const uint16_t *at = ring_row(step, memory, y) + x;
            const uint16_t *below = ring_row(step, memory, y + 1) + x;
            const bool green = bayer_is_green(d, x, y), red = bayer_row_has_red(d, y);
            const int count = MIN(RUN_PIXELS, width - x);
            uint8_t *to = rows_target(step, memory, y) + 3 * x;
            if (d->curve)
                make_run(above, at, below, count, green, red, memory->tables + d->curve, to);
            else
                make_run(above, at, below, count, green, red, NULL, to);
        }
    }
}

VECTORIZED_STEP(cpu_demosaic, demosaic)
