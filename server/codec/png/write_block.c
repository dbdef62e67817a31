#include "codec/png/write_block.h"

#include <zlib.h>

#include "base/avx2.h"
#include "codec/png/chunks.h"
#include "codec/png/method/codes.h"

/*
 * Each unit has an *entry* in the tables below. That of a literal or a length is the unit itself,
 * and distances share one for each symbol. So the loops over units need no branches, which would
 * go unpredictably.
 */
enum { FIRST_DISTANCE = 512, ENTRIES = FIRST_DISTANCE + PNG_SYMBOLS - PNG_FIRST_DISTANCE_SYMBOL };

/* A distance's symbol is the top bits of a float: its exponent and one more. Vectors can do that.
 */
static void find_entries(const uint16_t *units, size_t count, uint16_t *restrict entries)
{
    for (size_t i = 0; i < count; i++) {
        const uint16_t unit = units[i], number = unit % PNG_MAX_DISTANCE;
        const union {
            float value;
            int32_t bits;
        } as = {number};
        const int16_t logarithm = (int16_t)((as.bits >> 22) - 254), least = number > 0;
        const uint16_t if_distance = -(unit / PNG_MAX_DISTANCE);
        entries[i] =
            ((FIRST_DISTANCE + MAX(logarithm, least)) & if_distance) | (unit & ~if_distance);
    }
}

/* The first of the units that have this entry. */
static uint32_t unit_of(uint32_t entry)
{
    if (entry < FIRST_DISTANCE)
        return entry;
    const uint32_t symbol = entry - FIRST_DISTANCE;
    return PNG_MAX_DISTANCE + (symbol < 2 ? symbol : (2 + symbol % 2) << (symbol / 2 - 1));
}

static bool has_matches(const struct unit_block *block)
{
    uint16_t all = 0;
    for (size_t i = 0; i < block->count; i++)
        all |= block->units[i];
    return all > UINT8_MAX;
}

static void count_entries(const uint16_t *entries, size_t count, uint32_t *uses)
{
    /* Neighbours are often equal, and with one table each count would wait for the one before. */
    enum { TABLES = 4 };
    uint32_t tables[TABLES][ENTRIES] = {0};
    size_t at = 0;
    for (; at + TABLES <= count; at += TABLES)
        for (int i = 0; i < TABLES; i++)
            tables[i][entries[at + i]]++;
    for (; at < count; at++)
        tables[0][entries[at]]++;
    for (int entry = 0; entry < ENTRIES; entry++)
        uses[entry] = tables[0][entry] + tables[1][entry] + tables[2][entry] + tables[3][entry];
}

struct bit_writer {
    uint8_t *next;
    uint64_t pending; /* the oldest bit is the least significant */
    uint64_t count;   /* of pending bits; under 8 between calls */
};

struct bits {
    uint64_t value, count;
};

/* Takes up to 56 bits. It stores 8 bytes, of which those after the pending bits are zeros. */
static inline void put_bits(struct bit_writer *w, struct bits bits)
{
    w->pending |= bits.value << w->count;
    w->count += bits.count;
    const uint64_t bytes = htole64(w->pending);
    memcpy(w->next, &bytes, sizeof bytes);
    w->next += w->count / 8;
    w->pending >>= w->count & ~7U;
    w->count %= 8;
}

static inline struct bits joined(struct bits first, struct bits second)
{
    return (struct bits){first.value | second.value << first.count, first.count + second.count};
}

static inline struct bits bits_of_field(struct png_field field)
{
    return (struct bits){field.bits, field.count};
}

/* A unit's bits are base + unit * factor, which adds a distance's extra bits to its code. */
struct coded_entry {
    uint32_t base;
    uint16_t factor, count;
};

static struct coded_entry code_entry(const struct png_block *plan, uint32_t entry)
{
    const uint32_t unit = unit_of(entry);
    const struct png_symbol symbol = png_symbol_of(unit);
    const struct png_field code = plan->codes[symbol.index];
    const uint32_t factor = png_is_distance(unit) << code.count;
    return (struct coded_entry){(code.bits | symbol.extra << code.count) - unit * factor, factor,
                                code.count + symbol.extra_count};
}

static inline struct bits bits_of(const struct coded_entry *entry, uint32_t unit)
{
    return (struct bits){entry->base + unit * entry->factor, entry->count};
}

static void put_block(const struct unit_block *block, const uint16_t *entries, const uint32_t *uses,
                      const struct png_block *plan, uint8_t *to)
{
    struct coded_entry coded[ENTRIES];
    for (uint32_t entry = 0; entry < ENTRIES; entry++)
        if (uses[entry])
            coded[entry] = code_entry(plan, entry);

    struct bit_writer w = {.next = to};
    for (int i = 0; i < PNG_HEADER_FIELDS; i++)
        put_bits(&w, bits_of_field(plan->header[i]));

    const uint16_t *units = block->units;
    const size_t count = block->count;
    size_t i = 0;
    for (; entries == units && i + 4 <= count; i += 4) /* literals only */
        put_bits(
            &w, joined(joined(bits_of(&coded[units[i]], 0), bits_of(&coded[units[i + 1]], 0)),
                       joined(bits_of(&coded[units[i + 2]], 0), bits_of(&coded[units[i + 3]], 0))));
    for (; i + 2 <= count; i += 2)
        put_bits(&w, joined(bits_of(&coded[entries[i]], units[i]),
                            bits_of(&coded[entries[i + 1]], units[i + 1])));
    if (i < count)
        put_bits(&w, bits_of(&coded[entries[i]], units[i]));
    put_bits(&w, bits_of_field(plan->codes[PNG_END_SYMBOL]));
}

static uint8_t *write_block(const struct unit_block *block, uint8_t *to)
{
    const uint16_t *entries = block->units;
    if (has_matches(block)) {
        find_entries(block->units, block->count, block->work);
        entries = block->work;
    }

    uint32_t uses[ENTRIES];
    struct png_block_work work;
    struct png_block plan;
    count_entries(entries, block->count, uses);
    memset(work.uses, 0, sizeof work.uses);
    for (uint32_t entry = 0; entry < ENTRIES; entry++)
        if (uses[entry])
            work.uses[png_symbol_of(unit_of(entry)).index] += uses[entry];
    png_plan_block(&work, block->is_first, block->is_last, &plan);

    uint8_t *body = to + CHUNK_HEADER_SIZE, *end = body + plan.size;
    write_be32(to, plan.size);
    memcpy(to + 4, "IDAT", CHUNK_TYPE_SIZE);
    put_block(block, entries, uses, &plan, body);
    write_be32(end - 4, block->is_last ? block->adler : PNG_EMPTY_STORED_BLOCK);
    write_be32(end, crc32(0, to + 4, CHUNK_TYPE_SIZE + plan.size));
    return end + 4;
}

DEFINE_WITH_AVX2(uint8_t *, png_write_block, (const struct unit_block *block, uint8_t *to),
                 write_block, block, to)
