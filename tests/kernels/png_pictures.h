/* Pictures that reach all parts of the PNG encoder, and a check of what it makes of them. */
#ifndef PINPIX_TESTS_KERNELS_PNG_PICTURES_H
#define PINPIX_TESTS_KERNELS_PNG_PICTURES_H

#include "image/view.h"

/* A random format that PNG can store, at this size. Its rows may be padded. */
struct layout random_png_layout(unsigned *seed, int width, int height);

/* Fills layout->size bytes with stripes of photographs, drawings, patterns and noise. */
void paint_png_picture(unsigned *seed, const struct layout *layout, uint8_t *pixels);

/* The CPU's file, which the caller frees. Its buffers are dirty, and no larger than it asks for. */
struct bytes encode_png_on_cpu(const struct layout *layout, const uint8_t *pixels);

/* Whether libpng reads exactly these pixels from the file, without a warning. */
bool png_has_pixels(struct bytes file, const struct layout *layout, const uint8_t *pixels);

#endif
