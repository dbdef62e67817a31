#include "image/lens.h"

#include <string.h>

#include "image/doubles.h"
#include "image/matrix.h"

/*
 * The mean error that a mesh may have, in pixels. Positions are rounded to 1/32 of a pixel, so
 * about one in a thousand then rounds otherwise than in OpenCV's map.
 */
#define MESH_TOLERANCE 3e-5

struct position {
    double at[2];
};

bool lens_make(struct lens *lens, const struct params *params, struct error *err)
{
    static const double identity[9] = {1, 0, 0, 0, 1, 0, 0, 0, 1};
    const double *k = params->camera_matrix.at;
    const double *r = params->rectify.count ? params->rectify.at : identity;
    const struct numbers *p =
        params->new_camera_matrix.count ? &params->new_camera_matrix : &params->camera_matrix;
    *lens = (struct lens){params->undistort, .focal = {k[0], k[4]}, .centre = {k[2], k[5]}};
    memcpy(lens->terms, params->distortion.at,
           MIN(params->distortion.count * sizeof(double), sizeof lens->terms));

    double product[9] = {0};
    for (int i = 0; i < 9; i++)
        for (int j = 0; j < 3; j++)
            product[i] += p->at[i / 3 * (p->count / 3) + j] * r[3 * j + i % 3];
    const char *singular = !matrix_invert(k, lens->to_ray)         ? "camera_matrix"
                           : !matrix_invert(r, lens->to_ray)       ? "rectify"
                           : !matrix_invert(product, lens->to_ray) ? "new_camera_matrix"
                                                                   : NULL;
    return !singular ||
           FAIL(err, STATUS_BAD_PARAMETER,
                "%s is singular: it has no inverse, or none that doubles can hold", singular);
}

/* These two move a point of the plane at distance 1 to where the lens shows it. */
static struct position distort_standard(const double *d, double x, double y)
{
    const double r2 = x * x + y * y;
    const double radial =
        (1 + ((d[4] * r2 + d[1]) * r2 + d[0]) * r2) / (1 + ((d[7] * r2 + d[6]) * r2 + d[5]) * r2);
    return (struct position){{x * radial + 2 * d[2] * x * y + d[3] * (r2 + 2 * x * x),
                              y * radial + 2 * d[3] * x * y + d[2] * (r2 + 2 * y * y)}};
}

static struct position distort_fisheye(const double *d, double x, double y)
{
    const double r = sqrt(x * x + y * y), angle = atan(r), a2 = angle * angle;
    const double scale =
        r == 0 ? 1 : angle * (1 + (((d[3] * a2 + d[2]) * a2 + d[1]) * a2 + d[0]) * a2) / r;
    return (struct position){{x * scale, y * scale}};
}

/* Where an undistorted pixel lies in the source. It may be infinite or NaN. */
static struct position locate(const struct lens *lens, int column, int row)
{
    const double *m = lens->to_ray, w = m[6] * column + m[7] * row + m[8];
    const double x = (m[0] * column + m[1] * row + m[2]) / w;
    const double y = (m[3] * column + m[4] * row + m[5]) / w;
    if (lens->model == LENS_FISHEYE && w <= 0) /* behind the camera */
        return (struct position){{-INFINITY, -INFINITY}};

    struct position p = lens->model == LENS_FISHEYE ? distort_fisheye(lens->terms, x, y)
                                                    : distort_standard(lens->terms, x, y);
    for (int axis = 0; axis < 2; axis++)
        p.at[axis] = lens->focal[axis] * p.at[axis] + lens->centre[axis];
    return p;
}

/*
 * The error of a cubic between nodes that lie `step` apart, which is at most 3/128 of their fourth
 * difference. It is infinite where the lens has no position.
 */
static double error_at(const struct lens *lens, struct point at, struct point step)
{
    static const int factors[5] = {1, -4, 6, -4, 1};
    double x = 0, y = 0;
    for (int i = 0; i < 5; i++) {
        const struct position p = locate(lens, at.x + (i - 2) * step.x, at.y + (i - 2) * step.y);
        x += factors[i] * p.at[0];
        y += factors[i] * p.at[1];
    }
    return isfinite(x + y) ? 3.0 / 128 * (fabs(x) + fabs(y)) : INFINITY;
}

/* Positions jump where rays turn from in front of the camera to behind it. */
static bool looks_behind(const struct lens *lens, struct point size)
{
    const double *w = lens->to_ray + 6;
    return fmin(w[0] * size.x, 0) + fmin(w[1] * size.y, 0) + w[2] <= 0;
}

/* The mean of error_at() over some pixels that show the source, for the coarsest mesh. */
static double mean_error(const struct lens *lens, struct point size)
{
    enum { PROBES = 4, STEP = 1 << MESH_MAX_SHIFT };
    double sum = 0;
    int count = 0;
    for (int i = 0; i < PROBES * PROBES; i++) {
        const struct point at = {(2 * (i % PROBES) + 1) * size.x / (2 * PROBES),
                                 (2 * (i / PROBES) + 1) * size.y / (2 * PROBES)};
        const struct position p = locate(lens, at.x, at.y);
        if (p.at[0] > -1 && p.at[0] < size.x && p.at[1] > -1 && p.at[1] < size.y) {
            sum += error_at(lens, at, (struct point){STEP, 0}) +
                   error_at(lens, at, (struct point){0, STEP});
            count++;
        }
    }
    return count && !looks_behind(lens, size) ? sum / count : INFINITY;
}

struct mesh lens_choose_mesh(const struct lens *lens, struct point size)
{
    /* MESH_FAR then lies beyond the longer side by at least a quarter of it. */
    struct mesh mesh = {MESH_MAX_SHIFT, .bits = 28 - ilogb(MAX(MAX(size.x, size.y), 256))};
    for (double error = mean_error(lens, size); mesh.shift && error > MESH_TOLERANCE; mesh.shift--)
        error /= 16;
    mesh.columns = ((size.x - 1) >> mesh.shift) + 4;
    mesh.rows = ((size.y - 1) >> mesh.shift) + 4;
    return mesh;
}

/* Lagrange's, at a fraction `t` of the way from the second node to the third. */
static struct mesh_weights cubic_weights(double t)
{
    return (struct mesh_weights){
        {(float)(-t * (t - 1) * (t - 2) / 6), (float)((t + 1) * (t - 1) * (t - 2) / 2),
         (float)(-(t + 1) * t * (t - 2) / 2), (float)((t + 1) * t * (t - 1) / 6)}};
}

void lens_write_mesh(const struct lens *lens, const struct mesh *mesh, uint8_t *tables)
{
    const int step = 1 << mesh->shift;
    struct mesh_weights *weights = (struct mesh_weights *)(tables + mesh->table);
    for (int i = 0; i < step; i++)
        weights[i] = cubic_weights((double)i / step);

    const double unit = 1 << mesh->bits, limit = MESH_FAR;
    struct mesh_node *node = (struct mesh_node *)(weights + step);
    for (int row = 0; row < mesh->rows; row++) {
        for (int column = 0; column < mesh->columns; column++) {
            const struct position p = locate(lens, (column - 1) * step, (row - 1) * step);
            *node++ = (struct mesh_node){(int32_t)lrint(clamp_double(p.at[0] * unit, limit)),
                                         (int32_t)lrint(clamp_double(p.at[1] * unit, limit))};
        }
    }
}

static bool all_equal(const double *a, const double *b, int count)
{
    while (count && *a++ == *b++)
        count--;
    return !count;
}

bool lens_equal(const struct lens *a, const struct lens *b)
{
    return a->model == b->model && all_equal(a->to_ray, b->to_ray, 9) &&
           all_equal(a->focal, b->focal, 2) && all_equal(a->centre, b->centre, 2) &&
           all_equal(a->terms, b->terms, 8);
}
