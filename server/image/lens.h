/* OpenCV's models of a lens, and the mesh that stands for one. */
#ifndef PINPIX_IMAGE_LENS_H
#define PINPIX_IMAGE_LENS_H

#include "image/mesh.h"

struct lens {
    enum lens_model model;
    double to_ray[9]; /* from an undistorted pixel to its ray in the camera, row by row */
    double focal[2], centre[2];
    double terms[8]; /* of `distortion`; zeros where it ends */
};

/* Refuses matrices that have no inverse. */
bool lens_make(struct lens *lens, const struct params *params, struct error *err);

/* The coarsest mesh that is precise enough for a picture of this size. `table` is left 0. */
struct mesh lens_choose_mesh(const struct lens *lens, struct point size);

/* Writes the mesh's table, at its offset in `tables`. */
void lens_write_mesh(const struct lens *lens, const struct mesh *mesh, uint8_t *tables);

bool lens_equal(const struct lens *a, const struct lens *b);

#endif
