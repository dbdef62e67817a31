/*
 * Parallel Huffman decoding, by the method of Weißenberger and Schmidt (arXiv 2111.09219).
 *
 * Codes differ in length, so where one begins is known only by decoding all those before it. But
 * Huffman codes tend to self-synchronise: a decoder that starts at a wrong bit soon lands on the
 * start of a real code, and once its place in the MCU is right too, it stays right. So:
 *
 *   1. The stream is cut into subsequences of 512 bits. A thread decodes each from a guessed
 *      state, and keeps only the state at its end, which is often right despite the guess.
 *   2. Each subsequence is decoded again, from the end state of the one before. If its own end
 *      state changes, the next one is decoded again too. When nothing changes any more they are
 *      synchronised, and all are right, because the first one's start was no guess.
 *   3. A prefix sum of the subsequences' totals tells each its first block and its DC values.
 *   4. Each is decoded once more, to check its codes and to note where its blocks start.
 *   5. A thread for each block decodes that block's coefficients, and at once transforms them. They
 *      never go to device memory, where their small, scattered stores would be slow.
 *
 * This file has what one thread does. entropy.cuh does 2 within each thread block's sequence of
 * subsequences, and then between the sequences. Flat regions do not synchronise: see flat.h.
 */
#ifndef PINPIX_BACKEND_CUDA_JPEG_HUFFMAN_H
#define PINPIX_BACKEND_CUDA_JPEG_HUFFMAN_H

#include "backend/cuda/jpeg/items.h"

enum byte_role { BYTE_DATA, BYTE_DROPPED, BYTE_RESTART, BYTE_END };

/*
 * In a scan, 0xff 0x00 stands for the data byte 0xff, and 0xff 0xd0 to 0xd7 is a restart marker.
 * Any other marker ends the scan. For the file's last byte, pass 0xff as `next`.
 */
PIXEL_FN enum byte_role byte_role(int previous, int byte, int next)
{
    if (byte != 0xff)
        return previous == 0xff ? BYTE_DROPPED : BYTE_DATA;
    return next == 0 ? BYTE_DATA : (next & 0xf8) == 0xd0 ? BYTE_RESTART : BYTE_END;
}

/*
 * Checks and records restart marker number `index`. It is at byte `at` of the file, and `offset`
 * bytes of the unstuffed stream come before it.
 */
PIXEL_FN enum fallback record_restart(const struct decode_item *item, uint32_t index, uint32_t at,
                                      uint32_t offset)
{
    const uint8_t *marker = ITEM_AT(item, const uint8_t, file) + at;
    const bool follows_another =
        index && at >= item->begin + 2 && byte_role(0, marker[-2], marker[-1]) == BYTE_RESTART;
    if (index >= item->restart_count || marker[1] % 8 != index % 8 || !offset || follows_another)
        return FALLBACK_RESTART_MARKERS;
    ITEM_AT(item, uint32_t, restarts)[index] = offset * 8;
    return FALLBACK_NONE;
}

PIXEL_FN enum fallback check_scan(const struct decode_item *item, uint32_t bytes, uint32_t restarts)
{
    return !bytes                            ? FALLBACK_BLOCK_COUNT
           : restarts != item->restart_count ? FALLBACK_RESTART_MARKERS
                                             : FALLBACK_NONE;
}

#define TOTALS_RESTART 0x80000000U

/* The totals of part `a` of the stream followed by part `b`. */
PIXEL_FN struct totals totals_append(struct totals a, struct totals b)
{
    for (int c = 0; c < 3; c++)
        b.dc[c] += b.blocks & TOTALS_RESTART ? 0 : a.dc[c];
    b.blocks = (b.blocks + (a.blocks & ~TOTALS_RESTART)) | (a.blocks & TOTALS_RESTART);
    return b;
}

/*
 * Until the blocks' starts are known, AC values do not matter, and most AC codes are short. So one
 * look-up can pass all the codes that lie in the next SHORT_CODE_BITS, and their values. A *skip*
 * is an entry, as in code_tables, for those together. Its size is that of the last value.
 *
 * Only its last code may end a block or a subsequence. So skips are used only while those ends are
 * further away than the codes before the last can reach.
 */
enum { SKIP_REACH = 12 }; /* in coefficients */

/* `entries` are one AC table's short ones. Gives 0 if the first code is long. */
PIXEL_FN uint32_t make_skip(const uint16_t *entries, uint32_t bits)
{
    uint32_t length = 0, size = 0, advance = 0;
    while (length < SHORT_CODE_BITS && advance <= SKIP_REACH) {
        const uint32_t entry = entries[(bits << length) % SHORT_ENTRIES];
        if (!entry || length + (entry & 31) - (entry >> 5 & 15) > SHORT_CODE_BITS)
            break;
        length += entry & 31;
        size = entry >> 5 & 15;
        advance += entry >> 9;
    }
    return length | size << 5 | advance << 9;
}

/*
 * What a thread decodes from. `words` holds the stream from word `first_word` on. If `padded`, a
 * spare word follows each subsequence, which avoids bank conflicts in shared memory.
 */
struct bit_source {
    const struct decode_item *item;
    const struct code_tables *codes;
    const uint32_t *words;
    uint32_t first_word;
    bool padded;
    const uint16_t *skips; /* indexed as codes->entries are, which will also do in their place */
};

/* A subsequence's last code may end in the next one, and the decoder reads two words ahead. */
enum { READ_AHEAD_WORDS = 4 };

PIXEL_FN uint32_t word_at(const struct bit_source *r, uint32_t index)
{
    index -= r->first_word;
    return r->words[r->padded ? index + index / SUBSEQUENCE_WORDS : index];
}

PIXEL_FN uint32_t next_32_bits(uint32_t high, uint32_t low, uint32_t position)
{
#ifdef __CUDA_ARCH__
    return __funnelshift_l(low, high, position);
#else
    return (uint32_t)(((uint64_t)high << 32 | low) << position % 32 >> 32);
#endif
}

/* Restart markers cut the stream into intervals. This finds the one that holds bit `position`. */
PIXEL_FN uint32_t interval_at(const struct decode_item *item, uint32_t position)
{
    uint32_t low = 0;
    for (uint32_t high = item->restart_count; low < high;) {
        const uint32_t middle = (low + high) / 2;
        if (ITEM_AT(item, const uint32_t, restarts)[middle] <= position)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

PIXEL_FN uint32_t interval_end(const struct decode_item *item, uint32_t interval)
{
    return interval < item->restart_count ? ITEM_AT(item, const uint32_t, restarts)[interval]
                                          : item->bits;
}

/*
 * Each mode does the work of the one before, and more. Synchronisation repeats the first many
 * times, often on a single thread, so that mode does as little as it can.
 */
enum decode_mode { FIND_END_STATE, FIND_TOTALS, FIND_BLOCKS };

struct decoder {
    uint32_t position;
    int block4, k; /* 4 times the block's index in its MCU; the zigzag index */
    struct totals totals;

    /* Used only by FIND_BLOCKS. */
    uint32_t mcu;
    enum fallback fallback;
};

/*
 * What the inner loop needs from the item, copied so that it stays in registers. Blocks are counted
 * in fours because that is the shift that finds a block's table in dc_tables and ac_tables.
 */
struct mcu_format {
    uint32_t dc_tables, ac_tables, mcu_count;
    int luma4, mcu4; /* four times the luma blocks, and all the blocks, of an MCU */
    struct block_start *starts;
};

/* Adds a DC difference to the totals. FIND_BLOCKS also checks the code, and notes block starts. */
PIXEL_FN void take_value(struct decoder *c, struct mcu_format format, uint32_t entry, uint32_t bits,
                         enum decode_mode mode)
{
    const int size = entry >> 5 & 15, next = c->k + (int)(entry >> 9);
    /* Whether the block is Y, Cb or Cr. */
    const bool is[3] = {(c->block4 < format.luma4), c->block4 == format.luma4,
                        (c->block4 > format.luma4)};
    const int value = signed_value(bits << ((entry & 31) - size), size);

    for (int i = 0; i < 3; i++) /* not indexed, so that the sums stay in registers */
        c->totals.dc[i] += c->k == 0 && is[i] ? (uint32_t)value : 0;
    if (mode != FIND_BLOCKS)
        return;

    const uint32_t dc = is[0] ? c->totals.dc[0] : is[1] ? c->totals.dc[1] : c->totals.dc[2];
    const struct block_start start = {c->position + (entry & 31), (int32_t)dc};
    c->fallback = size == BAD_SIZE || (size && next > 64) ? FALLBACK_BAD_CODE
                  : start.dc != (int16_t)start.dc         ? FALLBACK_OUT_OF_RANGE
                                                          : c->fallback;
    if (c->k == 0)
        format.starts[(c->mcu * format.mcu4 + c->block4) / 4] = start;
}

/*
 * Decodes the codes that begin before `stop`. False if one of them ends after `limit`. In an intact
 * stream that one is padding, and ends no block, so only FIND_BLOCKS needs to stop before it.
 */
PIXEL_FN bool decode_codes(struct decoder *c, const struct bit_source *r, struct mcu_format format,
                           uint32_t stop, uint32_t limit, enum decode_mode mode)
{
    uint32_t word = c->position / 32;
    uint32_t high = word_at(r, word), low = word_at(r, word + 1);
    uint32_t table = (c->k ? format.ac_tables : format.dc_tables) >> c->block4 & 15;
    const uint32_t last_skip = stop - MIN(stop, (uint32_t)SHORT_CODE_BITS);

    while (c->position < stop && (mode != FIND_BLOCKS || c->mcu < format.mcu_count)) {
        /* Do first what does not depend on the table look-up, to hide the look-up's latency. */
        const uint32_t bits = next_32_bits(high, low, c->position), ahead = word_at(r, word + 2);
        const int next_block4 = c->block4 + 4 < format.mcu4 ? c->block4 + 4 : 0;
        const uint32_t ac = format.ac_tables >> c->block4 & 15,
                       dc = format.dc_tables >> next_block4 & 15;
        const bool can_skip = c->k > 0 && c->k < 64 - SKIP_REACH && c->position < last_skip;
        const uint32_t entry =
            find_entry_in(can_skip ? r->skips : r->codes->entries, r->codes, table, bits);
        const uint32_t after = c->position + (entry & 31);
        if (mode == FIND_BLOCKS && after > limit)
            return false;
        if (mode != FIND_END_STATE)
            take_value(c, format, entry, bits, mode);

        const int next = c->k + (int)(entry >> 9);
        const bool ends_block = next >= 64, ends_word = after / 32 != word;
        table = ends_block ? dc : ac;
        c->k = ends_block ? 0 : next;
        c->block4 = ends_block ? next_block4 : c->block4;
        c->totals.blocks += ends_block;
        c->mcu += mode == FIND_BLOCKS && ends_block && !next_block4;
        c->position = after;
        high = ends_word ? low : high;
        low = ends_word ? ahead : low;
        word = after / 32;
    }
    return c->position <= limit;
}

/*
 * Moves on to the next interval, after checking that this one had the right number of blocks. An
 * interval is padded to a whole byte with 1 bits. No code is all ones, so decode_codes() stops
 * there.
 */
PIXEL_FN void leave_interval(struct decoder *c, const struct decode_item *item, uint32_t interval,
                             uint32_t limit)
{
    if (c->mcu < item->mcu_count && (c->block4 || c->k || limit - c->position >= 8 ||
                                     interval_end(item, interval + 1) <= limit ||
                                     c->mcu != (interval + 1) * item->restart_interval))
        c->fallback = FALLBACK_BLOCK_COUNT;

    c->position = limit;
    c->block4 = c->k = 0;
    c->totals.blocks |= TOTALS_RESTART;
    c->totals.dc[0] = c->totals.dc[1] = c->totals.dc[2] = 0;
}

/*
 * A decoder's state between two subsequences. The overhang is the number of bits by which the last
 * code of the one reaches into the other. State 0 is the start of the stream.
 */
PIXEL_FN uint32_t make_state(uint32_t overhang, int block4, int k)
{
    return overhang << 11 | block4 << 6 | k;
}

/*
 * Decodes the codes that begin in subsequence `index`, starting from `state`.
 *
 * Whatever the bits and the state, the loop always advances, and never writes outside the item's
 * block_starts.
 */
PIXEL_FN struct decoder decode_subsequence(const struct bit_source *r, uint32_t index,
                                           uint32_t state, struct totals totals,
                                           enum decode_mode mode)
{
    const struct decode_item *item = r->item;
    const struct mcu_format format = {
        item->dc_tables,      item->ac_tables,
        item->mcu_count,      4 * item->luma_x * item->luma_y,
        4 * item->mcu_blocks, ITEM_AT(item, struct block_start, block_starts)};
    const uint32_t stop = MIN((index + 1) * SUBSEQUENCE_BITS, item->bits);
    struct decoder c = {index * SUBSEQUENCE_BITS + (state >> 11),
                        (int)(state >> 6 & 31),
                        (int)(state & 63),
                        totals,
                        (totals.blocks & ~TOTALS_RESTART) / item->mcu_blocks,
                        FALLBACK_NONE};

    for (uint32_t interval = interval_at(item, c.position); c.position < stop; interval++) {
        const uint32_t limit = interval_end(item, interval);
        const bool within = decode_codes(&c, r, format, MIN(stop, limit), limit, mode);
        /* Bits after the last block do no harm, unless a whole interval is among them. */
        if (c.mcu >= format.mcu_count && interval < item->restart_count)
            c.fallback = FALLBACK_BLOCK_COUNT;
        if (within && c.position < limit)
            break;
        leave_interval(&c, item, interval, limit);
    }
    return c;
}

/* Decodes without writing. With FIND_END_STATE, the totals that it returns are not valid. */
PIXEL_FN struct subsequence scan_subsequence(const struct bit_source *r, uint32_t index,
                                             uint32_t state, enum decode_mode mode)
{
    const struct totals none = {0, {0, 0, 0}};
    const struct decoder c = decode_subsequence(r, index, state, none, mode);
    const uint32_t next = (index + 1) * SUBSEQUENCE_BITS;
    const struct subsequence subsequence = {
        c.totals, c.position < next ? 0 : make_state(c.position - next, c.block4, c.k)};
    return subsequence;
}

/* Notes where a subsequence's blocks start. `before` has the totals of all earlier subsequences. */
PIXEL_FN enum fallback find_blocks_in(const struct bit_source *r, uint32_t index, uint32_t state,
                                      struct totals before)
{
    return decode_subsequence(r, index, state, before, FIND_BLOCKS).fallback;
}

/* Aligned, so that a block is loaded in as few accesses as can be. */
union __attribute__((aligned(16))) eight_coefficients {
    uint32_t pairs[4];
    int16_t values[8];
};

/*
 * Decodes the AC codes of a block that FIND_BLOCKS has checked, from bit `position` on. The values
 * go to `to`, in zigzag order, whose eight parts are `stride` apart and must be zero.
 */
PIXEL_FN void decode_block(const struct decode_item *item, const struct code_tables *codes,
                           uint32_t table, uint32_t position, union eight_coefficients *to,
                           int stride)
{
    const uint32_t *words = ITEM_AT(item, const uint32_t, stream);
    uint32_t word = position / 32, high = words[word], low = words[word + 1];
    for (uint32_t k = 0; k < 63; word = position / 32) {
        const uint32_t bits = next_32_bits(high, low, position), ahead = (words + word)[2];
        const uint32_t entry = find_entry(codes, table, bits);
        const int size = entry >> 5 & 15;
        k += entry >> 9;
        if (k > 63)
            break;
        to[k / 8 * stride].values[k % 8] =
            (int16_t)signed_value(bits << ((entry & 31) - size), size);
        position += entry & 31;
        high = position / 32 != word ? low : high;
        low = position / 32 != word ? ahead : low;
    }
}

#endif
