#include "image/plan_warp.h"

#include <string.h>

#include "image/matrix.h"

static bool invert(const struct params *params, unsigned index, double inverse[9],
                   struct error *err)
{
    const struct matrix_values *m = &params->warp.at[index];
    return (m->count == 6 ? matrix_invert_affine : matrix_invert)(m->at, inverse) ||
           FAIL(err, STATUS_BAD_PARAMETER,
                "warp %u is singular: it has no inverse, or none that doubles can hold", index);
}

/* The pixels of a side of this length that positions from `low` to `high` read; at least one. */
static void cover(double low, double high, int length, int *first, int *count)
{
    const int margin = 2; /* a position's second tap, and its rounding */
    *first = clamp_int((int)clamp_double(low, WARP_FAR) - margin, 0, length - 1);
    *count = clamp_int((int)clamp_double(high, WARP_FAR) + margin, *first, length - 1) - *first + 1;
}

/*
 * The part of the upright source that a warp reads, which is all that must reach the GPU. Lines
 * stay straight, so it is the box around the result's four corners. If the horizon crosses the
 * result, though, the corners bound nothing.
 */
static struct rect source_area(const double m[9], struct point result, struct point source)
{
    struct rect area = {0, 0, source.x, source.y};
    double low[2] = {INFINITY, INFINITY}, high[2] = {-INFINITY, -INFINITY};
    for (int corner = 0; corner < 4; corner++) {
        const int x = corner % 2 ? result.x - 1 : 0, y = corner / 2 ? result.y - 1 : 0;
        const double w = m[6] * x + m[7] * y + m[8];
        if (w == 0 || (w > 0) != (m[8] > 0))
            return area;
        for (int axis = 0; axis < 2; axis++) {
            const double *row = &m[3 * axis], at = (row[0] * x + row[1] * y + row[2]) / w;
            low[axis] = fmin(low[axis], at);
            high[axis] = fmax(high[axis], at);
        }
    }
    cover(low[0], high[0], source.x, &area.x, &area.width);
    cover(low[1], high[1], source.y, &area.y, &area.height);
    return area;
}

/* What a warp and a lens have in common. `area` is the part of the upright source that is read. */
static void remap_init(struct step *step, const struct plan *plan, const struct source *source,
                       struct rect area)
{
    const struct params *params = plan->params;
    const struct turn orient = geometry_orientation(params, source);
    step->warp.area = area;
    step->warp.outside =
        pixel_convert(step->colors.background, 4, step->channels, false, &step->colors);
    if (step->is_deep)
        step->warp.outside.c[0] = level_of_byte(plan->levels, step->warp.outside.c[0]);
    step->warp.is_nearest = params->filter == FILTER_NEAREST;
    step->source.region =
        turn_rect(orient, (struct rect){0, 0, source->width, source->height}, area);
    step->source.turn = orient;
    step->target.picture = (struct rect){0, 0, step->target.width, step->target.height};
}

bool warp_init(struct step *step, const struct plan *plan, const struct source *source,
               unsigned index, struct error *err)
{
    const struct params *params = plan->params;
    struct warp_map *warp = &step->warp;
    if (!invert(params, index, warp->inverse, err))
        return false;

    const struct point size = {params->width, params->height};
    const struct point upright =
        turned_size(geometry_orientation(params, source), source->width, source->height);
    step->kind = STEP_WARP;
    remap_init(step, plan, source, source_area(warp->inverse, size, upright));
    warp->block_width = 1024 / MIN(size.y, 16); /* as in cv::warpPerspective() */
    warp->is_perspective = params->warp.at[index].count == 9;
    return true;
}

void lens_init(struct step *step, struct plan *plan, const struct source *source)
{
    const struct point size = {step->target.width, step->target.height};
    step->kind = STEP_LENS;
    remap_init(step, plan, source, (struct rect){0, 0, size.x, size.y});
    step->warp.mesh = lens_choose_mesh(&plan->lens, size);
    step->warp.mesh.table = plan_reserve_table(plan, mesh_table_size(&step->warp.mesh));
}

bool warp_geometry(struct geometry *g, const struct params *params, struct error *err)
{
    *g = (struct geometry){.x.canvas = params->width, .y.canvas = params->height};
    if (!params->warp.count)
        return true;

    double m[9];
    if (!invert(params, 0, m, err))
        return false;
    g->has_to_source = params->warp.at[0].count == 6;
    /* A warp counts from the centre of the first pixel, and to_source from its corner. */
    memcpy(g->to_source, m, sizeof g->to_source);
    g->to_source[2] += 0.5 - (m[0] / 2 + m[1] / 2);
    g->to_source[5] += 0.5 - (m[3] / 2 + m[4] / 2);
    g->has_to_source &= isfinite(g->to_source[2]) && isfinite(g->to_source[5]);
    return true;
}
