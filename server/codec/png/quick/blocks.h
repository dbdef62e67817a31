/* Writes the blocks of a deflate stream (RFC 1951), each with Huffman codes of its own. */
#ifndef PINPIX_CODEC_PNG_QUICK_BLOCKS_H
#define PINPIX_CODEC_PNG_QUICK_BLOCKS_H

#include <stdbool.h>

#include "base/bytes.h"
#include "common/util.h"

enum { MIN_MATCH = 3, MAX_MATCH = 258, MAX_DISTANCE = 32768, LITERALS = 256 };

/* A literal byte, or a match: a copy of bytes that lie some distance back. */
struct token {
    uint16_t value;  /* the byte, or LITERALS + the length - MIN_MATCH */
    uint16_t offset; /* the distance - 1, or MAX_DISTANCE for a literal */
};

static inline struct token literal_token(uint8_t byte)
{
    return (struct token){byte, MAX_DISTANCE};
}

static inline struct token match_token(size_t length, size_t offset)
{
    return (struct token){LITERALS + length - MIN_MATCH, offset};
}

/* It writes 8 bytes at a time, at or before `limit`. If `next` gets there, output has been lost. */
struct bit_writer {
    uint8_t *next, *limit;
    uint64_t pending; /* the oldest bit is the least significant */
    unsigned count;   /* of pending bits; under 8 between calls */
};

/* False if `capacity` is too small for even one write. */
bool bit_writer_init(struct bit_writer *writer, uint8_t *to, size_t capacity);

/* The bytes written from `start` on, or 0 if output has been lost. */
size_t bit_writer_size(const struct bit_writer *writer, const uint8_t *start);

/* The last block is padded to a whole byte. */
void deflate_write_block(struct bit_writer *writer, const struct token *tokens, size_t count,
                         bool is_last);

/*
 * Writes a whole raw stream that has no matches. Returns its size, or 0 if it leaves no more than
 * 8 bytes of `capacity`.
 */
size_t deflate_literals(struct bytes in, uint8_t *to, size_t capacity);

#endif
