#include "image/matrix.h"

#include <float.h>
#include <math.h>
#include <string.h>

/*
 * Whether a determinant is more than the rounding error of its terms, whose magnitudes add up to
 * `terms`. That of 0.1,0.2,0,0.3,0.6,0 is not 0 in doubles, and yet the matrix is singular.
 */
static bool is_invertible(double determinant, double terms)
{
    return fabs(determinant) > 8 * DBL_EPSILON * terms;
}

static bool is_finite(const double m[9])
{
    bool ok = true;
    for (int i = 0; i < 9; i++)
        ok &= isfinite(m[i]) != 0;
    return ok;
}

bool matrix_invert_affine(const double m[6], double inverse[9])
{
    const double determinant = m[0] * m[4] - m[1] * m[3], scale = 1 / determinant;
    const double a = m[4] * scale, b = -m[1] * scale, d = -m[3] * scale, e = m[0] * scale;
    const double result[9] = {a, b, -a * m[2] - b * m[5], d, e, -d * m[2] - e * m[5], 0, 0, 1};
    memcpy(inverse, result, sizeof result);
    return is_invertible(determinant, fabs(m[0] * m[4]) + fabs(m[1] * m[3])) && is_finite(inverse);
}

bool matrix_invert(const double m[9], double inverse[9])
{
    double determinant = 0, terms = 0;
    for (int row = 0; row < 3; row++) {
        const double *next = &m[(row + 1) % 3 * 3], *last = &m[(row + 2) % 3 * 3];
        for (int column = 0; column < 3; column++) {
            const int right = (column + 1) % 3, left = (column + 2) % 3;
            const double plus = next[right] * last[left], minus = next[left] * last[right];
            inverse[3 * column + row] = plus - minus;
            if (row == 0) {
                determinant += m[column] * (plus - minus);
                terms += fabs(m[column]) * (fabs(plus) + fabs(minus));
            }
        }
    }
    for (int i = 0; i < 9; i++)
        inverse[i] *= 1 / determinant;
    return is_invertible(determinant, terms) && is_finite(inverse);
}
