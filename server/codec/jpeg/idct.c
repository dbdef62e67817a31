#include "codec/jpeg/idct.h"

#if JPEG_HAS_KNOWN_INTERNALS
#include <jpegint.h>
#include <string.h>

#include "image/jpeg_codes.h"

static bool run_libjpeg(const struct idct *idct, const struct block_row *from)
{
    struct block_row row = *from;
    const inverse_DCT_method_ptr method =
        idct->info->idct->inverse_DCT[idct->component->component_index];
    for (; row.count--; row.blocks += row.block_step, row.column += row.column_step)
        method(idct->info, idct->component, *row.blocks, row.rows, (JDIMENSION)row.column);
    return true;
}

#if defined(__x86_64__)
#include <immintrin.h>

#define AVX2 __attribute__((target("avx2")))
#define AVX2_INLINE static inline AVX2 __attribute__((always_inline))

/*
 * vpmaddwd multiplies a pair of values by two factors, and adds the products. So the frequencies
 * are taken in the pairs (1, 3), (5, 7), (0, 4) and (2, 6). A block is four vectors, one for each
 * pair of rows, and a vector has the columns in that order too. The first pass then needs no
 * shuffle. It leaves a row's odd frequencies in the low half of a vector, and the even ones in the
 * high half.
 *
 * The factors and roundings are those of libjpeg's jidctred.c. The second half of a row or column
 * mirrors the first, with the odd frequencies negated.
 */
enum { F13, F57, F04, F26 };

static int paired_place(int row, int column)
{
    static const uint8_t ranks[DCTSIZE] = {4, 0, 6, 1, 5, 2, 7, 3};
    return ranks[row] / 2 * 16 + ranks[column] * 2 + ranks[row] % 2;
}

AVX2_INLINE __m128i pair(int a, int b)
{
    return _mm_set1_epi32((int)((uint16_t)a | (unsigned)b << 16));
}

AVX2_INLINE __m256i halves(__m128i low, __m128i high)
{
    return _mm256_inserti128_si256(_mm256_castsi128_si256(low), high, 1);
}

AVX2_INLINE __m256i times(__m256i pairs, __m128i factors)
{
    return _mm256_madd_epi16(pairs, halves(factors, factors));
}

AVX2_INLINE __m256i dequantise(const struct idct *idct, const JCOEF *block, int rows)
{
    return _mm256_mullo_epi16(_mm256_load_si256((const __m256i *)block + rows),
                              _mm256_loadu_si256((const __m256i *)idct->steps + rows));
}

/* Makes two mirrored outputs, as 16-bit values: four of the first, then four of the second. */
AVX2_INLINE __m256i mirror(__m256i even, __m256i odd, int bits)
{
    return _mm256_packs_epi32(_mm256_srai_epi32(_mm256_add_epi32(even, odd), bits),
                              _mm256_srai_epi32(_mm256_sub_epi32(even, odd), bits));
}

/* `magnitudes` are those between the passes, ORed. libjpeg does not always saturate them. */
AVX2_INLINE bool are_in_range(__m256i magnitudes)
{
    return _mm256_testz_si256(magnitudes, _mm256_set1_epi16(-(1 << 14)));
}

AVX2_INLINE __m128i to_samples(__m128i low, __m128i high)
{
    return _mm_xor_si128(_mm_packs_epi16(low, high), _mm_set1_epi8(-CENTERJSAMPLE));
}

AVX2 static bool run_4x4(const struct idct *idct, const struct block_row *from)
{
    struct block_row row = *from;
    /* For the outer and the inner outputs. */
    const __m128i outer[] = {pair(20995, 7373), pair(-4926, -4176), pair(16384, 0),
                             pair(15137, -6270)};
    const __m128i inner[] = {pair(8697, -17799), pair(11893, -1730), pair(16384, 0),
                             pair(-15137, 6270)};
    JSAMPLE *const out[] = {row.rows[0], row.rows[1], row.rows[2], row.rows[3]};
    __m256i magnitudes = _mm256_setzero_si256();

    for (; row.count--; row.blocks += row.block_step, row.column += row.column_step) {
        const __m256i f13 = dequantise(idct, *row.blocks, F13);
        const __m256i f57 = dequantise(idct, *row.blocks, F57);
        const __m256i f26 = times(dequantise(idct, *row.blocks, F26), outer[F26]);
        const __m256i f0 = _mm256_add_epi32(times(dequantise(idct, *row.blocks, F04), outer[F04]),
                                            _mm256_set1_epi32(1 << 11));
        const __m256i y03 =
            mirror(_mm256_add_epi32(f0, f26),
                   _mm256_add_epi32(times(f13, outer[F13]), times(f57, outer[F57])), 12);
        const __m256i y12 =
            mirror(_mm256_sub_epi32(f0, f26),
                   _mm256_add_epi32(times(f13, inner[F13]), times(f57, inner[F57])), 12);
        magnitudes |= _mm256_abs_epi16(y03) | _mm256_abs_epi16(y12);

        /* From here on, each half of a vector has the rows 0, 3, 1 and 2. */
        const __m256i a = (__m256i)_mm256_shuffle_ps((__m256)y03, (__m256)y12, 0x88);
        const __m256i b = (__m256i)_mm256_shuffle_ps((__m256)y03, (__m256)y12, 0xdd);
        const __m256i x0 = _mm256_add_epi32(_mm256_madd_epi16(a, halves(outer[F13], outer[F04])),
                                            _mm256_madd_epi16(b, halves(outer[F57], outer[F26])));
        const __m256i x1 = _mm256_add_epi32(_mm256_madd_epi16(a, halves(inner[F13], inner[F04])),
                                            _mm256_madd_epi16(b, halves(inner[F57], inner[F26])));
        const __m256i x0312 = mirror(
            _mm256_add_epi32(_mm256_permute2x128_si256(x0, x1, 0x31), _mm256_set1_epi32(1 << 18)),
            _mm256_permute2x128_si256(x0, x1, 0x20), 19);

        const __v4si samples = (__v4si)_mm_shuffle_epi8(
            to_samples(_mm256_castsi256_si128(x0312), _mm256_extracti128_si256(x0312, 1)),
            _mm_setr_epi8(0, 8, 12, 4, 2, 10, 14, 6, 3, 11, 15, 7, 1, 9, 13, 5));
        UNROLL_4
        for (int y = 0; y < 4; y++)
            memcpy(out[y] + row.column, &(int32_t){samples[y]}, 4);
    }
    return are_in_range(magnitudes);
}

AVX2 static bool run_2x2(const struct idct *idct, const struct block_row *from)
{
    struct block_row row = *from;
    /* Frequency 0 has the factor 32768, which fits only if negated. */
    const __m128i factors[] = {pair(29692, -10426), pair(6967, -5906), pair(-32768, 0)};
    const __m256i across = halves(_mm_unpacklo_epi32(factors[F13], factors[F57]),
                                  _mm_unpacklo_epi32(factors[F04], _mm_setzero_si128()));
    JSAMPLE *const out[] = {row.rows[0], row.rows[1]};
    __m256i magnitudes = _mm256_setzero_si256();

    for (; row.count--; row.blocks += row.block_step, row.column += row.column_step) {
        const __m256i y01 =
            mirror(_mm256_sub_epi32(_mm256_set1_epi32(1 << 12),
                                    times(dequantise(idct, *row.blocks, F04), factors[F04])),
                   _mm256_add_epi32(times(dequantise(idct, *row.blocks, F13), factors[F13]),
                                    times(dequantise(idct, *row.blocks, F57), factors[F57])),
                   13);
        magnitudes |= _mm256_abs_epi16(y01);

        /* Each half of `sums` has the rows 0, 0, 1 and 1. */
        const __m256i products = _mm256_madd_epi16(y01, across);
        const __m256i sums = _mm256_add_epi32(products, _mm256_shuffle_epi32(products, 0xb1));
        const __m128i even =
            _mm_sub_epi32(_mm_set1_epi32(1 << 19), _mm256_extracti128_si256(sums, 1));
        const __m128i odd =
            _mm_sign_epi32(_mm256_castsi256_si128(sums), _mm_setr_epi32(1, -1, 1, -1));
        const __m128i values = _mm_srai_epi32(_mm_add_epi32(even, odd), 20);
        const __m128i words = _mm_packs_epi32(values, values);

        const __v8hi samples = (__v8hi)to_samples(words, words);
        for (int y = 0; y < 2; y++)
            memcpy(out[y] + row.column, &(int16_t){samples[y]}, 2);
    }
    return are_in_range(magnitudes);
}
#endif

void idct_init(struct idct *idct, j_decompress_ptr info, jpeg_component_info *component)
{
    *idct = (struct idct){.run = run_libjpeg, .info = info, .component = component};
    for (int k = 0; k < (int)sizeof idct->places; k++)
        idct->places[k] = (uint8_t)zigzag(MIN(k, 63));

#if defined(__x86_64__)
    const int side = BLOCK_SIDE(component);
    if ((side != 4 && side != 2) || !__builtin_cpu_supports("avx2"))
        return;
    idct->run = side == 4 ? run_4x4 : run_2x2;
    for (size_t k = 0; k < sizeof idct->places; k++) {
        const int natural = idct->places[k];
        idct->places[k] = (uint8_t)paired_place(natural / DCTSIZE, natural % DCTSIZE);
        idct->steps[idct->places[k]] = (int16_t)component->quant_table->quantval[natural];
    }
#endif
}
#endif
