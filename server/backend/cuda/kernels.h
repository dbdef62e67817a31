/* The kernels, behind plain C. */
#ifndef PINPIX_BACKEND_CUDA_KERNELS_H
#define PINPIX_BACKEND_CUDA_KERNELS_H

#include <cuda_runtime_api.h>

#ifdef __cplusplus
extern "C" {
#endif

#include "image/op.h"

/* A plan's memory, at addresses that kernels can use. */
struct gpu_operands {
    const uint8_t *tables; /* as plan_write_tables() wrote them; aligned to 16 */
    const uint8_t *source; /* byte `source_begin` of the decode; any alignment */
    size_t source_begin;   /* nothing outside this range is read */
    size_t source_end;
    uint8_t *between; /* device memory, aligned to 16 */
    uint8_t *output;  /* aligned to its samples */
};

struct launch {
    const struct op *ops; /* the host's copy, to size the grids. All alike in channels and width */
    unsigned op_count;
    struct gpu_operands on;
    bool source_is_host; /* reads cross a bus or miss the cache, so none should be repeated */
    int multiprocessors;
};

/* Loads the kernels now rather than in a request. Fails if none was built for this GPU. */
cudaError_t kernels_load(void);

/* Queues a fixed number of kernels, however many ops there are, and adds it to *launches. */
cudaError_t kernels_launch(const struct launch *launch, cudaStream_t stream, unsigned *launches);

#ifdef __cplusplus
}
#endif

#endif
