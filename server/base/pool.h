/*
 * Reusable buffers under a byte cap. All functions are thread-safe.
 *
 * Sizes are rounded up to classes, four to a doubling. A released buffer waits in its class for
 * the next request; idle buffers of any class are freed when the cap needs their room. Buffers
 * come back dirty: whoever shows a byte must have written it.
 */
#ifndef PINPIX_BASE_POOL_H
#define PINPIX_BASE_POOL_H

#include "common/status.h"

enum memory_kind {
    MEMORY_PLAIN,   /* the CPU's alone */
    MEMORY_SHARED,  /* host memory that the GPU reaches: pinned, mapped, managed… */
    MEMORY_DEVICE,  /* the GPU's alone */
    MEMORY_OUTSIDE, /* not the pool's: a claim books room for a codec library or a client */
    MEMORY_KINDS,
};

/* Who decides when a buffer comes back. */
enum holder {
    HELD_BY_JOB,    /* a running one, so soon */
    HELD_BY_CLIENT, /* an upload or a reply, at the client's pace */
    HELD_BY_QUEUE,  /* a whole upload, until its job has run */
    HELD_FOR_GOOD,  /* a shared buffer */
    HOLDERS,
};

struct buffer {
    uint8_t *data;   /* the CPU's address, page-aligned; NULL for device memory */
    uint8_t *device; /* the GPU's address, if kernels can use the buffer in place */
    size_t capacity;
    enum memory_kind kind;
    bool fresh;       /* allocated for its present owner, not reused */
    const char *mode; /* of a client's buffer: its memory mode, for the stats */

    /* The pool's own. */
    enum holder holder;
    struct buffer *next;
};

/* allocate() sets the addresses of a buffer whose capacity and kind are given. */
struct allocator {
    bool (*allocate)(void *context, struct buffer *buffer, struct error *err);
    void (*release)(void *context, struct buffer *buffer);
    void *context;
};

extern const struct allocator plain_allocator;

struct pool_config {
    size_t capacity;
    size_t device_capacity; /* 0 puts device memory under `capacity`, as an integrated GPU needs */
    struct allocator gpu;   /* for shared and device memory */
};

struct pool_usage {
    size_t capacity, allocated, in_use;
    uint64_t allocations;
};

/* One buffer wanted. A size of 0 wants none. */
struct claim {
    enum memory_kind kind;
    size_t size;
    struct buffer **buffer;
};

struct pool *pool_create(const struct pool_config *config);

/* Frees the idle buffers. Any still in use are left alone. */
void pool_destroy(struct pool *pool);

/*
 * Grants all the claims or none, so that jobs cannot deadlock on a half-full pool. Waits its turn
 * until `deadline` (a clock_ms() value), then fails as busy; sooner if only loans are in the way,
 * as those may belong to requests that are queued behind it. Claims that could never fit beside
 * the `held` bytes that the caller already has fail at once, as too_many_pixels.
 */
bool pool_acquire(struct pool *pool, const struct claim *claims, size_t count, size_t held,
                  double deadline, struct error *err);

/*
 * Lends a buffer to a client, as for an upload. Never waits: one who is refused keeps a turn by
 * asking again within 100 ms. A client that has a loan already, `own`, needs no turn, and that
 * loan does not count against the clients' share.
 */
bool pool_borrow(struct pool *pool, const struct claim *claim, const struct buffer *own,
                 struct error *err);

/* Books room for a shared buffer. Together they leave a quarter of the pool. Never waits. */
bool pool_set_aside(struct pool *pool, size_t size, struct buffer **room, struct error *err);

/* Accepts NULL. */
void pool_hand_to(struct pool *pool, struct buffer *buffer, enum holder holder);

/* While paused, only clients that have a loan get another, so that loans drain. Pauses nest. */
void pool_pause_lending(struct pool *pool, bool pause);

/* Whether a loan has just been refused, or loans have just kept a job out. Lock-free. */
bool pool_is_short(const struct pool *pool);

/* Gives *handle back and clears it. Accepts NULL. */
void pool_release(struct pool *pool, struct buffer **handle);

/* Whether a buffer for this claim is idle at the moment, so that taking it would allocate nothing.
 */
bool pool_has_idle(struct pool *pool, const struct claim *claim);

void pool_usage(struct pool *pool, struct pool_usage *host, struct pool_usage *device);

/* The capacity of the buffer that a claim of this size gets. */
size_t pool_class_size(size_t size);

#endif
