/*
 * The multiprocessors that the server may use: the whole GPU, or with --multiprocessors a part of
 * it, which CUDA calls a green context.
 *
 * Only the streams belong to the part. A kernel runs where its stream belongs, so the green context
 * is never made current, which only one thread at a time could do. Memory, events and kernels stay
 * in the device's primary context, which a green context shares.
 */
#ifndef PINPIX_BACKEND_CUDA_PARTITION_H
#define PINPIX_BACKEND_CUDA_PARTITION_H

#include "backend/cuda/device.h"

struct gpu_partition {
    int multiprocessors;
    struct CUgreenCtx_st *context; /* NULL for the whole GPU */
};

/*
 * Takes `wanted` multiprocessors of an open device, or all of them for 0. The driver rounds the
 * number up: on an H100, to a multiple of 8.
 */
bool gpu_partition_open(struct gpu_partition *partition, const struct device *device, int wanted,
                        struct error *err);

/* Destroy its streams first. Accepts a partition that is all zeros, or that failed to open. */
void gpu_partition_close(struct gpu_partition *partition);

/* Creates a stream whose kernels run in the partition. cudaStreamDestroy() destroys it. */
bool gpu_partition_new_stream(const struct gpu_partition *partition, bool has_priority,
                              cudaStream_t *stream, struct error *err);

#endif
