#include "reference/reference.h"

#include <stdlib.h>

#include "image/bilinear.h"
#include "image/deep.h"
#include "image/warp_pixel.h"

/* Pixel (x, y) of the source's turned region, in the step's channels. */
static struct pixel read_pixel(const struct step *step, const struct reference_memory *memory,
                               int x, int y)
{
    const struct layout *layout = &step->source.layout;
    const struct point at = turn_point(step->source.turn, step->source.region, x, y);
    const uint8_t *rows[MAX_PLANES] = {memory->source, memory->source, memory->source};
    for (int p = 0; p < step_planes(step); p++) {
        const struct plane *plane = &layout->planes[p];
        const int row = at.y >> format_cell(layout->format, p).y_shift;
        rows[p] = memory->source + (plane->offset + row * plane->pitch - memory->source_begin);
    }
    return pixel_read(layout->format, step->channels, &step->colors, rows, at.x);
}

/* Stores a pixel of the target's channels at (x, y) of the target. */
static void put_pixel(const struct step *step, const struct reference_memory *memory, int x, int y,
                      struct pixel px)
{
    for (int c = 0; c < step->target.channels; c++)
        target_put(&step->target, memory->tables, memory->output, x, y, c, px.c[c]);
}

/* Stores a pixel of the step's channels at (x, y) of the target's picture. */
static void write_pixel(const struct step *step, const struct reference_memory *memory, int x,
                        int y, struct pixel px)
{
    const struct step_target *target = &step->target;
    put_pixel(step, memory, target->picture.x + x, target->picture.y + y,
              target_convert(target, px, step->channels, &step->colors));
}

static struct pixel filter(const struct step *step, const struct axis *axis, const uint8_t *tables,
                           const struct pixel *line, int output)
{
    const struct span span = axis_spans(axis, tables)[output];
    const int16_t *weights = axis_weights(axis, tables, output);
    int64_t sums[MAX_CHANNELS] = {0};
    for (int t = 0; t < span.count; t++)
        for (int c = 0; c < MAX_CHANNELS; c++)
            sums[c] += (int64_t)weights[t] * line[span.first + t].c[c];

    struct pixel px = {{0}};
    for (int c = 0; c < step->channels; c++)
        px.c[c] = step->resize.wide ? sum_to_wide(sums[c], axis->shift)
                                    : sum_to_byte((int32_t)sums[c], axis->shift);
    return px;
}

static size_t intermediate_index(const struct step *step, int x, int y, size_t c)
{
    return (c * step->resize.x.sampling.outputs + x) * resize_intermediate_pitch(&step->resize) +
           y - resize_first_row(&step->resize);
}

static void store_intermediate(const struct step *step, uint8_t *intermediate, int x, int y,
                               struct pixel px)
{
    for (int c = 0; c < step->channels; c++) {
        if (step->resize.wide)
            ((uint16_t *)intermediate)[intermediate_index(step, x, y, c)] = (uint16_t)px.c[c];
        else
            intermediate[intermediate_index(step, x, y, c)] = (uint8_t)px.c[c];
    }
}

static struct pixel load_intermediate(const struct step *step, const uint8_t *intermediate, int x,
                                      int y)
{
    struct pixel px = {{0}};
    for (int c = 0; c < step->channels; c++)
        px.c[c] = step->resize.wide
                      ? ((const uint16_t *)intermediate)[intermediate_index(step, x, y, c)]
                      : intermediate[intermediate_index(step, x, y, c)];
    return px;
}

static void run_resize(const struct step *step, const struct reference_memory *memory)
{
    const struct resize *resize = &step->resize;
    uint8_t *intermediate = memory->intermediate + resize->intermediate;
    struct pixel *line = calloc(MAX(resize->x.end, resize->y.end), sizeof *line);
    if (!line)
        abort();

    for (int y = resize->y.first; y < resize->y.end; y++) {
        for (int x = resize->x.first; x < resize->x.end; x++) {
            const struct pixel px = read_pixel(step, memory, x, y);
            line[x] = resize->wide ? pixel_widen(px, step->channels) : px;
        }
        for (int x = 0; x < resize->x.sampling.outputs; x++) {
            const struct pixel px = filter(step, &resize->x, memory->tables, line, x);
            store_intermediate(step, intermediate, x, y,
                               resize_clips(resize, step->channels) ? pixel_clip(px) : px);
        }
    }

    for (int x = 0; x < resize->x.sampling.outputs; x++) {
        for (int y = resize->y.first; y < resize->y.end; y++)
            line[y] = load_intermediate(step, intermediate, x, y);
        for (int y = 0; y < resize->y.sampling.outputs; y++) {
            const struct pixel px = filter(step, &resize->y, memory->tables, line, y);
            write_pixel(step, memory, x, y, resize->wide ? pixel_narrow(px, step->channels) : px);
        }
    }
    free(line);
}

static void run_deep_resize(const struct step *step, const struct reference_memory *memory)
{
    const struct pixel_reader reader = step_reader(step, memory->source, memory->source_begin);
    const struct resize *r = &step->resize;
    int32_t *intermediate = (int32_t *)(memory->intermediate + r->intermediate);
    for (int x = 0; x < r->x.sampling.outputs; x++) {
        for (int y = r->y.first; y < r->y.end; y++)
            intermediate[deep_index(r, x, y)] =
                deep_filter_row(&r->x, memory->tables, &reader, x, y);
        for (int y = 0; y < r->y.sampling.outputs; y++)
            deep_write(&step->target, memory->output, x, y,
                       deep_filter_column(r, memory->tables, intermediate, x, y));
    }
}

static void run_bilinear(const struct step *step, const struct reference_memory *memory)
{
    const struct pixel_reader reader = step_reader(step, memory->source, memory->source_begin);
    const struct sampling *across = &step->resize.x.sampling, *down = &step->resize.y.sampling;
    for (int y = 0; y < down->outputs; y++)
        for (int x = 0; x < across->outputs; x++)
            write_pixel(step, memory, x, y,
                        bilinear_pixel(&reader, step->source.layout.format, step->channels,
                                       bilinear_column_taps(across, x), bilinear_taps(down, y)));
}

static struct point warp_position(const struct step *step, const uint8_t *tables, int x, int y)
{
    const struct warp_map *warp = &step->warp;
    const struct mesh *mesh = &warp->mesh;
    if (step->kind == STEP_WARP)
        return warp->is_perspective
                   ? warp_project(warp, x, y)
                   : warp_add(warp, warp_column_term(warp, x), warp_row_term(warp, y));

    struct mesh_node nodes[4];
    for (int i = 0; i < 4; i++)
        nodes[i] = mesh_blend(mesh_row(mesh, tables, y) + (x >> mesh->shift) + i, mesh->columns,
                              mesh_weights_at(mesh, tables, y));
    return warp_interpolate(warp, nodes, mesh_weights_at(mesh, tables, x));
}

static void run_warp(const struct step *step, const struct reference_memory *memory)
{
    const struct pixel_reader reader = step_reader(step, memory->source, memory->source_begin);
    const struct warp_map *warp = &step->warp;
    for (int y = 0; y < step->target.picture.height; y++) {
        for (int x = 0; x < step->target.picture.width; x++) {
            const struct point at = warp_position(step, memory->tables, x, y);
            if (step->is_deep)
                deep_write(&step->target, memory->output, x, y, deep_remap(warp, &reader, at));
            else
                write_pixel(
                    step, memory, x, y,
                    warp_pixel(warp, &reader, step->source.layout.format, step->channels, at));
        }
    }
}

static uint16_t read_light(const struct step *step, const struct reference_memory *memory, int x,
                           int y)
{
    const struct layout *layout = &step->source.layout;
    const struct point at = {bayer_reflect(x, layout->width), bayer_reflect(y, layout->height)};
    const uint8_t *row = memory->source + (layout->planes[0].offset +
                                           at.y * layout->planes[0].pitch - memory->source_begin);
    return bayer_light(bayer_level(row, format_describe(layout->format).bits / 8, at.x),
                       step->demosaic.black, step->demosaic.gains[at.y % 2][at.x % 2]);
}

static void run_demosaic(const struct step *step, const struct reference_memory *memory)
{
    const struct demosaic *d = &step->demosaic;
    for (int y = 0; y < step->target.height; y++) {
        for (int x = 0; x < step->target.width; x++) {
            uint16_t lights[3][3];
            for (int i = 0; i < 9; i++)
                lights[i / 3][i % 3] = read_light(step, memory, x + i % 3 - 1, y + i / 3 - 1);
            const struct bayer_sums sums = bayer_interpolate(
                &lights[0][1], &lights[1][1], &lights[2][1], bayer_is_green(d, x, y));
            write_pixel(step, memory, x, y,
                        bayer_pixel(sums, bayer_row_has_red(d, y),
                                    d->curve ? memory->tables + d->curve : NULL));
        }
    }
}

static void run_to_yuv(const struct step *step, const struct reference_memory *memory)
{
    const size_t pitch = step->source.layout.planes[0].pitch;
    const bool is_planar = step->to_yuv.is_planar;
    for (int pair = 0; pair < step->source.region.height / 2; pair++) {
        const struct yuv_rows rows = yuv_rows_for(&step->to_yuv, pair);
        for (int x = 0; x < step->source.region.width; x += 2) {
            const uint8_t *upper = memory->source + 2 * pair * pitch + 3 * x;
            const struct yuv_cell cell =
                yuv_convert(&step->to_yuv.matrix, upper, upper + pitch, 3, 1);
            for (int i = 0; i < 4; i++)
                put_pixel(step, memory, x + i % 2, rows.y[i / 2],
                          (struct pixel){{cell.y[i / 2][i % 2]}});
            put_pixel(step, memory, is_planar ? x / 2 : x, rows.u, (struct pixel){{cell.u}});
            put_pixel(step, memory, is_planar ? x / 2 : x + 1, is_planar ? rows.v : rows.u,
                      (struct pixel){{cell.v}});
        }
    }
}

void reference_run(const struct step *step, const struct reference_memory *memory)
{
    for (int y = 0; step_is_padded(step) && y < step->target.height; y++)
        for (int x = 0; x < step->target.width; x++)
            put_pixel(step, memory, x, y, step_padding(step));

    switch (step->kind) {
    case STEP_RESIZE:
        (step->is_deep ? run_deep_resize : run_resize)(step, memory);
        break;
    case STEP_BILINEAR:
        run_bilinear(step, memory);
        break;
    case STEP_WARP:
    case STEP_LENS:
        run_warp(step, memory);
        break;
    case STEP_DEMOSAIC:
        run_demosaic(step, memory);
        break;
    case STEP_TO_YUV:
        run_to_yuv(step, memory);
        break;
    }
}
