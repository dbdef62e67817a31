/*
 * The parameters of a STEP_WARP or a STEP_LENS, and where each of its pixels lies in the source.
 *
 * The positions are those of OpenCV 4.6's warpAffine() and warpPerspective(): whole numbers of 1/32
 * pixel, with pixel centres at whole coordinates. Both back ends compute them with this code, and
 * every rounding is the one that OpenCV makes. A position may be anywhere, so whoever reads the
 * source must test it against `area`.
 */
#ifndef PINPIX_IMAGE_WARP_H
#define PINPIX_IMAGE_WARP_H

#include "image/doubles.h"
#include "image/mesh.h"

enum {
    WARP_BITS = 5, /* a position's fraction bits */
    WARP_ONE = 1 << WARP_BITS,
    WARP_TERM_BITS = 10, /* those of the two terms that an affine position is the sum of */
    WARP_FAR = 1 << 30,  /* positions are clamped to this, which is far outside any source */
};

struct warp_map {
    double inverse[9];    /* a warp's: from the result to the upright source, row by row */
    struct mesh mesh;     /* a lens's */
    struct rect area;     /* the step's region, in the upright source */
    struct pixel outside; /* what lies beyond it, in the step's channels */
    int block_width;      /* see warp_project() */
    bool is_perspective;
    bool is_nearest; /* then positions are whole pixels */
};

/* The part of an affine position that depends on the result's column alone, or on its row alone. */
struct warp_term {
    int64_t x, y;
};

PIXEL_FN int64_t warp_round_term(double pixels)
{
    return (int64_t)rint(clamp_double(pixels * (1 << WARP_TERM_BITS), 1e18));
}

PIXEL_FN struct warp_term warp_column_term(const struct warp_map *warp, int x)
{
    const struct warp_term term = {warp_round_term(warp->inverse[0] * x),
                                   warp_round_term(warp->inverse[3] * x)};
    return term;
}

/* It includes the half that makes warp_add() round to the nearest position. */
PIXEL_FN struct warp_term warp_row_term(const struct warp_map *warp, int y)
{
    const double *m = warp->inverse;
    const int half = 1 << (WARP_TERM_BITS - (warp->is_nearest ? 0 : WARP_BITS) - 1);
    const struct warp_term term = {warp_round_term(rounded_product(m[1], y) + m[2]) + half,
                                   warp_round_term(rounded_product(m[4], y) + m[5]) + half};
    return term;
}

PIXEL_FN int warp_sum(int64_t a, int64_t b, bool is_nearest)
{
    const int64_t sum = (a + b) >> (WARP_TERM_BITS - WARP_BITS), far = WARP_FAR;
    const int position = (int)CLAMP(sum, -far, far);
    return is_nearest ? position & -WARP_ONE : position;
}

/* An affine position. It takes no floating point, of which a Jetson has little in doubles. */
PIXEL_FN struct point warp_add(const struct warp_map *warp, struct warp_term column,
                               struct warp_term row)
{
    const struct point at = {warp_sum(column.x, row.x, warp->is_nearest),
                             warp_sum(column.y, row.y, warp->is_nearest)};
    return at;
}

/*
 * A perspective position. OpenCV applies the matrix at the left edge of a block of columns, and
 * then adds the rest. That order decides how a position that is exactly halfway is rounded.
 */
PIXEL_FN struct point warp_project(const struct warp_map *warp, int x, int y)
{
    const int rest = x % warp->block_width, unit = warp->is_nearest ? WARP_ONE : 1;
    double v[3];
    for (int i = 0; i < 3; i++) {
        const double *m = &warp->inverse[3 * i];
        v[i] = rounded_product(m[0], x - rest) + rounded_product(m[1], y) + m[2] +
               rounded_product(m[0], rest);
    }
    const double scale = v[2] == 0 ? 0 : (warp->is_nearest ? 1 : WARP_ONE) / v[2];
    const struct point at = {(int)rint(clamp_double(v[0] * scale, WARP_FAR >> WARP_BITS)) * unit,
                             (int)rint(clamp_double(v[1] * scale, WARP_FAR >> WARP_BITS)) * unit};
    return at;
}

/* A lens's position, from the four nodes around the pixel in its own row. */
PIXEL_FN struct point warp_interpolate(const struct warp_map *warp, const struct mesh_node *nodes,
                                       struct mesh_weights weights)
{
    const int dropped = warp->mesh.bits - WARP_BITS, kept = warp->is_nearest ? -WARP_ONE : -1;
    const int half = (warp->is_nearest ? WARP_ONE : 1) << (dropped - 1);
    const struct mesh_node node = mesh_blend(nodes, 1, weights);
    const struct point at = {(node.x + half) >> dropped & kept, (node.y + half) >> dropped & kept};
    return at;
}

#endif
