/*
 * A look-up table that decodes two AC symbols of a baseline JPEG at once, values included.
 *
 * A symbol is a Huffman code and then the bits of a value, of which the first gives the sign. Read
 * the stream up to the value's end as one number. Once the code and the sign are known, that number
 * differs from the value by a constant, the *bias*. So the rest of the value need not lie within
 * the bits that are looked up.
 */
#ifndef PINPIX_CODEC_JPEG_PAIRS_H
#define PINPIX_CODEC_JPEG_PAIRS_H

#include "image/jpeg_codes.h"

enum {
    PAIR_BITS = 10,       /* that are looked up */
    SINGLE_BITS = 8,      /* the same for DC symbols, which come one at a time */
    MAX_PAIR_LENGTH = 18, /* in bits, with the values. The tables leave out what is longer */
};

struct paired_symbol {
    uint8_t rest;    /* 64 less the bits from the pair's start to this symbol's end */
    uint8_t advance; /* of the coefficient index; 64 at the end of the block */
    uint16_t bias;   /* modulo 2^16, like the coefficients */
};

/*
 * If the bits tell only one symbol, `second` repeats it with an advance of 0. If they tell none,
 * the pair is all zeros.
 */
struct symbol_pair {
    struct paired_symbol first, second;
};

struct pair_table {
    struct symbol_pair by_prefix[1 << PAIR_BITS];
    /* Of each pair, in bits; 0 if there is none. The next look-up waits for this load alone. */
    uint8_t lengths[1 << PAIR_BITS];
};

/* A symbol is all zeros if the bits do not tell it. */
struct single_table {
    struct paired_symbol by_prefix[1 << SINGLE_BITS];
};

/* `table` is an index among `tables`: that of an AC table for pairs, and of a DC one for singles.
 */
void single_table_make(struct single_table *singles, const struct code_tables *tables,
                       uint32_t table);
void pair_table_make(struct pair_table *pairs, const struct code_tables *tables, uint32_t table);

/* `bits` are the stream's next 64, from the start of the pair. */
PIXEL_FN int16_t paired_value(const struct paired_symbol *symbol, uint64_t bits)
{
    return (int16_t)((bits >> symbol->rest) - symbol->bias);
}

#endif
