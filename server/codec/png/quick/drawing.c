/*
 * Text and drawings are made of long runs, and of short matches from a single pixel up. libdeflate
 * finds the latter only at levels that hash every byte of the former, which takes most of its time.
 *
 * This compressor hashes only the start of each token, and the last pixel of each match. It takes
 * the longest of three candidates: where the next 3 bytes were last seen, where the next 6 were,
 * and the row above. That last one does for upright edges what the Up filter would.
 */
#include "codec/png/quick/drawing.h"

#include <endian.h>
#include <stdlib.h>
#include <string.h>

#include "codec/png/quick/blocks.h"

enum { HASH_BITS = 13, BLOCK_TOKENS = 16384, WORD = sizeof(uint64_t) };

struct matcher {
    /* Positions, modulo 2^16. A stale one does no harm, as every candidate is compared. */
    uint16_t by_3_bytes[1 << HASH_BITS], by_6_bytes[1 << HASH_BITS];
    struct token tokens[BLOCK_TOKENS];
};

static inline uint64_t load_word(const uint8_t *p)
{
    uint64_t word;
    memcpy(&word, p, sizeof word);
    return le64toh(word);
}

/* Knuth's multiplicative hash of the `count` bytes at p. It reads a whole word. */
static inline size_t hash(const uint8_t *p, int count)
{
    return (load_word(p) << 8 * (WORD - count)) * 0x9e3779b97f4a7c15 >> (64 - HASH_BITS);
}

static inline void remember(struct matcher *m, const uint8_t *bytes, size_t at)
{
    m->by_3_bytes[hash(bytes + at, 3)] = at;
    m->by_6_bytes[hash(bytes + at, 6)] = at;
}

/*
 * Measures the match with an earlier position. The score's high half is the length. Its low half is
 * the offset's complement, so that the nearer of two equal matches wins. The comparison may read
 * a word past the limit.
 */
static inline uint32_t score(const uint8_t *bytes, size_t at, size_t earlier, size_t limit)
{
    const size_t offset = (at - 1 - earlier) % MAX_DISTANCE;
    const uint8_t *here = bytes + at, *there = here - 1 - offset;
    size_t length = 0;
    for (; length < limit; length += WORD) {
        const uint64_t differences = load_word(here + length) ^ load_word(there + length);
        if (differences) {
            length += __builtin_ctzll(differences) / 8;
            break;
        }
    }
    return MIN(length, limit) << 16 | (uint16_t)~offset;
}

/* Makes the token for the bytes at *position, and moves that past them. */
static inline struct token next_token(struct matcher *m, struct bytes in, size_t pitch,
                                      size_t *position)
{
    const size_t at = *position;
    if (at > 0 && at + WORD < in.size) {
        const size_t limit = MIN(MAX_MATCH, in.size - WORD - at);
        const uint32_t by_3 = score(in.data, at, m->by_3_bytes[hash(in.data + at, 3)], limit);
        const uint32_t by_6 = score(in.data, at, m->by_6_bytes[hash(in.data + at, 6)], limit);
        const uint32_t above = score(in.data, at, at - MIN(at, pitch), limit);
        const uint32_t best = MAX(MAX(by_3, by_6), above), length = best >> 16;
        remember(m, in.data, at);
        if (length >= MIN_MATCH) {
            *position += length;
            remember(m, in.data, *position - MIN_MATCH);
            return match_token(length, (uint16_t)~best);
        }
    }
    *position += 1;
    return literal_token(in.data[at]);
}

size_t deflate_drawing(struct bytes in, size_t pitch, uint8_t *to, size_t capacity)
{
    struct bit_writer writer;
    struct matcher *m = bit_writer_init(&writer, to, capacity) ? calloc(1, sizeof *m) : NULL;
    if (!m)
        return 0;
    size_t at = 0;
    do {
        size_t count = 0;
        while (at < in.size && count < BLOCK_TOKENS)
            m->tokens[count++] = next_token(m, in, pitch, &at);
        deflate_write_block(&writer, m->tokens, count, at == in.size);
    } while (at < in.size);
    free(m);
    return bit_writer_size(&writer, to);
}
