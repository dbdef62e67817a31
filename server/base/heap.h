/*
 * Guards the heap while a codec library works on an upload. The libraries cannot all be given an
 * allocator, so this file stands in front of the C library's. It mends three faults of theirs:
 *
 * - Given a damaged file, one may leave part of a picture as malloc() gave it, and report success.
 *   That memory last held what other clients sent. So all new memory is filled with zeros.
 * - One may allocate whatever a few bytes of the file ask for. So a block's size is limited.
 * - When an allocation fails, one may go on without a profile or a tag. So a failure is noted.
 *
 * A build with a sanitizer has only the first of these.
 */
#ifndef PINPIX_BASE_HEAP_H
#define PINPIX_BASE_HEAP_H

#include <stddef.h>

enum heap_outcome {
    HEAP_SUFFICED,
    HEAP_RAN_OUT,
    HEAP_REFUSED, /* a block was over the limit */
};

/* Guards what the calling thread allocates from now on. */
void heap_guard_begin(size_t largest_block);

/* Raises the limit, until the guard ends. */
void heap_guard_allow(size_t more);

enum heap_outcome heap_guard_end(void);

/* For a thread that has others help it: the limit for their guards, and how one of those ended. */
size_t heap_guard_limit(void);
void heap_guard_note(enum heap_outcome outcome);

#endif
