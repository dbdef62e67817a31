/* A codec's item has one work area in device memory, and the offsets of that area's parts. */
#ifndef PINPIX_BACKEND_CUDA_WORK_AREA_H
#define PINPIX_BACKEND_CUDA_WORK_AREA_H

#include "common/util.h"

/* Adds a part to an area that has `*size` bytes so far, and returns its offset. */
static inline size_t work_area_append(size_t *size, size_t part)
{
    const size_t offset = *size;
    *size += ROUND_UP(part, 256);
    return offset;
}

/* The part of an item's work area at one of its offsets. */
#define ITEM_AT(item, type, field) ((type *)((item)->work + (item)->field))

#endif
