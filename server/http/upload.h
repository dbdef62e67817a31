/* A request's body, gathered in a pool buffer. */
#ifndef PINPIX_HTTP_UPLOAD_H
#define PINPIX_HTTP_UPLOAD_H

#include "base/pool.h"

struct upload {
    /* Set these first. */
    enum memory_kind kind;
    size_t limit;    /* a longer body is refused */
    size_t expected; /* what to make room for; 0 if unknown */
    size_t wanted;   /* bytes beyond these are dropped, as after a raw frame */

    struct buffer *buffer; /* taken at the first byte, not at a client's mere promise */
    size_t size;           /* bytes in the buffer */
    uint64_t copied;       /* bytes moved because it had to grow */
    uint64_t received;     /* counted by the caller, whether they were kept or not */
};

/* Refuses a body of this length. */
bool upload_check_length(const struct upload *upload, uint64_t length, struct error *err);

/* Makes room for `size` more bytes. After `busy` it may be tried again. */
bool upload_reserve(struct upload *upload, struct pool *pool, size_t size, struct error *err);

/* The room must have been reserved. */
void upload_append(struct upload *upload, struct bytes bytes);

/* Whether upload_reserve() would have to allocate memory for the GPU, which takes milliseconds. */
bool upload_must_pin(const struct upload *upload, struct pool *pool, size_t size);

#endif
