/*
 * The C interface of the kernels for steps and copies. A launch_ function takes an array of items,
 * as launcher.h describes, and queues a few kernels that each process the whole array.
 */
#ifndef PINPIX_BACKEND_CUDA_KERNELS_H
#define PINPIX_BACKEND_CUDA_KERNELS_H

#include <cuda_runtime_api.h>
#include <stdlib.h>

#ifdef __cplusplus
extern "C" {
#endif

#include "image/step.h"

struct launch_context {
    cudaStream_t stream;
    int multiprocessors;
    unsigned *launches; /* incremented for each kernel launched */
};

/* A step and its memory, at addresses that kernels can use. */
struct gpu_step {
    const uint8_t *tables; /* its plan's, as plan_write_tables() wrote them; aligned to 16 */
    const uint8_t *source; /* points to decoded byte `source_begin`; any alignment */
    size_t source_begin;   /* nothing outside this range is read */
    size_t source_end;
    uint8_t *intermediate; /* its plan's; device memory, aligned to 16 */
    uint8_t *output;       /* aligned to its samples */

    const struct step *step; /* the host's copy */
    unsigned index;          /* its place among the steps at the start of `tables` */
    bool source_is_host;     /* reads are slow, so kernels should avoid repeating them */
};

/*
 * Steps that run the same kernels share their launches, and a kernel set is the number of such a
 * group. A resize has a set for each of 1, 3 and 4 channels, on bytes and on wide samples, a
 * bilinear step for 1 and 3 channels, and a warp or a lens for 1, 3 and 4. A batch launches its
 * sets in ascending order.
 */
enum {
    RESIZE_KERNEL_SETS = 6,
    FIRST_BILINEAR_SET = RESIZE_KERNEL_SETS,
    FIRST_WARP_SET = FIRST_BILINEAR_SET + 2,
    DEMOSAIC_SET = FIRST_WARP_SET + 3,
    TO_YUV_SET,
    DEEP_RESIZE_SET,
    DEEP_WARP_SET,
    KERNEL_SETS
};

static inline int kernel_set(const struct step *step)
{
    switch (step->kind) {
    case STEP_RESIZE:
        return step->is_deep ? DEEP_RESIZE_SET : step->channels / 2 * 2 + step->resize.wide;
    case STEP_BILINEAR:
        return FIRST_BILINEAR_SET + step->channels / 2;
    case STEP_WARP:
    case STEP_LENS:
        return step->is_deep ? DEEP_WARP_SET : FIRST_WARP_SET + step->channels / 2;
    case STEP_DEMOSAIC:
        return DEMOSAIC_SET;
    case STEP_TO_YUV:
        return TO_YUV_SET;
    }
    abort();
}

/* Runs steps, which must all have the same kernel set. */
cudaError_t launch_steps(const struct gpu_step *host, const struct gpu_step *device, unsigned count,
                         const struct launch_context *context);

cudaError_t load_step_kernels(void);

/* At addresses that kernels can use, which are equally far past a multiple of 16. */
struct gpu_copy {
    uint8_t *to;
    const uint8_t *from;
    size_t size;
};

/* The array may lie in mapped host memory, as each block reads only its own item, once. */
cudaError_t launch_copies(const struct gpu_copy *host, const struct gpu_copy *device,
                          unsigned count, cudaStream_t stream);

cudaError_t load_copy_kernel(void);

#ifdef __cplusplus
}
#endif

#endif
