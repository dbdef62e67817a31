/*
 * Inverts matrices, which are given row by row. The operations are in OpenCV's order, so that an
 * inverse has the same bits. Both functions return false if there is none that doubles can hold.
 */
#ifndef PINPIX_IMAGE_MATRIX_H
#define PINPIX_IMAGE_MATRIX_H

#include <stdbool.h>

bool matrix_invert(const double m[9], double inverse[9]);
bool matrix_invert_affine(const double m[6], double inverse[9]);

#endif
