/* Raw and .npy results: their shape, their floats and the .npy header. */
#ifndef PINPIX_IMAGE_TENSOR_H
#define PINPIX_IMAGE_TENSOR_H

#include "image/half.h"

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

/* The same for 16-bit words from 0 to `top`, in one channel. */
void tensor_write_words(int top, uint32_t *words);

/* Gives each channel's mean and std, on the scale of 0 to 1. */
void tensor_statistics(const struct params *params, float mean[4], float std[4]);

void tensor_write_npy_header(const struct tensor *tensor, uint8_t header[NPY_HEADER_SIZE]);

#endif
