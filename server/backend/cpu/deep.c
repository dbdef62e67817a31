#include "backend/cpu/deep.h"

#include <string.h>

#include "backend/cpu/vectorized.h"
#include "image/deep.h"

/* A resize has a row of sums and its intermediate, and a lens a row of its mesh's nodes. */
size_t cpu_deep_scratch_size(const struct step *step)
{
    if (step->kind == STEP_RESIZE)
        return step->resize.x.sampling.outputs * sizeof(int64_t) +
               resize_intermediate_size(&step->resize, 1);
    return step->warp.mesh.columns * sizeof(struct mesh_node);
}

/* The second pass is deep_filter_column() for a whole row at a time, which compilers vectorise. */
PIXEL_FN void resize(const struct step *step, const struct step_memory *memory)
{
    const struct pixel_reader reader = step_reader(step, memory->source, 0);
    const struct resize r = step->resize;
    const struct step_target target = step->target;
    const int width = r.x.sampling.outputs;
    int64_t *restrict sums = (int64_t *)memory->scratch;
    int32_t *restrict intermediate = (int32_t *)(sums + width);

    int next = 0; /* rows before this are in the intermediate, or not needed */
    for (int y = 0; y < r.y.sampling.outputs; y++) {
        const struct span span = axis_spans(&r.y, memory->tables)[y];
        for (next = MAX(next, span.first); next < span.first + span.count; next++) {
            if (is_cancelled(memory->cancelled))
                return;
            for (int x = 0; x < width; x++)
                intermediate[deep_index(&r, x, next)] =
                    deep_filter_row(&r.x, memory->tables, &reader, x, next);
        }

        memset(sums, 0, width * sizeof *sums);
        for (int t = 0; t < span.count; t++) {
            const int weight = deep_weight(&r.y, axis_weights(&r.y, memory->tables, y), t);
            const int32_t *row = intermediate + deep_index(&r, 0, span.first + t);
            for (int x = 0; x < width; x++)
                sums[x] += (int64_t)weight * row[x];
        }
        for (int x = 0; x < width; x++)
            deep_write(&target, memory->output, x, y, deep_round(&r.y, sums[x]));
    }
}

PIXEL_FN void remap(const struct step *step, const struct step_memory *memory)
{
    const struct pixel_reader reader = step_reader(step, memory->source, 0);
    const struct warp_map warp = step->warp;
    const struct step_target target = step->target;
    const struct mesh *mesh = &warp.mesh;
    struct mesh_node *nodes = (struct mesh_node *)memory->scratch;

    for (int y = 0; y < target.picture.height && !is_cancelled(memory->cancelled); y++) {
        const struct warp_term row = warp_row_term(&warp, y);
        for (int i = 0; i < mesh->columns; i++)
            nodes[i] = mesh_blend(mesh_row(mesh, memory->tables, y) + i, mesh->columns,
                                  mesh_weights_at(mesh, memory->tables, y));
        for (int x = 0; x < target.picture.width; x++) {
            const struct point at =
                step->kind == STEP_LENS ? warp_interpolate(&warp, nodes + (x >> mesh->shift),
                                                           mesh_weights_at(mesh, memory->tables, x))
                : warp.is_perspective   ? warp_project(&warp, x, y)
                                        : warp_add(&warp, warp_column_term(&warp, x), row);
            deep_write(&target, memory->output, x, y, deep_remap(&warp, &reader, at));
        }
    }
}

PIXEL_FN void run(const struct step *step, const struct step_memory *memory)
{
    if (step->kind == STEP_RESIZE)
        resize(step, memory);
    else
        remap(step, memory);
    rows_write_padding(step, memory);
}

VECTORIZED_STEP(cpu_deep, run)
