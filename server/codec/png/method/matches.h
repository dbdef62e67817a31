/*
 * The search for matches in one piece of the filtered bytes. A match ends within its piece, but may
 * copy from earlier ones.
 *
 * A position has four *candidates*: the pixel before, the row above, and the places where a short
 * and a long string were last seen. The longest match among them wins. None of this depends on
 * where the tokens before it began. So the GPU can try all positions at once, while the CPU tries
 * only those at which a token begins.
 *
 * Only *anchors* are hashed: the first bytes of pixels, except inside runs. The bytes between an
 * anchor and the pixel before it share the anchor's candidates.
 */
#ifndef PINPIX_CODEC_PNG_METHOD_MATCHES_H
#define PINPIX_CODEC_PNG_METHOD_MATCHES_H

#include <stdlib.h>

#include "codec/png/method/units.h"

enum {
    PNG_HASHES = 2, /* of the short string, and of the long one */
    PNG_CANDIDATES = 2 + PNG_HASHES,
    PNG_HASH_BITS = 12,
    PNG_SHORT_MATCH = 7,
};

struct png_piece {
    const uint8_t *bytes;
    uint32_t size;
    uint32_t first;   /* no match or anchor is before this, as the first pixel has none before it */
    uint32_t start;   /* its place among all the filtered bytes, modulo 2^32 */
    uint32_t history; /* how many earlier bytes a match can reach */
    uint32_t column;  /* its first byte's place in its row */
    uint32_t pitch, pixel_bytes;
    uint32_t period; /* the pitch, unless png_matches_pay() finds a better distance */
};

TEAM_FN struct png_piece png_piece_at(const struct png_picture *picture, size_t start,
                                      const uint8_t *bytes)
{
    struct png_piece piece;
    piece.bytes = bytes;
    piece.size = (uint32_t)MIN(png_filtered_size(picture) - start, (size_t)PNG_PIECE_BYTES);
    piece.first = start ? 0 : 1 + picture->pixel_bytes;
    piece.start = (uint32_t)start;
    piece.history = (uint32_t)MIN(start, (size_t)PNG_MAX_DISTANCE);
    piece.pitch = 1 + picture->row_bytes;
    piece.period = piece.pitch <= PNG_MAX_DISTANCE ? piece.pitch : UINT32_MAX;
    piece.column = (uint32_t)(start % piece.pitch);
    piece.pixel_bytes = picture->pixel_bytes;
    return piece;
}

/* The first position from `at` on at which a pixel begins. It may be past the piece's end. */
TEAM_FN uint32_t png_next_pixel(const struct png_piece *piece, uint32_t at)
{
    const uint32_t column = (piece->column + at) % piece->pitch;
    const uint32_t next = 1 + ROUND_UP(column - 1, piece->pixel_bytes);
    return at + (!column ? 1 : next - column + (next == piece->pitch));
}

/* The short string is also the shortest match. One of 3 bytes pays only if it is a whole pixel. */
TEAM_FN uint32_t png_string_length(const struct png_piece *piece, int hash)
{
    return (piece->pixel_bytes == 3 ? 3 : 4) * (1 + hash);
}

TEAM_FN uint64_t png_string_of(const struct png_piece *piece, uint64_t bytes, int hash)
{
    return bytes << (64 - 8 * png_string_length(piece, hash));
}

/* Anchors lie before this, so that their strings end within the piece. */
TEAM_FN uint32_t png_anchors_end(const struct png_piece *piece)
{
    return MAX(piece->size, 8U) - 8;
}

/* Zero in each of 8 bytes that repeats the one at a distance. */
TEAM_FN uint64_t png_differences(const uint8_t *here, uint32_t distance)
{
    return load_8_bytes(here) ^ load_8_bytes(here - distance);
}

/* A pixel that is not in a run is an anchor. */
TEAM_FN bool png_is_in_run(const struct png_piece *piece, uint32_t at)
{
    return !png_string_of(piece, png_differences(piece->bytes + at, piece->pixel_bytes), 1);
}

/* For each hash, the key of the last anchor that had it, or 0. */
struct png_hash_tables {
    uint32_t keys[PNG_HASHES][1 << PNG_HASH_BITS];
};

/* Knuth's multiplicative hash. */
TEAM_FN uint32_t png_hash(uint64_t value, int bits)
{
    return (uint32_t)(value * 0x9e3779b97f4a7c15 >> (64 - bits));
}

TEAM_FN uint32_t *png_slot(struct png_hash_tables *tables, const struct png_piece *piece,
                           uint64_t bytes, int hash)
{
    return &tables->keys[hash][png_hash(png_string_of(piece, bytes, hash), PNG_HASH_BITS)];
}

/* What the tables hold for an anchor: its place, counted from a point that no match can reach. */
TEAM_FN uint32_t png_key(const struct png_piece *piece, uint32_t at)
{
    return PNG_MAX_DISTANCE + 1 + piece->start + at;
}

/*
 * The distance back to an earlier anchor, in the half of a word that belongs to this hash. Wherever
 * a candidate is missing or out of reach, the pixel before stands in for it.
 */
TEAM_FN uint32_t png_hashed_distance(const struct png_piece *piece, uint32_t key,
                                     uint32_t earlier_key, int hash)
{
    const uint32_t distance = key - earlier_key;
    return (distance - 1 < PNG_MAX_DISTANCE ? distance : piece->pixel_bytes) << 16 * hash;
}

TEAM_FN uint32_t png_nothing_hashed(const struct png_piece *piece)
{
    return piece->pixel_bytes << 16 | piece->pixel_bytes;
}

/* For each position, the distances that the two hashes gave. */
struct png_hashed {
    uint32_t margin_and_positions[4 + PNG_PIECE_BYTES];
};

#define PNG_HASHED(hashed) ((hashed)->margin_and_positions + 4)

TEAM_FN void png_share_distances(struct png_hashed *hashed, const struct png_piece *piece,
                                 uint32_t anchor, uint32_t distances)
{
    for (uint32_t back = 0; back < piece->pixel_bytes; back++)
        *(PNG_HASHED(hashed) + anchor - back) = distances;
}

/* A candidate's distance. */
TEAM_FN uint32_t png_candidate(const struct png_piece *piece, uint32_t at, uint32_t hashed,
                               int index)
{
    if (index < PNG_HASHES)
        return hashed >> 16 * index & 0xffff;
    return index == PNG_HASHES && piece->period <= piece->history + at ? piece->period
                                                                       : piece->pixel_bytes;
}

/* How many bytes from `here` on repeat those at a distance, up to `limit`. */
TEAM_FN uint32_t png_match_length(const uint8_t *here, uint32_t distance, uint32_t limit)
{
    uint32_t length = 0;
    while (length + 32 <= limit && !(png_differences(here + length, distance) |
                                     png_differences(here + length + 8, distance) |
                                     png_differences(here + length + 16, distance) |
                                     png_differences(here + length + 24, distance)))
        length += 32;
    for (; length < limit; length += 8) {
        const uint64_t differences = png_differences(here + length, distance);
        if (differences)
            return MIN(length + lowest_set_bit(differences) / 8, limit);
    }
    return limit;
}

/* The same without a branch, but it stops at PNG_SHORT_MATCH. */
TEAM_FN uint32_t png_short_match_length(const uint8_t *here, uint32_t distance, uint32_t limit)
{
    const uint64_t stop = (uint64_t)1 << 8 * MIN(limit, (uint32_t)PNG_SHORT_MATCH);
    return lowest_set_bit(png_differences(here, distance) | stop) / 8;
}

/* A match as one number. The longer match is greater, and then the nearer one. */
TEAM_FN uint32_t png_match(uint32_t length, uint32_t distance)
{
    return length << 16 | (0xffff - distance);
}

TEAM_FN uint32_t png_length_of(uint32_t match)
{
    return match >> 16;
}

TEAM_FN uint32_t png_distance_of(uint32_t match)
{
    return 0xffff - (match & 0xffff);
}

/*
 * The token at a position: its best match, or a literal, which has length 1. A short match from far
 * away pays only if its bytes are rare. Small differences are common, above all in a photograph.
 */
TEAM_FN uint32_t png_token(const struct png_piece *piece, uint32_t at, uint32_t match)
{
    const uint32_t length = png_length_of(match), shortest = png_string_length(piece, 0);
    if (length >= png_string_length(piece, 1))
        return match;
    uint32_t size = 2;
    for (int i = 0; i < 3; i++)
        size += abs((int8_t)piece->bytes[at + i]);
    const bool pays =
        length >= shortest && png_distance_of(match) <= 8 * size * size << 2 * (length - shortest);
    return pays ? match : png_match(1, 0);
}

/* Writes a token's units, and returns their end. */
TEAM_FN uint16_t *png_write_token(const struct png_piece *piece, uint32_t at, uint32_t token,
                                  uint16_t *to)
{
    const uint32_t length = png_length_of(token);
    if (length == 1) {
        *to++ = piece->bytes[at];
    } else {
        *to++ = (uint16_t)(PNG_LENGTH_UNIT + length);
        *to++ = (uint16_t)(PNG_DISTANCE_UNIT + png_distance_of(token));
    }
    return to;
}

#endif
