/*
 * Look-up tables for a JPEG's Huffman codes, which the GPU's decoder and the CPU's share.
 *
 * In the stream, each code is followed by up to 15 bits of a coefficient's value. A decoder looks
 * up the next 10 bits, which finds nearly every code. For a longer code it looks up the next 16
 * bits in a second, small table. Below, k is the index of a coefficient in zigzag order.
 */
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
    BAD_SIZE = 15, /* the value size in the entry for bits that are no valid code */
};

/*
 * One table's entries for long codes lie from index `first` to `last`. Entry `first` is for the 16
 * bits `least`, the next for `least` + 1, and so on. Entry `last` stands for all invalid codes.
 */
struct long_codes {
    uint16_t first, last, least, unused;
};

struct code_tables {
    struct long_codes long_codes[MAX_CODE_TABLES];

    /*
     * An entry's bits 0 to 4 are the length of the code and its value together, bits 5 to 8 the
     * value's size alone, and bits 9 and up how far k advances. The array starts with SHORT_ENTRIES
     * for each table, where 0 means a long code. The long codes' entries follow.
     */
    uint16_t entries[MAX_ENTRIES];
};

/* A file's Huffman tables, DC first. Components that use the same table share one place. */
struct code_list {
    const struct jpeg_code *codes[MAX_CODE_TABLES];
    struct long_codes long_codes[MAX_CODE_TABLES];
    int count, dc_count;
    uint32_t by_block[2]; /* for DC and AC: a 4-bit table index for each block of an MCU */
    uint32_t entry_count;
};

/* False if libjpeg would reject a table, or they need more than MAX_ENTRIES. */
bool code_list_make(struct code_list *list, const struct jpeg_header *header);

void code_tables_write(struct code_tables *tables, const struct code_list *list);

/* As find_entry(), with other entries for the short codes. */
PIXEL_FN uint32_t find_entry_in(const uint16_t *shorts, const struct code_tables *tables,
                                uint32_t table, uint32_t bits)
{
    const uint32_t entry = shorts[table * SHORT_ENTRIES + (bits >> (32 - SHORT_CODE_BITS))];
    if (__builtin_expect(entry != 0, 1))
        return entry;
    const struct long_codes t = tables->long_codes[table];
    return tables->entries[MIN(t.first + (bits >> 16) - t.least, t.last)];
}

/* `bits` are the stream's next 32, with the first in the top bit. */
PIXEL_FN uint32_t find_entry(const struct code_tables *tables, uint32_t table, uint32_t bits)
{
    return find_entry_in(tables->entries, tables, table, bits);
}

/* Decodes the top `size` bits as a JPEG value. One that begins with a 0 bit is negative. */
PIXEL_FN int signed_value(uint32_t bits, int size)
{
    const uint32_t is_negative = (bits >> 31) - 1; /* in every bit */
    return (int)((uint32_t)(((uint64_t)is_negative << 32 | bits) << size >> 32) - is_negative);
}

/* The row-major index of coefficient k. Kernels must pass a constant, or this becomes a load. */
PIXEL_FN int zigzag(int k)
{
    const uint8_t places[64] = {0,  1,  8,  16, 9,  2,  3,  10, 17, 24, 32, 25, 18, 11, 4,  5,
                                12, 19, 26, 33, 40, 48, 41, 34, 27, 20, 13, 6,  7,  14, 21, 28,
                                35, 42, 49, 56, 57, 50, 43, 36, 29, 22, 15, 23, 30, 37, 44, 51,
                                58, 59, 52, 45, 38, 31, 39, 46, 53, 60, 61, 54, 47, 55, 62, 63};
    return places[k];
}

#endif
