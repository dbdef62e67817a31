/* A PNG is a signature and then chunks. Each has a length, a type, a body and a checksum. */
#ifndef PINPIX_CODEC_PNG_CHUNKS_H
#define PINPIX_CODEC_PNG_CHUNKS_H

#include "base/bytes.h"

enum {
    PNG_SIGNATURE_SIZE = 8,
    CHUNK_TYPE_SIZE = 4,
    CHUNK_HEADER_SIZE = 4 + CHUNK_TYPE_SIZE,
    CHUNK_OVERHEAD = CHUNK_HEADER_SIZE + 4,
};

#define PNG_END_CHUNK "\0\0\0\0IEND\xae\x42\x60\x82"

struct chunk {
    struct bytes type, body;
    uint32_t checksum; /* as stored: the CRC of the type and the body, unless they are damaged */
};

/* For lengths and checksums. */
static inline void write_be32(uint8_t *to, uint32_t value)
{
    for (int i = 0; i < 4; i++)
        to[i] = (uint8_t)(value >> (24 - 8 * i));
}

/* Takes a chunk off the front of `rest`. Returns false at IEND, and at a truncated chunk. */
static inline bool next_chunk(struct bytes *rest, struct chunk *chunk)
{
    if (rest->size < CHUNK_OVERHEAD || BYTES_HAVE(*rest, 4, "IEND"))
        return false;
    const size_t length = read_be32(rest->data);
    if (length > rest->size - CHUNK_OVERHEAD)
        return false;
    const uint8_t *body = rest->data + CHUNK_HEADER_SIZE;
    *chunk =
        (struct chunk){{rest->data + 4, CHUNK_TYPE_SIZE}, {body, length}, read_be32(body + length)};
    *rest = bytes_after(*rest, length + CHUNK_OVERHEAD);
    return true;
}

/* The file from its first IDAT chunk on. It is empty if there is none. */
static inline struct bytes from_first_idat(struct bytes file)
{
    struct bytes rest = bytes_after(file, PNG_SIGNATURE_SIZE);
    struct chunk chunk;
    while (!BYTES_HAVE(rest, 4, "IDAT"))
        if (!next_chunk(&rest, &chunk))
            return bytes_after(rest, rest.size);
    return rest;
}

#endif
