/*
 * Reusable buffers under a byte cap. All functions are thread-safe.
 *
 * Sizes are rounded up to classes, four to a doubling. A buffer that comes back waits on its
 * class's free list, because pinning a new one takes milliseconds. Idle buffers are freed only when
 * another class needs their room under the cap. Buffers are handed out dirty, so whoever shows a
 * byte to a client must have written it. Use only the size that you asked for, whatever the
 * capacity: under AddressSanitizer the rest is poisoned.
 *
 * The pool refuses nobody. Keeping the buffers in use within the cap is up to
 * admission/admission.h.
 */
#ifndef PINPIX_BASE_POOL_H
#define PINPIX_BASE_POOL_H

#include <stdatomic.h>

#include "common/status.h"

enum memory_kind {
    MEMORY_PLAIN,       /* only the CPU reaches it */
    MEMORY_GPU_VISIBLE, /* host memory in the back end's mode: pinned, mapped, managed… */
    MEMORY_DEVICE,      /* only the GPU reaches it */
    MEMORY_EXTERNAL,    /* no bytes: room under the cap for what a library or mmap() allocates */
    MEMORY_EXTERNAL_DEVICE, /* the same, for device memory */
};

/* A discrete card's memory has a cap of its own. An integrated GPU's counts as the host's. */
enum budget { BUDGET_HOST, BUDGET_DEVICE, BUDGET_COUNT };

enum buffer_origin {
    ORIGIN_POOL,
    ORIGIN_SHARED, /* a dma-buf or a memfd of a client of the frame socket */
    ORIGIN_DEVICE, /* shared, on the GPU. Its `data` is `device`, so the CPU faults on it */
};

struct buffer {
    uint8_t *data;   /* the CPU's address, page-aligned unless in a slice; NULL for MEMORY_DEVICE */
    uint8_t *device; /* the GPU's address; NULL if only copies can reach the buffer */
    size_t capacity;
    enum buffer_origin origin;
    bool in_place; /* kernels work on its pixels where they lie, rather than on a copy */

    /* For ORIGIN_POOL. */
    enum memory_kind kind;
    bool fresh;          /* allocated for its present owner, not reused */
    struct buffer *next; /* on its free list */

    /* For a client's buffer. */
    bool registered; /* with the GPU's driver */
    bool read_only;
    bool is_exact; /* it is a slice that holds just the input, as an upload does */
};

/* Describes a range of a client's buffer as a buffer. It owns nothing. */
static inline struct buffer buffer_slice(const struct buffer *whole, size_t offset, size_t size)
{
    struct buffer slice = *whole;
    slice.data = whole->data + offset;
    slice.device = whole->device ? whole->device + offset : NULL;
    slice.capacity = size;
    return slice;
}

struct allocator {
    /* Sets the addresses of a buffer whose capacity and kind are given. */
    bool (*allocate)(void *context, struct buffer *buffer, struct error *err);
    void (*release)(void *context, struct buffer *buffer);
    void *context;

    /* Once this is set, a failed GPU may still write to its buffers, so none is reused or freed. */
    const atomic_bool *lost;
};

extern const struct allocator plain_allocator;

struct pool_config {
    size_t capacity;
    size_t device_capacity; /* 0 counts device memory under `capacity` */
    struct allocator gpu;   /* for GPU-visible and device memory */
};

struct pool_usage {
    size_t capacity, allocated, in_use;
    uint64_t allocations;
};

/* One buffer that is needed, and where to put it. A size of 0 needs none. */
struct buffer_need {
    enum memory_kind kind;
    size_t size;
    struct buffer **buffer;
};

/* NULL without memory. */
struct pool *pool_create(const struct pool_config *config);

/* Frees the idle buffers. Any still in use are left alone. Accepts NULL. */
void pool_destroy(struct pool *pool);

/* The capacity of the buffer that a need of this size gets. */
size_t pool_class_size(size_t size);

enum budget pool_budget(const struct pool *pool, enum memory_kind kind);

/* Sets `bytes` to what these needs would take of each budget. */
void pool_measure(const struct pool *pool, const struct buffer_need *needs, size_t count,
                  size_t bytes[BUDGET_COUNT]);

/* Fills all the needs or none. It may have to free and allocate, which takes milliseconds. */
bool pool_get(struct pool *pool, const struct buffer_need *needs, size_t count, struct error *err);

/* Fills the need only if nothing must be pinned or freed for it. Not for MEMORY_EXTERNAL. */
bool pool_get_quickly(struct pool *pool, const struct buffer_need *need);

/* Gives *handle back and clears it. Accepts a handle that holds NULL. */
void pool_put(struct pool *pool, struct buffer **handle);

struct pool_usage pool_usage(struct pool *pool, enum budget budget);

#endif
