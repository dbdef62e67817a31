/* Turns filtered bytes into units on the CPU, as method/matches.h defines them. */
#ifndef PINPIX_CODEC_PNG_FIND_UNITS_H
#define PINPIX_CODEC_PNG_FIND_UNITS_H

#include "codec/png/method/survey.h"

/* It starts with `hashed_end` at 0, and the rest dirty. */
struct unit_finder {
    size_t hashed_end; /* the pieces before this have been hashed, or are out of reach */
    struct png_hash_tables tables;
    struct png_hashed hashed;
    struct png_survey survey;
};

/*
 * Appends the units of the piece at `start`, and returns their end. Pieces must come in order.
 * Its history must lie before `bytes`, with a margin.
 */
uint16_t *png_find_units(struct unit_finder *finder, const struct png_picture *picture,
                         size_t start, const uint8_t *bytes, uint16_t *to);

#endif
