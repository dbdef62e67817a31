#include "codec/jpeg/pairs.h"

/*
 * Reads the symbol that begins `start` bits into a prefix of `known` bits. It is all zeros if the
 * prefix is too short to tell it, or if it ends too late.
 */
PIXEL_FN struct paired_symbol read_symbol(const struct code_tables *tables, uint32_t table,
                                          uint32_t prefix, int known, int start)
{
    const uint64_t bits = (uint64_t)prefix << (64 - known);
    const uint32_t entry = find_entry(tables, table, (uint32_t)(bits << start >> 32));
    const int end = start + (entry & 31), size = entry >> 5 & 15, code_end = end - size;
    if (code_end + (size > 0) > known || end > MAX_PAIR_LENGTH)
        return (struct paired_symbol){0};
    const int value = signed_value((uint32_t)(bits << code_end >> 32), size);
    return (struct paired_symbol){(uint8_t)(64 - end), (uint8_t)(entry >> 9),
                                  (uint16_t)((bits >> (64 - end)) - value)};
}

void single_table_make(struct single_table *singles, const struct code_tables *tables,
                       uint32_t table)
{
    for (uint32_t prefix = 0; prefix < COUNT_OF(singles->by_prefix); prefix++)
        singles->by_prefix[prefix] = read_symbol(tables, table, prefix, SINGLE_BITS, 0);
}

void pair_table_make(struct pair_table *pairs, const struct code_tables *tables, uint32_t table)
{
    for (uint32_t prefix = 0; prefix < COUNT_OF(pairs->by_prefix); prefix++) {
        const struct paired_symbol first = read_symbol(tables, table, prefix, PAIR_BITS, 0);
        struct paired_symbol second = {0};
        if (first.rest)
            second = read_symbol(tables, table, prefix, PAIR_BITS, 64 - first.rest);
        if (!second.rest)
            second = (struct paired_symbol){first.rest, 0, first.bias};
        pairs->by_prefix[prefix] = (struct symbol_pair){first, second};
        pairs->lengths[prefix] = (64 - second.rest) % 64;
    }
}
