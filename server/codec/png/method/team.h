/*
 * The headers in this folder define the bytes of a PNG's pixel data. Both the CPU and the kernels
 * compile them. docs/design.md describes the method.
 *
 * A *team* is the threads that work on one part of a picture. On the CPU it is one thread, as
 * defined here. The kernels first define it as a thread block, in backend/cuda/png/team.cuh. If a
 * function says that it is for a whole team, all must call it, and its `work` must be shared.
 */
#ifndef PINPIX_CODEC_PNG_METHOD_TEAM_H
#define PINPIX_CODEC_PNG_METHOD_TEAM_H

#include <endian.h>
#include <string.h>

#include "image/pixel_format.h"

#ifndef TEAM_FN
#define TEAM_FN PIXEL_FN

/* Deals out the numbers under `count`, in no set order. */
#define TEAM_FOR(i, count) for (uint32_t i = 0; i < (count); i++)

/* True for one member. */
TEAM_FN bool team_leads(void)
{
    return true;
}

/* Waits for all members, whose stores can then be seen. */
TEAM_FN void team_sync(void) {}

/* Does the same, and gives every member the sum of their values, or the greatest. */
TEAM_FN uint32_t team_sum(uint32_t value)
{
    return value;
}

TEAM_FN uint32_t team_max(uint32_t value)
{
    return value;
}

/* Adds 1 atomically, and returns the old value. */
TEAM_FN uint32_t team_count(uint32_t *counter)
{
    return (*counter)++;
}

/* Atomically raises a word to this value, if it is less. */
TEAM_FN void team_raise(uint32_t *word, uint32_t value)
{
    *word = MAX(*word, value);
}

/* Sets bits atomically, and returns the old value. */
TEAM_FN uint32_t team_set_bits(uint32_t *word, uint32_t bits)
{
    const uint32_t old = *word;
    *word = old | bits;
    return old;
}

/* Eight bytes at any address, the first in the lowest bits. The 8 on either side may be read. */
TEAM_FN uint64_t load_8_bytes(const uint8_t *from)
{
    uint64_t word;
    memcpy(&word, from, sizeof word);
    return le64toh(word);
}

/* The places of the lowest and of the highest bit that is set. One must be. */
TEAM_FN uint32_t lowest_set_bit(uint64_t bits)
{
    return __builtin_ctzll(bits);
}

TEAM_FN uint32_t highest_set_bit(uint32_t bits)
{
    return 31 - __builtin_clz(bits);
}

/* The low `count` bits, which are at least one, in the opposite order. */
TEAM_FN uint32_t reverse_bits(uint32_t bits, uint32_t count)
{
    bits = (bits & 0x55555555) << 1 | (bits >> 1 & 0x55555555);
    bits = (bits & 0x33333333) << 2 | (bits >> 2 & 0x33333333);
    bits = (bits & 0x0f0f0f0f) << 4 | (bits >> 4 & 0x0f0f0f0f);
    return __builtin_bswap32(bits) >> (32 - count);
}
#endif

#endif
