/*
 * Queues a stream's copies between the host and the device.
 *
 * For a small copy, the call and the copy engine's start take longer than the bytes do, and a batch
 * has dozens. So those are listed, and one kernel makes them all. Large ones go to a copy engine,
 * which needs no multiprocessor. So do a lone chain's: they are few, and the stream loses several
 * microseconds each time that it changes between a kernel and a copy engine.
 *
 * cudaMemcpyBatchAsync() would do the same. But with it, an H100 at full load gave a wrong result
 * and an illegal address (driver 580).
 */
#ifndef PINPIX_BACKEND_CUDA_COPIER_H
#define PINPIX_BACKEND_CUDA_COPIER_H

#include "backend/cuda/kernels.h"
#include "backend/cuda/memory.h"

struct copier {
    const struct gpu_memory *memory;
    cudaStream_t stream;
    struct buffer list; /* of struct gpu_copy, which the kernel reads from the host */
    unsigned launched, listed;
    bool may_list; /* in the present batch */
};

/* Start with a zeroed copier. Call copier_close() even if this fails. */
bool copier_open(struct copier *copier, const struct gpu_memory *memory, cudaStream_t stream,
                 struct error *err);
void copier_close(struct copier *copier);

/* Empties the list for a new batch. The stream must be idle. */
void copier_reset(struct copier *copier, unsigned chain_count);

/*
 * Copies between `host`, which lies in `buffer`, and `device`. The copy may not be queued before
 * the next copier_flush(). Those between two flushes run in any order.
 */
bool copier_add(struct copier *copier, enum cudaMemcpyKind direction, const struct buffer *buffer,
                const uint8_t *host, uint8_t *device, size_t size, struct error *err);
bool copier_flush(struct copier *copier, struct error *err);

#endif
