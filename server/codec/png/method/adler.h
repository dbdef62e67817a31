/*
 * Adler-32 is two sums: of the bytes, and of each byte times its distance from the end. So parts of
 * the data can be summed in any order, and their sums added.
 */
#ifndef PINPIX_CODEC_PNG_METHOD_ADLER_H
#define PINPIX_CODEC_PNG_METHOD_ADLER_H

#include "codec/png/method/team.h"

enum { PNG_ADLER_MODULUS = 65521, PNG_MAX_ADLER_PART = 4096 };

struct png_adler {
    uint32_t plain, weighted;
};

/* The sums for `count` bytes, after which `later` more follow. Both are under the modulus. */
TEAM_FN struct png_adler png_adler_part(const uint8_t *bytes, uint32_t count, size_t later)
{
    int32_t plain = 0, weighted = 0; /* these types let the compiler use vectors */
    int16_t weight = (int16_t)count;
    for (uint32_t i = 0; i < count; i++, weight--) {
        plain += bytes[i];
        weighted += (int16_t)bytes[i] * weight;
    }
    struct png_adler sums;
    sums.plain = (uint32_t)plain % PNG_ADLER_MODULUS;
    sums.weighted = (uint32_t)((weighted + (uint64_t)sums.plain * later) % PNG_ADLER_MODULUS);
    return sums;
}

TEAM_FN struct png_adler png_adler_add(struct png_adler a, struct png_adler b)
{
    a.plain = (a.plain + b.plain) % PNG_ADLER_MODULUS;
    a.weighted = (a.weighted + b.weighted) % PNG_ADLER_MODULUS;
    return a;
}

/* Given the sums for all `size` bytes. It counts as if a byte of 1 came before the first. */
TEAM_FN uint32_t png_adler_checksum(struct png_adler sums, size_t size)
{
    const struct png_adler initial = {1, (uint32_t)(size % PNG_ADLER_MODULUS)};
    sums = png_adler_add(sums, initial);
    return sums.weighted << 16 | sums.plain;
}

#endif
