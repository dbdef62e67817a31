#ifndef PINPIX_BASE_COPY_H
#define PINPIX_BASE_COPY_H

#include <stddef.h>
#include <stdint.h>

/*
 * memcpy() for bytes that a GPU will read next. On x86 it stores past the caches: a copy engine
 * that must pull each line out of a core's cache runs at a third of the bus's speed.
 */
void copy_for_device(uint8_t *to, const uint8_t *from, size_t size);

#endif
