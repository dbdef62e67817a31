/* Reads numbers out of file headers, at any alignment. The caller must have checked the bounds. */
#ifndef PINPIX_BASE_BYTES_H
#define PINPIX_BASE_BYTES_H

#include <stdbool.h>
#include <string.h>

#include "common/util.h"

static inline uint32_t read_be16(const uint8_t *p)
{
    return (uint32_t)p[0] << 8 | p[1];
}

static inline uint32_t read_be32(const uint8_t *p)
{
    return read_be16(p) << 16 | read_be16(p + 2);
}

static inline uint32_t read_le16(const uint8_t *p)
{
    return (uint32_t)p[1] << 8 | p[0];
}

static inline uint32_t read_le32(const uint8_t *p)
{
    return read_le16(p + 2) << 16 | read_le16(p);
}

/* Whether a string literal, which may hold zero bytes, stands at `offset`. Checks bounds. */
#define BYTES_HAVE(bytes, offset, literal)                                                         \
    ((bytes).size >= (offset) + sizeof(literal) - 1 &&                                             \
     memcmp((bytes).data + (offset), literal, sizeof(literal) - 1) == 0)

static inline bool bytes_equal(struct bytes a, struct bytes b)
{
    return a.size == b.size && memcmp(a.data, b.data, a.size) == 0;
}

static inline struct bytes bytes_after(struct bytes bytes, size_t count)
{
    return (struct bytes){bytes.data + count, bytes.size - count};
}

#endif
