#include "codec/png/find_units.h"

#include <wchar.h>

#include "base/avx2.h"

_Static_assert(sizeof(wchar_t) == sizeof(uint32_t), "wmemset() fills words");

/* Hashes the anchors among the pixels from `at` up to `end`. */
PIXEL_FN void hash_pixels(struct unit_finder *f, const struct png_piece *piece, uint32_t at,
                          uint32_t end)
{
    const uint32_t step = piece->pixel_bytes;
    for (; at < end; at += step) {
        if (png_is_in_run(piece, at)) {
            const uint32_t run = png_match_length(piece->bytes + at, step, end - at + 8);
            at += (run - png_string_length(piece, 1)) / step * step;
            continue;
        }
        const uint64_t bytes = load_8_bytes(piece->bytes + at);
        const uint32_t key = png_key(piece, at);
        uint32_t distances = 0;
        for (int hash = 0; hash < PNG_HASHES; hash++) {
            uint32_t *slot = png_slot(&f->tables, piece, bytes, hash);
            distances |= png_hashed_distance(piece, key, *slot, hash);
            *slot = key;
        }
        png_share_distances(&f->hashed, piece, at, distances);
    }
}

PIXEL_FN void hash_piece(struct unit_finder *f, const struct png_piece *piece)
{
    const uint32_t end = png_anchors_end(piece);
    wmemset((wchar_t *)PNG_HASHED(&f->hashed), (wchar_t)png_nothing_hashed(piece), piece->size);
    for (uint32_t at = piece->first, row_end = piece->pitch - piece->column; at < end;
         at = row_end, row_end += piece->pitch)
        hash_pixels(f, piece, png_next_pixel(piece, at), MIN(row_end, end));
}

/* A long match is measured only if the byte that it needs to beat `best` is right. */
PIXEL_FN uint32_t better_match(const uint8_t *here, uint32_t distance, uint32_t limit,
                               uint32_t best)
{
    const uint32_t last = png_length_of(best) - (distance < png_distance_of(best));
    if (last >= limit || here[last] != *(here + last - distance))
        return best;
    return MAX(best, png_match(png_match_length(here, distance, limit), distance));
}

/* The first 8 bytes of all candidates are compared without a branch, and settle most tokens. */
PIXEL_FN uint32_t best_match(const struct png_piece *piece, uint32_t at, uint32_t hashed)
{
    const uint8_t *here = piece->bytes + at;
    const uint32_t limit = MIN(piece->size - at, PNG_MAX_MATCH);
    uint32_t best = 0;
    UNROLL_4
    for (int i = 0; i < PNG_CANDIDATES; i++) {
        const uint32_t distance = png_candidate(piece, at, hashed, i);
        const uint32_t length = png_short_match_length(here, distance, limit);
        best = MAX(best, png_match(length, distance));
    }
    if (png_length_of(best) < PNG_SHORT_MATCH)
        return best;

    uint32_t distances[PNG_CANDIDATES], long_ones = 0;
    UNROLL_4
    for (int i = 0; i < PNG_CANDIDATES; i++) {
        distances[i] = png_candidate(piece, at, hashed, i);
        const bool is_new = i == PNG_CANDIDATES - 1 || distances[i] != piece->pixel_bytes;
        long_ones |= (uint32_t)(is_new & !png_differences(here, distances[i])) << i;
    }
    for (; long_ones; long_ones &= long_ones - 1)
        best = better_match(here, distances[lowest_set_bit(long_ones)], limit, best);
    return best;
}

/* `pixel_bytes` is a constant in each call, which makes the loops quicker. */
PIXEL_FN uint16_t *find_units(struct unit_finder *f, struct png_picture picture,
                              uint32_t pixel_bytes, size_t start, const uint8_t *bytes,
                              uint16_t *restrict to)
{
    picture.pixel_bytes = pixel_bytes;
    struct png_piece piece = png_piece_at(&picture, start, bytes);
    if (!png_matches_pay(&picture, &piece, &f->survey)) {
        for (size_t at = 0; at < piece.size; at++)
            *to++ = bytes[at];
        return to;
    }

    /* Pieces of literals were not hashed in their turn. */
    if (!f->hashed_end)
        memset(&f->tables, 0, sizeof f->tables);
    for (size_t next = MAX(f->hashed_end, start - piece.history); next <= start;
         next += PNG_PIECE_BYTES) {
        const struct png_piece unhashed = png_piece_at(&picture, next, bytes - (start - next));
        hash_piece(f, &unhashed);
    }
    f->hashed_end = start + PNG_PIECE_BYTES;

    uint32_t at = 0;
    for (; at < piece.first; at++)
        *to++ = bytes[at];
    while (at < piece.size) {
        const uint32_t token =
            png_token(&piece, at, best_match(&piece, at, PNG_HASHED(&f->hashed)[at]));
        to = png_write_token(&piece, at, token, to);
        at += png_length_of(token);
    }
    return to;
}

static uint16_t *find_any_units(struct unit_finder *finder, const struct png_picture *picture,
                                size_t start, const uint8_t *bytes, uint16_t *to)
{
    switch (picture->pixel_bytes) {
    case 1:
        return find_units(finder, *picture, 1, start, bytes, to);
    case 2:
        return find_units(finder, *picture, 2, start, bytes, to);
    case 3:
        return find_units(finder, *picture, 3, start, bytes, to);
    default:
        return find_units(finder, *picture, 4, start, bytes, to);
    }
}

DEFINE_WITH_AVX2(uint16_t *, png_find_units,
                 (struct unit_finder * finder, const struct png_picture *picture, size_t start,
                  const uint8_t *bytes, uint16_t *to),
                 find_any_units, finder, picture, start, bytes, to)
