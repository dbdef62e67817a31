/*
 * Decides from samples whether a piece is worth searching for matches. A photograph's bytes repeat
 * only by chance, and such matches cost more bits than they save. So most of its pieces are written
 * as literals. But matches pay in flat areas, in patterns, and wherever the bytes of a pixel follow
 * from each other, as with grey text or weak colour.
 *
 * The thresholds come from measuring photographs, icons and screenshots. Each function here is for
 * a whole team.
 */
#ifndef PINPIX_CODEC_PNG_METHOD_SURVEY_H
#define PINPIX_CODEC_PNG_METHOD_SURVEY_H

#include "codec/png/method/matches.h"

enum { PNG_SURVEY_BITS = 11, PNG_SAMPLES = 256, PNG_SURE_MATCH = 32 };

struct png_survey {
    uint32_t by_hash[1 << PNG_SURVEY_BITS], by_byte[256];
    uint16_t samples[PNG_SAMPLES];
};

/* Whether the bytes at a position are too many to repeat by chance. It must have that many left. */
TEAM_FN bool png_surely_repeats(const uint8_t *here, uint32_t distance)
{
    return png_match_length(here, distance, PNG_SURE_MATCH) == PNG_SURE_MATCH;
}

TEAM_FN bool png_has_flat_areas(const struct png_piece *piece)
{
    enum { SPACING = 61, LEAST_PERCENT = 8 };
    const uint32_t samples = piece->size / SPACING;
    uint32_t flat = 0;
    TEAM_FOR (i, samples)
        flat += png_surely_repeats(piece->bytes + piece->first + i * SPACING, piece->pixel_bytes);
    return 100 * team_sum(flat) >= LEAST_PERCENT * samples;
}

/*
 * The shortest distance at which the piece's middle repeats earlier bytes, or 0. It hashes STRIDE
 * positions in a row, and looks up every STRIDEth position before them. That tries each distance
 * once.
 */
TEAM_FN uint32_t png_find_period(const struct png_piece *piece, struct png_survey *work)
{
    enum { STRIDE = 128 };
    if (piece->size < 2 * (STRIDE + PNG_SURE_MATCH))
        return 0;
    const uint8_t *middle = piece->bytes + piece->size / 2;
    const uint32_t reach =
        MIN(piece->history + piece->size / 2, (uint32_t)PNG_MAX_DISTANCE - STRIDE);
    TEAM_FOR (i, COUNT_OF(work->by_hash))
        work->by_hash[i] = 0;
    team_sync();
    TEAM_FOR (i, STRIDE)
        team_raise(&work->by_hash[png_hash(load_8_bytes(middle + i), PNG_SURVEY_BITS)], i);
    team_sync();

    uint32_t best = 0;
    TEAM_FOR (i, reach / STRIDE) {
        const uint8_t *earlier = middle - (i + 1) * STRIDE;
        const uint8_t *here =
            middle + work->by_hash[png_hash(load_8_bytes(earlier), PNG_SURVEY_BITS)];
        const uint32_t distance = (uint32_t)(here - earlier);
        if (png_surely_repeats(here, distance) && !png_surely_repeats(here, piece->pixel_bytes))
            best = MAX(best, png_match(PNG_SURE_MATCH, distance));
    }
    best = team_max(best);
    return best ? png_distance_of(best) : 0;
}

/* The bits that a code takes if it has this share, in sixteenths. It is within 0.15 bits. */
TEAM_FN uint32_t png_information(uint32_t uses, uint32_t total)
{
    const uint32_t high = highest_set_bit(total), low = highest_set_bit(uses);
    return 16 * (high - low) + (total << 4 >> high) - (uses << 4 >> low);
}

/*
 * Compares two costs of the sampled pixels' short strings: with a code for each byte, and with one
 * code for each string that recurs, as a match would have. The sample makes the second too low.
 */
TEAM_FN bool png_strings_repeat(const struct png_piece *piece, struct png_survey *work)
{
    enum { LENGTH_BITS = 2, LEAST_PERCENT_PER_BYTE = 4 };
    const uint32_t length = png_string_length(piece, 0), end = png_anchors_end(piece);
    const uint32_t spacing = MAX(DIV_UP(end, PNG_SAMPLES), 4U), samples = end / spacing;
    TEAM_FOR (i, COUNT_OF(work->by_hash))
        work->by_hash[i] = 0;
    TEAM_FOR (i, COUNT_OF(work->by_byte))
        work->by_byte[i] = 0;
    team_sync();
    TEAM_FOR (i, samples) {
        work->samples[i] = (uint16_t)png_next_pixel(piece, i * spacing);
        const uint64_t bytes = load_8_bytes(piece->bytes + work->samples[i]);
        team_count(&work->by_hash[png_hash(png_string_of(piece, bytes, 0), PNG_SURVEY_BITS)]);
        for (uint32_t byte = 0; byte < length; byte++)
            team_count(&work->by_byte[bytes >> 8 * byte & 255]);
    }
    team_sync();
    TEAM_FOR (i, COUNT_OF(work->by_byte))
        if (work->by_byte[i])
            work->by_byte[i] = MAX(png_information(work->by_byte[i], length * samples), 16U);
    team_sync();

    uint32_t as_bytes = 0, as_wholes = 0;
    TEAM_FOR (i, samples) {
        const uint64_t bytes = load_8_bytes(piece->bytes + work->samples[i]);
        const uint32_t uses =
            work->by_hash[png_hash(png_string_of(piece, bytes, 0), PNG_SURVEY_BITS)];
        uint32_t bits = 0;
        for (uint32_t byte = 0; byte < length; byte++)
            bits += work->by_byte[bytes >> 8 * byte & 255];
        const uint32_t matched = png_information(uses, samples) + 16 * LENGTH_BITS;
        as_bytes += bits;
        as_wholes += uses > 1 ? matched : bits;
    }
    as_bytes = team_sum(as_bytes);
    return 100 * team_sum(as_wholes) < (100 - LEAST_PERCENT_PER_BYTE * length) * as_bytes;
}

/* It may also give the piece a better `period`. */
TEAM_FN bool png_matches_pay(const struct png_picture *picture, struct png_piece *piece,
                             struct png_survey *work)
{
    /* Samples miss much of what repeats in an icon, and searching it takes little time. */
    if (png_filtered_size(picture) <= 3 * (size_t)PNG_PIECE_BYTES || png_has_flat_areas(piece))
        return true;
    const uint32_t period = png_find_period(piece, work);
    piece->period = period ? period : piece->period;
    return period || png_strings_repeat(piece, work);
}

#endif
