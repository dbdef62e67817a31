/* A buffer that a local client and the server both map. One thread uses each. */
#ifndef PINPIX_FRAMES_SHARED_H
#define PINPIX_FRAMES_SHARED_H

#include "pipeline/process.h"

struct shared {
    struct buffer buffer;
    struct buffer *room; /* its share of the pool's cap */
    int fd;              /* until it is sent to the client; then -1 */
    uint32_t number;
    unsigned users; /* its owner, and each request that names it */
    bool given_up;  /* by its owner, who will not read it again */
    struct shared *next;
};

/* Returns zeroed memory with one user, or NULL. */
struct shared *shared_create(const struct workplace *place, uint64_t size, struct error *err);

/* Drops one user, and frees the buffer with the last. Accepts NULL. */
void shared_drop(const struct workplace *place, struct shared *shared);

#endif
