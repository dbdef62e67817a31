/* Device memory for the checks. Any CUDA error ends the program. */
#ifndef PINPIX_TESTS_KERNELS_DEVICE_H
#define PINPIX_TESTS_KERNELS_DEVICE_H

#include "backend/cuda/kernels.h"

/* False, after printing a skip, if there is no GPU. */
bool device_is_there(const char *check);

void must(cudaError_t code);

/* Allocates exactly `offset` + `size` dirty bytes, and copies any `data` to the last `size`. */
void *device_new(size_t offset, const void *data, size_t size);

void device_write(void *to, const void *from, size_t size);
void device_read(void *to, const void *from, size_t size);

/* Frees all that device_new() gave. */
void device_free_all(void);

/* Launches on the default stream, as if on a GPU of this size, and counts them from 0. */
struct launch_context device_launch_context(int multiprocessors, unsigned *launches);

/* Allocated, in host memory. */
struct bytes read_file(const char *path);

#endif
