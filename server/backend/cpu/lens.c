/*
 * Gives the bytes of warp_pixel(), in about half the time of cv::remap(). A run of pixels goes
 * through three loops. The first finds their positions, and the last blends; compilers vectorise
 * both. The one between only fetches each pixel's 2x2 neighbours, as a word for each row.
 */
#include "backend/cpu/lens.h"

#include <string.h>

#include "backend/cpu/vectorized.h"

enum { MAX_STEP = 1 << MESH_MAX_SHIFT, RUN = 256 };

/* The upright source, as bytes of the step's channels. */
struct picture {
    const uint8_t *data;
    size_t pitch;
    int width, height;
    uint32_t outside;
};

struct lens_run {
    float weights[4][MAX_STEP]; /* the mesh's, transposed */
    struct mesh_node nodes[RUN + 3];
    int x[RUN], y[RUN];
    uint64_t pairs[2][RUN]; /* the upper and the lower neighbours, as they lie in memory */
    uint32_t blended[RUN];
};

size_t cpu_lens_scratch_size(const struct step *step)
{
    const size_t pixels = (size_t)step->target.width * step->target.height;
    return rows_readable_in_place(step) ? 0 : row_size(step, pixels, false);
}

static struct picture read_picture(const struct step *step, const struct step_memory *memory)
{
    const struct rect area = step->warp.area;
    struct picture p = {memory->scratch, row_size(step, area.width, false), area.width, area.height,
                        0};
    for (int c = 0; c < step->channels; c++)
        p.outside |= (uint32_t)step->warp.outside.c[c] << 8 * c;
    if (rows_readable_in_place(step)) {
        p.data = rows_in_place(step, memory, 0, 0);
        p.pitch = step->source.layout.planes[0].pitch;
    } else {
        rows_read(filters_best(), step, memory, area, false, memory->scratch, p.pitch);
    }
    return p;
}

/* It fills whole cells of the mesh, so it may go past `count`. */
PIXEL_FN void find_positions(const struct warp_map *warp, const uint8_t *tables, int left, int y,
                             int count, struct lens_run *restrict run)
{
    const struct mesh *mesh = &warp->mesh;
    const int step = 1 << mesh->shift, cells = DIV_UP(count, step);
    const struct mesh_node *above = mesh_row(mesh, tables, y) + left / step;
    const struct mesh_weights down = mesh_weights_at(mesh, tables, y);
    struct mesh_node *const nodes = run->nodes;
    for (int i = 0; i < cells + 3; i++)
        nodes[i] = mesh_blend(above + i, mesh->columns, down);

    for (ptrdiff_t cell = 0; cell < cells; cell++) {
        for (ptrdiff_t i = 0; i < step; i++) {
            const struct mesh_weights across = {
                {run->weights[0][i], run->weights[1][i], run->weights[2][i], run->weights[3][i]}};
            const struct point at = warp_interpolate(warp, nodes + cell, across);
            run->x[cell * step + i] = at.x;
            run->y[cell * step + i] = at.y;
        }
    }
}

PIXEL_FN uint64_t load_word(const uint8_t *from, int size)
{
    uint64_t word = 0;
    memcpy(&word, from, size);
    return word;
}

/* For a pair that is near an edge, or beyond it. */
static uint64_t fetch_carefully(const struct picture *p, int channels, int left, int y)
{
    uint64_t pair = 0;
    for (int x = left + 1; x >= left; x--) {
        const bool inside = x >= 0 && x < p->width && y >= 0 && y < p->height;
        pair = pair << 8 * channels |
               (inside ? load_word(p->data + y * p->pitch + (size_t)x * channels, channels)
                       : p->outside);
    }
    return pair;
}

/* A word may hold a part of further pixels too, which is blended and then dropped. */
PIXEL_FN void fetch(int channels, const struct picture *p, int count, struct lens_run *restrict run)
{
    const unsigned width = MAX(p->width + 1 - DIV_UP(8, channels), 0), height = p->height - 1;
    const uint8_t *const data = p->data;
    const size_t pitch = p->pitch;
    for (int i = 0; i < count; i++) {
        const int left = run->x[i] >> WARP_BITS, top = run->y[i] >> WARP_BITS;
        if (__builtin_expect((unsigned)left < width && (unsigned)top < height, 1)) {
            const uint8_t *from = data + top * pitch + (size_t)left * channels;
            __builtin_prefetch(from + 3 * pitch); /* the processor cannot predict a curve */
            run->pairs[0][i] = load_word(from, 8);
            run->pairs[1][i] = load_word(from + pitch, 8);
        } else {
            run->pairs[0][i] = fetch_carefully(p, channels, left, top);
            run->pairs[1][i] = fetch_carefully(p, channels, left, top + 1);
        }
    }
}

/* Blends channels c and c + 2 of a pair, to 13 bits each. They lie at bits 0 and 16. */
PIXEL_FN uint32_t blend_pair(uint64_t pair, int channels, int c, uint32_t weight)
{
    const uint32_t left = (uint32_t)pair >> 8 * c & 0xff00ff;
    const uint32_t right = (uint32_t)(pair >> 8 * channels) >> 8 * c & 0xff00ff;
    return left * WARP_ONE + (right - left) * weight;
}

PIXEL_FN uint32_t blend_rows(uint32_t upper, uint32_t lower, uint32_t weight)
{
    return (upper * WARP_ONE + (lower - upper) * weight + WARP_ONE * WARP_ONE / 2) >> 2 * WARP_BITS;
}

PIXEL_FN void blend(int channels, int count, struct lens_run *restrict run)
{
    for (int i = 0; i < count; i++) {
        const uint32_t right = run->x[i] & (WARP_ONE - 1), down = run->y[i] & (WARP_ONE - 1);
        uint32_t word = 0;
        for (int c = 0; c < MIN(channels, 2); c++) {
            const uint32_t upper = blend_pair(run->pairs[0][i], channels, c, right);
            const uint32_t lower = blend_pair(run->pairs[1][i], channels, c, right);
            word |= blend_rows(upper & 0xffff, lower & 0xffff, down) << 8 * c;
            if (c + 2 < channels)
                word |= blend_rows(upper >> 16, lower >> 16, down) << 8 * (c + 2);
        }
        run->blended[i] = word;
    }
}

PIXEL_FN void make_pixels(int channels, const struct picture *p, int count,
                          struct lens_run *restrict run, uint8_t *restrict to)
{
    fetch(channels, p, count, run);
    blend(channels, count, run);
    UNROLL_4
    for (int i = 0; i < count - 1; i++, to += channels)
        memcpy(to, &run->blended[i], channels == 3 ? 4 : channels);
    memcpy(to, &run->blended[count - 1], channels);
}

PIXEL_FN void undistort(const struct step *step, const struct step_memory *memory)
{
    const struct warp_map warp = step->warp;
    const struct picture p = read_picture(step, memory);
    struct lens_run run = {0};
    for (int i = 0; i < 4 * MAX_STEP; i++)
        run.weights[i % 4][i / 4] = mesh_weights_at(&warp.mesh, memory->tables, i / 4).at[i % 4];

    for (int y = 0; y < p.height && !is_cancelled(memory->cancelled); y++) {
        for (int left = 0; left < p.width; left += RUN) {
            const int count = MIN(RUN, p.width - left);
            uint8_t *to = rows_target(step, memory, y) + row_size(step, left, false);
            find_positions(&warp, memory->tables, left, y, count, &run);
            if (step->channels == 1)
                make_pixels(1, &p, count, &run, to);
            else if (step->channels == 3)
                make_pixels(3, &p, count, &run, to);
            else
                make_pixels(4, &p, count, &run, to);
        }
    }
}

VECTORIZED_STEP(cpu_lens, undistort)
