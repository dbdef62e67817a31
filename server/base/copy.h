#ifndef PINPIX_BASE_COPY_H
#define PINPIX_BASE_COPY_H

#include <stddef.h>
#include <stdint.h>

/*
 * memcpy() for bytes that a GPU will read next. On x86 it stores past the caches: a copy engine
 * that must pull each line out of a core's cache runs at a third of the bus's speed.
 */
void copy_for_device(uint8_t *to, const uint8_t *from, size_t size);

/*
 * Its two halves. Waiting for the stores takes as long as copying a few kilobytes, so a run of
 * small copies waits only once. Nobody else may read the bytes before copy_finish() has returned.
 */
void copy_begin(uint8_t *to, const uint8_t *from, size_t size);
void copy_finish(void);

#endif
