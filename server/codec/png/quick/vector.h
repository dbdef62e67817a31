/*
 * Vectors of 16 bytes, in SSE2 or NEON, which every x86-64 or aarch64 processor has. The compiler
 * supplies +, -, & and ==. This adds what the row filters need besides.
 */
#ifndef PINPIX_CODEC_PNG_QUICK_VECTOR_H
#define PINPIX_CODEC_PNG_QUICK_VECTOR_H

#include <string.h>

#include "common/util.h"

#if defined(__x86_64__)
#include <emmintrin.h>
#define SSE2_OR_NEON(sse2, neon, a, b) (vector) sse2((__m128i)(a), (__m128i)(b))
#else
#include <arm_neon.h>
#define SSE2_OR_NEON(sse2, neon, a, b) (vector) neon((uint8x16_t)(a), (uint8x16_t)(b))
#endif

enum { LANES = 16 };
typedef uint8_t vector __attribute__((vector_size(LANES)));

static inline vector vector_load(const uint8_t *from)
{
    vector v;
    memcpy(&v, from, sizeof v);
    return v;
}

static inline void vector_store(uint8_t *to, vector v)
{
    memcpy(to, &v, sizeof v);
}

/* The bytes from `at` on of a row, with 0 for those that lie before or after it. */
static inline vector vector_load_within(const uint8_t *row, ptrdiff_t size, ptrdiff_t at)
{
    if (at >= 0 && at + LANES <= size)
        return vector_load(row + at);
    uint8_t bytes[LANES] = {0};
    const ptrdiff_t begin = MAX(at, 0), end = MIN(at + LANES, size);
    if (begin < end)
        memcpy(bytes + (begin - at), row + begin, end - begin);
    return vector_load(bytes);
}

/* Stores those bytes that fall within the row. */
static inline void vector_store_within(uint8_t *row, ptrdiff_t size, ptrdiff_t at, vector v)
{
    const ptrdiff_t begin = MAX(at, 0), end = MIN(at + LANES, size);
    if (end - begin == LANES)
        vector_store(row + at, v);
    else if (begin < end)
        memcpy(row + begin, (const uint8_t *)&v + (begin - at), end - begin);
}

static inline vector vector_min(vector a, vector b)
{
    return SSE2_OR_NEON(_mm_min_epu8, vminq_u8, a, b);
}

static inline vector vector_max(vector a, vector b)
{
    return SSE2_OR_NEON(_mm_max_epu8, vmaxq_u8, a, b);
}

/* a - b, or 0 if that would be negative. */
static inline vector vector_excess(vector a, vector b)
{
    return SSE2_OR_NEON(_mm_subs_epu8, vqsubq_u8, a, b);
}

/* These interleave the first halves of a and b, or the second halves. */
static inline vector vector_zip_low(vector a, vector b)
{
    return SSE2_OR_NEON(_mm_unpacklo_epi8, vzip1q_u8, a, b);
}

static inline vector vector_zip_high(vector a, vector b)
{
    return SSE2_OR_NEON(_mm_unpackhi_epi8, vzip2q_u8, a, b);
}

/* (a + b) / 2, rounded down. */
static inline vector vector_mean(vector a, vector b)
{
#if defined(__x86_64__)
    return ~(vector)_mm_avg_epu8((__m128i)~a, (__m128i)~b);
#else
    return (vector)vhaddq_u8((uint8x16_t)a, (uint8x16_t)b);
#endif
}

/* Moves each byte to the next lane, and puts `first` in lane 0. */
static inline vector vector_shift_in(vector v, uint8_t first)
{
#if defined(__x86_64__)
    return (vector)(_mm_slli_si128((__m128i)v, 1) | _mm_cvtsi32_si128(first));
#else
    return (vector)vextq_u8(vdupq_n_u8(first), (uint8x16_t)v, LANES - 1);
#endif
}

#endif
