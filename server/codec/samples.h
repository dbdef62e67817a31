/* Unpacks samples of 1 to 16 bits, for BMP, PNM and TIFF. */
#ifndef PINPIX_CODEC_SAMPLES_H
#define PINPIX_CODEC_SAMPLES_H

#include <stdbool.h>

#include "image/source.h"

/* A sequence of samples within a row of bytes. Each byte's most significant bit comes first. */
struct samples {
    const uint8_t *row;
    int bits;             /* in a sample, 1 to 16 */
    struct levels levels; /* give 0 to 255 to read palette indices */
    bool host_order;      /* 16-bit samples are in the host's byte order, and not big-endian */
    bool is_signed;       /* two's complement, so that 0 scales to the middle of the range */
    size_t first, step;   /* the sequence's sample i is the row's sample first + i * step */
};

/* One sample, not scaled. */
unsigned samples_get(const struct samples *from, size_t index);

/* Scales `count` samples to bytes, and writes them `to_step` apart. */
void samples_read(const struct samples *from, uint8_t *to, size_t to_step, size_t count);

/*
 * Writes `count` samples as 16-bit words, not scaled. Where `alphas`, if not NULL, are not opaque,
 * the decode's background shows through the level, clamped to its window. `to` may be `from`'s row.
 */
void samples_read_words(const struct samples *from, const struct samples *alphas,
                        const struct decode *decode, uint8_t *to, size_t count);

#endif
