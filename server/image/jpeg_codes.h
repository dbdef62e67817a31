/* A JPEG's Huffman codes as tables to look them up in, for the GPU's decoder and the CPU's. */
#ifndef PINPIX_IMAGE_JPEG_CODES_H
#define PINPIX_IMAGE_JPEG_CODES_H

#include "common/util.h"
#include "image/jpeg_header.h"
#include "image/pixel.h"

enum {
    SHORT_CODE_BITS = 10,
    SHORT_ENTRIES = 1 << SHORT_CODE_BITS,
    MAX_CODE_TABLES = 6,
    MAX_ENTRIES = 7168,
    BAD_SIZE = 15, /* of what is not a code */
};

/* Longer codes have an entry for each value of the next 16 bits from `least` on, up to `last`. */
struct long_codes {
    uint16_t first, last, least, unused;
};

struct code_tables {
    struct long_codes long_codes[MAX_CODE_TABLES];

    /*
     * Each is: bits to skip | the value's share of them << 5 | how far k advances << 9.
     * First come SHORT_ENTRIES for each table, found by the next 10 bits; there, 0 is a longer
     * code.
     */
    uint16_t entries[MAX_ENTRIES];
};

/* A file's different Huffman tables. */
struct code_list {
    const struct jpeg_code *codes[MAX_CODE_TABLES];
    struct long_codes long_codes[MAX_CODE_TABLES];
    int count, dc_count;
    uint32_t by_block[2]; /* DC and AC: a table in four bits for each block of an MCU */
    uint32_t entry_count;
};

/* False if libjpeg would refuse a table, or they need more than MAX_ENTRIES. */
bool code_list_make(struct code_list *list, const struct jpeg_header *header);

void code_tables_write(struct code_tables *tables, const struct code_list *list);

/* `bits` are the stream's next, from the top down. */
PIXEL_FN uint32_t find_entry(const struct code_tables *tables, uint32_t table, uint32_t bits)
{
    const uint32_t entry =
        tables->entries[table * SHORT_ENTRIES + (bits >> (32 - SHORT_CODE_BITS))];
    if (__builtin_expect(entry != 0, 1))
        return entry;
    const struct long_codes t = tables->long_codes[table];
    return tables->entries[MIN(t.first + (bits >> 16) - t.least, t.last)];
}

/* The top `size` bits as JPEG means them: those that begin with 0 are negative. */
PIXEL_FN int signed_value(uint32_t bits, int size)
{
    const int value = (int)(bits >> 1 >> (31 - size));
    return bits >> 31 ? value : value + 1 - (1 << size);
}

/* Where coefficient k of the zigzag lies in its block. Folds away when k is a constant. */
PIXEL_FN int zigzag(int k)
{
    const uint8_t places[64] = {0,  1,  8,  16, 9,  2,  3,  10, 17, 24, 32, 25, 18, 11, 4,  5,
                                12, 19, 26, 33, 40, 48, 41, 34, 27, 20, 13, 6,  7,  14, 21, 28,
                                35, 42, 49, 56, 57, 50, 43, 36, 29, 22, 15, 23, 30, 37, 44, 51,
                                58, 59, 52, 45, 38, 31, 39, 46, 53, 60, 61, 54, 47, 55, 62, 63};
    return places[k];
}

#endif
