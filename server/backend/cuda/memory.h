/* The pool's allocator for each memory mode, and for device memory. */
#ifndef PINPIX_BACKEND_CUDA_MEMORY_H
#define PINPIX_BACKEND_CUDA_MEMORY_H

#include "backend/cuda/device.h"

struct gpu_memory {
    int device;
    enum memory_mode mode;
    bool has_device_address; /* true of host buffers */
    bool in_place; /* kernels read and write pixels there, rather than in copies on the device */
    struct watchdog *watchdog;
};

/* The two functions of a struct allocator. Any thread may call them. */
bool gpu_allocate(const struct gpu_memory *memory, struct buffer *buffer, struct error *err);
void gpu_release(const struct gpu_memory *memory, struct buffer *buffer);

/* Pinned memory outside the pool, whatever the mode. It is mapped if memory->has_device_address. */
bool gpu_allocate_pinned(const struct gpu_memory *memory, size_t size, struct buffer *buffer,
                         struct error *err);
void gpu_free_pinned(struct buffer *buffer); /* also after a failure, or for a zeroed buffer */

/* Registers memory that the caller owns, and maps it if memory->has_device_address. Failure changes
 * nothing. */
bool gpu_register(const struct gpu_memory *memory, struct buffer *buffer, struct error *err);

/* False if the pages are still registered, and so must not be reused. */
bool gpu_unregister(const struct gpu_memory *memory, struct buffer *buffer);

/* cuda_check(), which also reports a sticky error to the watchdog. */
bool gpu_check(const struct gpu_memory *memory, cudaError_t code, const char *call,
               struct error *err);
#define GPU_CALL(memory, err, function, ...)                                                       \
    gpu_check(memory, function(__VA_ARGS__), #function, err)

#endif
