/* A request's body, gathered in a pool buffer. One thread at a time may call these. */
#ifndef PINPIX_HTTP_UPLOAD_H
#define PINPIX_HTTP_UPLOAD_H

#include "pipeline/job.h"

struct upload {
    /* Set these first, and the allocation's engine, group and finish(). */
    struct job *job; /* gets the buffer at the first byte; or an error */
    enum memory_kind kind;
    uint64_t length; /* as the headers give it; 0 if the body is chunked */
    size_t expected; /* what to make room for; 0 if unknown */
    size_t wanted;   /* the most to keep: what follows a raw frame is dropped */

    bool is_stored;    /* it comes from a disk, through upload_make_room() */
    size_t size;       /* bytes in the buffer */
    uint64_t received; /* counted by the caller, whether they were kept or not */

    uint8_t *aside; /* bytes that are kept outside the pool until there is a buffer */
    size_t aside_size;
    struct allocation allocation;
    struct buffer *next_buffer;
};

/* Refuses a body of this length, if it is over --max-body. */
bool upload_check_length(const struct engine *engine, uint64_t length, struct error *err);

/*
 * Takes a piece of the body, which is empty at its end, or sets the job's error. False if it needs
 * a buffer first: start its `allocation`, and offer the same piece again when that has ended.
 */
bool upload_take(struct upload *upload, struct bytes piece);

/* As upload_take() for a stored file, which the caller then puts in the buffer and counts. */
bool upload_make_room(struct upload *upload, size_t size);

/* Instead of that wait, keeps the piece outside the pool until the next. False past a limit. */
bool upload_set_aside(struct upload *upload, struct bytes piece);

/* Gives back all that the upload and its job hold. Neither may be waiting or running. */
void upload_clear(struct upload *upload);

#endif
