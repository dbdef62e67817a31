#include "backend/cpu/to_yuv.h"

#include <string.h>

#include "backend/cpu/vectorized.h"

/* Parts a run's channels, since compilers do not vectorise a loop that loads six bytes a round. */
PIXEL_FN void split(const uint8_t *from, int count, uint8_t planes[3][RUN_PIXELS])
{
    for (int x = 0; x < count; x++)
        for (int c = 0; c < 3; c++)
            planes[c][x] = *from++;
}

PIXEL_FN void make_run(const struct step *step, const struct step_memory *memory, int left,
                       int pair)
{
    const struct rgb_matrix matrix = step->to_yuv.matrix;
    const int count = MIN(RUN_PIXELS, step->source.region.width - left);
    uint8_t rgb[2][3][RUN_PIXELS], y[2][RUN_PIXELS], u[RUN_PIXELS / 2], v[RUN_PIXELS / 2];
    for (int i = 0; i < 2; i++)
        split(rows_in_place(step, memory, left, 2 * pair + i), count, rgb[i]);

    for (ptrdiff_t x = 0; x < count / 2; x++) {
        const struct yuv_cell cell = yuv_convert(&matrix, (uint8_t *)rgb[0] + 2 * x,
                                                 (uint8_t *)rgb[1] + 2 * x, 1, RUN_PIXELS);
        for (int i = 0; i < 4; i++)
            y[i / 2][2 * x + i % 2] = (uint8_t)cell.y[i / 2][i % 2];
        u[x] = (uint8_t)cell.u;
        v[x] = (uint8_t)cell.v;
    }

    const struct yuv_rows rows = yuv_rows_for(&step->to_yuv, pair);
    for (int i = 0; i < 2; i++)
        memcpy(rows_target(step, memory, rows.y[i]) + left, y[i], count);
    if (step->to_yuv.is_planar) {
        memcpy(rows_target(step, memory, rows.u) + left / 2, u, count / 2);
        memcpy(rows_target(step, memory, rows.v) + left / 2, v, count / 2);
        return;
    }
    uint8_t *to = rows_target(step, memory, rows.u) + left;
    for (int x = 0; x < count / 2; x++) {
        *to++ = u[x];
        *to++ = v[x];
    }
}

PIXEL_FN void to_yuv(const struct step *step, const struct step_memory *memory)
{
    const struct rect region = step->source.region;
    for (int pair = 0; pair < region.height / 2 && !is_cancelled(memory->cancelled); pair++)
        for (int left = 0; left < region.width; left += RUN_PIXELS)
            make_run(step, memory, left, pair);
}

VECTORIZED_STEP(cpu_to_yuv, to_yuv)
