/* A buffer that a local client and the server both map. One thread uses each. */
#ifndef PINPIX_FRAMES_SHARED_H
#define PINPIX_FRAMES_SHARED_H

#include "common/frame_protocol.h"
#include "pipeline/engine.h"

/* For all clients together. Each takes one of the process's descriptors. */
enum { MAX_DMA_BUFS = 1024 };

struct shared_buffer {
    struct engine *engine;
    struct buffer buffer;
    uint32_t number; /* by which its client names it */
    int fd; /* the client's memory or the export, or -1; only a dma-buf's is needed for long */
    bool is_dma_buf;
    struct device_export export; /* for ORIGIN_DEVICE */
    unsigned users;              /* its owner, and each job that names it */

    /* It counts against the pool's cap. Its owner fills this need, and the reservation for it. */
    struct buffer_need need;
    struct reservation reservation;
    struct buffer *room;
};

/* One client's buffers. */
struct shared_buffers {
    struct shared_buffer *at[FRAME_MAX_BUFFERS];
    unsigned count;
};

/* The most bytes that one buffer may have. */
size_t shared_max_size(const struct engine *engine, enum buffer_origin origin);

/*
 * Returns a buffer with one user and no memory yet, or NULL. With a descriptor, which it takes over
 * even then, it is for the client's own memory. With -1, it is for new, zeroed memory on the GPU.
 */
struct shared_buffer *shared_new(struct engine *engine, int fd, uint64_t size, struct error *err);

/* Maps or allocates the memory. Call it once the buffer has its room. */
bool shared_open(struct shared_buffer *shared, struct error *err);

/* The place of the buffer with this number. NULL, with `err` set, if there is none. */
struct shared_buffer **shared_find(struct shared_buffers *buffers, uint32_t number,
                                   struct error *err);

/* Drops one user, and frees the buffer with the last. Accepts NULL. */
void shared_drop(struct shared_buffer *shared);

#endif
