/* The pool's allocator for each memory mode, and for device memory. */
#ifndef PINPIX_BACKEND_CUDA_MEMORY_H
#define PINPIX_BACKEND_CUDA_MEMORY_H

#include "backend/cuda/device.h"

struct gpu_memory {
    int device;
    enum memory_mode mode;
    bool in_place; /* shared buffers get a device address */
    _Atomic bool *lost;
    void (*on_lost)(void);
};

/* Gives the GPU up: see backend.lost. */
void gpu_lose(const struct gpu_memory *memory);

/* Any thread may use it. `memory` must outlive it. */
struct allocator gpu_allocator(struct gpu_memory *memory);

/* Registers memory that the caller owns, in `memory`'s manner. On failure it is as it was. */
bool gpu_register(const struct gpu_memory *memory, struct buffer *buffer, struct error *err);

/* False if the pages are still registered, and so must not be reused. */
bool gpu_unregister(const struct gpu_memory *memory, struct buffer *buffer);

/* cuda_check(), which also notes a sticky error. */
bool gpu_check(const struct gpu_memory *memory, cudaError_t code, const char *call,
               struct error *err);
#define GPU_CALL(memory, err, function, ...)                                                       \
    gpu_check(memory, function(__VA_ARGS__), #function, err)

#endif
