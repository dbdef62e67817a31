/* Raw and .npy results: their shape, their floats and the .npy header. */
#ifndef PINPIX_IMAGE_TENSOR_H
#define PINPIX_IMAGE_TENSOR_H

#include "common/params.h"

enum { NPY_HEADER_SIZE = 128 };

struct tensor {
    enum dtype dtype;
    int rank; /* 3, or 2 for a YUV frame; one more for a stack */
    int shape[4];
};

struct tensor tensor_make(const struct params *params, int width, int height);
int tensor_sample_size(enum dtype dtype);

/* Writes, for each channel, the bits of the float that each of the 256 byte values becomes. */
void tensor_write_floats(const struct params *params, int channels, uint32_t *floats);

void tensor_write_npy_header(const struct tensor *tensor, uint8_t header[NPY_HEADER_SIZE]);

/* IEEE half precision, rounded to nearest even. */
uint16_t half_from_float(float value);

#endif
