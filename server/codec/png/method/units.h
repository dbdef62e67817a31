/*
 * The search for matches turns the filtered bytes into 16-bit *units*. A literal is one unit, which
 * is its byte. A match is two: its length and its distance. Each unit becomes one Huffman code.
 */
#ifndef PINPIX_CODEC_PNG_METHOD_UNITS_H
#define PINPIX_CODEC_PNG_METHOD_UNITS_H

#include "codec/png/method/picture.h"
#include "codec/png/method/team.h"

enum {
    PNG_MAX_MATCH = 258,
    PNG_MAX_DISTANCE = 32768,

    PNG_LENGTH_UNIT = 256 - 3,      /* plus a length from 3 on */
    PNG_DISTANCE_UNIT = 0x8000 - 1, /* plus a distance */

    /* Deflate's two alphabets, one after the other. Each ends in two symbols that are never used.
     */
    PNG_END_SYMBOL = 256,
    PNG_FIRST_DISTANCE_SYMBOL = 288,
    PNG_SYMBOLS = 320,
};

/* A block that would begin with a distance leaves that to the block before, which has its length.
 */
TEAM_FN bool png_is_distance(uint32_t unit)
{
    return unit > PNG_DISTANCE_UNIT;
}

/* A unit is written as its symbol's code, and then some bits as they are. */
struct png_symbol {
    uint32_t index, extra, extra_count;
};

/* Each doubling of the number has 2^precision symbols. */
TEAM_FN struct png_symbol png_logarithmic_symbol(uint32_t first, uint32_t number,
                                                 uint32_t precision)
{
    struct png_symbol symbol;
    symbol.extra_count = highest_set_bit(number >> precision | 1);
    symbol.extra = number & ((1U << symbol.extra_count) - 1);
    symbol.index = first + (symbol.extra_count << precision) + (number >> symbol.extra_count);
    return symbol;
}

TEAM_FN struct png_symbol png_distance_symbol(uint32_t unit)
{
    return png_logarithmic_symbol(PNG_FIRST_DISTANCE_SYMBOL, unit % PNG_MAX_DISTANCE, 1);
}

TEAM_FN struct png_symbol png_symbol_of(uint32_t unit)
{
    const struct png_symbol literal = {unit, 0, 0}, longest = {285, 0, 0};
    if (unit < PNG_END_SYMBOL)
        return literal;
    if (png_is_distance(unit))
        return png_distance_symbol(unit);
    if (unit == PNG_LENGTH_UNIT + PNG_MAX_MATCH)
        return longest;
    return png_logarithmic_symbol(PNG_END_SYMBOL + 1, unit % 256, 2);
}

/* The `extra_count` of a symbol. */
TEAM_FN uint32_t png_extra_bits(uint32_t index)
{
    if (index >= PNG_FIRST_DISTANCE_SYMBOL)
        return MAX((index - PNG_FIRST_DISTANCE_SYMBOL) / 2, 1U) - 1;
    return index >= 265 && index < 285 ? (index - 261) / 4 : 0;
}

#endif
