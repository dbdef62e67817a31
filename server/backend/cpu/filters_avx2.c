/* Built on vpmaddwd, which multiplies neighbouring 16-bit samples by two weights and adds them. */
#include "backend/cpu/filters.h"

#if defined(__x86_64__)
#include <immintrin.h>
#include <string.h>

#include "backend/cpu/runs.h"

#define AVX2 __attribute__((target("avx2")))
#define AVX2_INLINE static inline AVX2 __attribute__((always_inline))

AVX2_INLINE __m128i load_8(const void *p)
{
    return _mm_loadl_epi64(p);
}

AVX2_INLINE __m256i load_16_and_16(const void *low, const void *high)
{
    return _mm256_inserti128_si256(_mm256_castsi128_si256(_mm_loadu_si128(low)),
                                   _mm_loadu_si128(high), 1);
}

AVX2_INLINE __m256i weight_pair(const int16_t *weights)
{
    int32_t pair;
    memcpy(&pair, weights, sizeof pair);
    return _mm256_set1_epi32(pair);
}

AVX2_INLINE __m256i add_products(__m256i sum, __m256i samples, __m256i weights)
{
    return _mm256_add_epi32(sum, _mm256_madd_epi16(samples, weights));
}

AVX2_INLINE __m256i descale(__m256i sum, int shift)
{
    const __m256i half = _mm256_set1_epi32(1 << (shift - 1));
    return _mm256_srav_epi32(_mm256_add_epi32(sum, half), _mm256_set1_epi32(shift));
}

/* Rounds four vectors of sums to bytes: a, b, c and d's low halves, then their high halves. */
AVX2_INLINE __m256i to_bytes(__m256i a, __m256i b, __m256i c, __m256i d, int shift)
{
    return _mm256_packus_epi16(_mm256_packs_epi32(descale(a, shift), descale(b, shift)),
                               _mm256_packs_epi32(descale(c, shift), descale(d, shift)));
}

/* Stores four bytes in each row. The next pixel overwrites those that are too many. */
AVX2_INLINE void store_rows(uint8_t *const out[FILTER_ROWS], size_t at, __m256i bytes)
{
    uint32_t words[8];
    _mm256_storeu_si256((__m256i *)words, bytes);
    memcpy(out[0] + at, &words[0], 4);
    memcpy(out[1] + at, &words[4], 4);
    memcpy(out[2] + at, &words[1], 4);
    memcpy(out[3] + at, &words[5], 4);
}

/* Four sums of two products for each half of `samples`, from its bytes 0 to 7, or 8 to 15. */
AVX2_INLINE __v8si eight_taps(__m256i samples, bool second, const int16_t *weights)
{
    const __m256i zero = _mm256_setzero_si256();
    return (__v8si)_mm256_madd_epi16(
        second ? _mm256_unpackhi_epi8(samples, zero) : _mm256_unpacklo_epi8(samples, zero),
        _mm256_broadcastsi128_si256(((const __m128i *)weights)[second]));
}

/*
 * Sixteen taps of two rows at a time, a row in each half of a vector. Four outputs share the
 * horizontal adds at the end.
 */
AVX2 static void horizontal_gray(struct axis axis, const uint8_t *tables,
                                 const uint8_t *const in[FILTER_ROWS],
                                 uint8_t *const out[FILTER_ROWS])
{
    const uint8_t *const a = in[0], *const b = in[1], *const c = in[2], *const d = in[3];
    const struct span *span = axis_spans(&axis, tables);
    const struct span *const end = span + axis.sampling.outputs;
    const int16_t *next_weights = axis_weights(&axis, tables, 0);

    for (size_t x = 0; span < end; x += 4) {
        UNROLL_4
        for (int r = 0; r < FILTER_ROWS; r++) /* the next call's rows */
            __builtin_prefetch(in[r] + FILTER_ROWS * (b - a) + (span->first - axis.first));
        __m256i ab[4] = {{0}}, cd[4] = {{0}};
        UNROLL_4
        for (int k = 0; k < 4; k++, span++, next_weights += axis.stride) {
            if (span == end)
                break;
            const int16_t *weights = next_weights;
            size_t at = (unsigned)(span->first - axis.first);
            __v8si top_sums = {0}, low_sums = {0};
            for (int left = span->count;; left -= 16, at += 16, weights += 16) {
                const __m256i top = load_16_and_16(a + at, b + at),
                              low = load_16_and_16(c + at, d + at);
                top_sums += eight_taps(top, false, weights);
                low_sums += eight_taps(low, false, weights);
                if (left <= 8)
                    break;
                top_sums += eight_taps(top, true, weights);
                low_sums += eight_taps(low, true, weights);
                if (left <= 16)
                    break;
            }
            ab[k] = (__m256i)top_sums;
            cd[k] = (__m256i)low_sums;
        }
        const __m256i top =
            _mm256_hadd_epi32(_mm256_hadd_epi32(ab[0], ab[1]), _mm256_hadd_epi32(ab[2], ab[3]));
        const __m256i low =
            _mm256_hadd_epi32(_mm256_hadd_epi32(cd[0], cd[1]), _mm256_hadd_epi32(cd[2], cd[3]));
        store_rows(out, x, to_bytes(top, low, top, low, axis.shift));
    }
}

/* Four taps of two rows at a time, a row in each half of a vector and a channel in each lane. */
AVX2_INLINE void horizontal_color(int channels, struct axis axis, const uint8_t *tables,
                                  const uint8_t *const in[FILTER_ROWS],
                                  uint8_t *const out[FILTER_ROWS])
{
    const uint8_t *const a = in[0], *const b = in[1], *const c = in[2], *const d = in[3];
    const struct span *spans = axis_spans(&axis, tables);

    /*
     * Shuffle masks that spread two pixels to 16-bit r0 r1 g0 g1 b0 b1 a0 a1. An index with its top
     * bit set gives 0.
     */
    const __m256i first_pair = _mm256_add_epi32(
        _mm256_setr_epi32(0, 0x10001, 0x20002, 0x30003, 0, 0x10001, 0x20002, 0x30003),
        _mm256_set1_epi32((int)0x80008000 + (channels << 16)));
    const __m256i second_pair =
        _mm256_add_epi16(first_pair, _mm256_set1_epi16((short)(2 * channels)));

    for (int x = 0; x < axis.sampling.outputs; x++) {
        const int16_t *weights = axis_weights(&axis, tables, x);
        size_t at = (size_t)(spans[x].first - axis.first) * channels;
        __m256i ab = _mm256_setzero_si256(), cd = ab;
        for (int t = 0; t < spans[x].count; t += 4, at += (size_t)4 * channels) {
            const __m256i w01 = weight_pair(weights + t), w23 = weight_pair(weights + t + 2);
            const __m256i top = load_16_and_16(a + at, b + at),
                          low = load_16_and_16(c + at, d + at);
            ab = add_products(ab, _mm256_shuffle_epi8(top, first_pair), w01);
            cd = add_products(cd, _mm256_shuffle_epi8(low, first_pair), w01);
            ab = add_products(ab, _mm256_shuffle_epi8(top, second_pair), w23);
            cd = add_products(cd, _mm256_shuffle_epi8(low, second_pair), w23);
        }
        store_rows(out, (size_t)x * channels, to_bytes(ab, cd, ab, cd, axis.shift));
    }
}

AVX2_INLINE __m256i add_wide(__m256i sum, const uint8_t *four_samples, int weight)
{
    return _mm256_add_epi64(sum, _mm256_mul_epi32(_mm256_cvtepu16_epi64(load_8(four_samples)),
                                                  _mm256_set1_epi32(weight)));
}

AVX2_INLINE void store_wide(uint8_t *to, __m256i sum, const struct axis *axis)
{
    /* The result fits the low word of each sum, so a logical shift serves for negative ones too. */
    const __m256i half = _mm256_set1_epi64x(1 << (axis->shift - 1));
    const __m256i shifted = _mm256_srli_epi64(_mm256_add_epi64(sum, half), axis->shift);
    const __m128i words = _mm256_castsi256_si128(
        _mm256_permutevar8x32_epi32(shifted, _mm256_setr_epi32(0, 2, 4, 6, 0, 0, 0, 0)));
    _mm_storel_epi64((__m128i *)to, _mm_packus_epi32(words, words));
}

AVX2 static void horizontal_alpha(struct axis axis, const uint8_t *tables,
                                  const uint8_t *const in[FILTER_ROWS],
                                  uint8_t *const out[FILTER_ROWS])
{
    for (int x = 0; x < axis.sampling.outputs; x++) {
        const struct span span = axis_spans(&axis, tables)[x];
        const int16_t *weights = axis_weights(&axis, tables, x);
        const size_t first = span.first - axis.first;
        __m256i sums[FILTER_ROWS] = {{0}};
        for (int t = 0; t < span.count; t++)
            for (int r = 0; r < FILTER_ROWS; r++)
                sums[r] = add_wide(sums[r], in[r] + (first + t) * 8, weights[t]);
        for (int r = 0; r < FILTER_ROWS; r++)
            store_wide(out[r] + (size_t)x * 8, sums[r], &axis);
    }
}

AVX2 static void horizontal(const struct step *step, const uint8_t *tables,
                            const uint8_t *const in[FILTER_ROWS], uint8_t *const out[FILTER_ROWS])
{
    if (step->resize.wide && step->channels == 4)
        horizontal_alpha(step->resize.x, tables, in, out);
    else if (step->resize.wide)
        filters_c.horizontal(step, tables, in, out);
    else if (step->channels == 1)
        horizontal_gray(step->resize.x, tables, in, out);
    else if (step->channels == 3)
        horizontal_color(3, step->resize.x, tables, in, out);
    else
        horizontal_color(4, step->resize.x, tables, in, out);
}

/* 32 samples of two rows at a time. An odd last row is paired with a weight of 0. */
AVX2_INLINE __m256i vertical_32(const uint8_t *const *in, size_t at, const int16_t *weights,
                                int count, int shift)
{
    const __m256i zero = _mm256_setzero_si256();
    __m256i s0 = zero, s1 = zero, s2 = zero, s3 = zero;
    for (int t = 0; t < count; t += 2) {
        const __m256i w = weight_pair(weights + t);
        const __m256i a = _mm256_loadu_si256((const __m256i *)(in[t] + at));
        const __m256i b = _mm256_loadu_si256((const __m256i *)(in[MIN(t + 1, count - 1)] + at));
        const __m256i low = _mm256_unpacklo_epi8(a, b), high = _mm256_unpackhi_epi8(a, b);
        s0 = add_products(s0, _mm256_unpacklo_epi8(low, zero), w);
        s1 = add_products(s1, _mm256_unpackhi_epi8(low, zero), w);
        s2 = add_products(s2, _mm256_unpacklo_epi8(high, zero), w);
        s3 = add_products(s3, _mm256_unpackhi_epi8(high, zero), w);
    }
    return to_bytes(s0, s1, s2, s3, shift);
}

AVX2 static void vertical(const struct step *step, const uint8_t *tables, int y,
                          const uint8_t *const *in, uint8_t *out)
{
    const struct axis axis = step->resize.y;
    const int count = axis_spans(&axis, tables)[y].count;
    const int16_t *weights = axis_weights(&axis, tables, y);
    const size_t samples = (size_t)step->resize.x.sampling.outputs * step->channels;
    size_t i = 0;

    if (step->resize.wide) {
        for (; i + 4 <= samples; i += 4) {
            __m256i sum = _mm256_setzero_si256();
            for (int t = 0; t < count; t++)
                sum = add_wide(sum, in[t] + 2 * i, weights[t]);
            store_wide(out + 2 * i, sum, &axis);
        }
    } else if (samples >= 32) {
        for (; i < samples; i += 32) {
            const size_t at = MIN(i, samples - 32); /* the last round overlaps the one before */
            _mm256_storeu_si256((__m256i *)(out + at),
                                vertical_32(in, at, weights, count, axis.shift));
        }
    }
    filters_c_vertical_from(step, tables, y, in, out, i);
}

AVX2 static void read(const struct step *step, const struct run *run, uint8_t *to)
{
    run_read(step, run, to);
}

AVX2 static void widen(const struct step *step, const uint8_t *from, int count, uint16_t *to)
{
    run_widen(step, from, count, to);
}

AVX2 static void convert(const struct step *step, const uint8_t *from, int count, uint8_t *to)
{
    run_convert(step, from, count, to);
}

const struct filters filters_avx2 = {"AVX2", horizontal, vertical, read, widen, convert};
#endif
