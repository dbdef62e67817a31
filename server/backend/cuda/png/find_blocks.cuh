/*
 * Finds where blocks begin, without decoding those before. Few bits look like the header of a block
 * with dynamic codes: one position in 9 has the right type and counts, one in 2,000 a complete
 * precode too, and one in billions complete codes. Each test runs on what the one before has left.
 */
#ifndef PINPIX_BACKEND_CUDA_PNG_FIND_BLOCKS_CUH
#define PINPIX_BACKEND_CUDA_PNG_FIND_BLOCKS_CUH

#include "backend/cuda/png/inflate_codes.cuh"

namespace
{

constexpr uint32_t STRETCH_BITS = 8 * PNG_STRETCH_SIZE, STRETCH_WORDS = PNG_STRETCH_SIZE / 4;
constexpr uint32_t FIRST_BLOCK = 16; /* after zlib's header */

/* Looking for the final block doubles the work, so that is done only this near the end. */
constexpr uint32_t FINAL_STRETCHES = 16;

/* A bit for each of 32 positions: whether the type is dynamic and both counts are under 30. */
__device__ __forceinline__ uint32_t has_plausible_counts(uint32_t low, uint32_t high,
                                                         bool may_be_final)
{
    const auto bit = [&](int n) { return __funnelshift_r(low, high, n); };
    const auto is_over_29 = [&](int n) {
        return bit(n + 1) & bit(n + 2) & bit(n + 3) & bit(n + 4);
    };
    return (may_be_final ? ~0U : ~bit(0)) & ~bit(1) & bit(2) & ~is_over_29(3) & ~is_over_29(8);
}

/* Kraft's sum of up to 19 lengths at once. Each of their three bits is gathered in a word. */
__device__ __forceinline__ bool has_complete_precode(Bits bits, uint32_t position)
{
    constexpr uint32_t EVERY_THIRD = 0x09249249;
    const int size = 3 * (4 + (bits.at(position + 13) & 15));
    const uint32_t low = bits.at(position + 17) & ((1U << MIN(size, 30)) - 1);
    const uint32_t high = bits.at(position + 47) & ((1U << MAX(size - 30, 0)) - 1);
    const auto gather = [&](int n) {
        return (low >> n & EVERY_THIRD) | (high >> n & EVERY_THIRD) << 1;
    };
    const uint32_t ones = gather(0), twos = gather(1), fours = gather(2);

    uint32_t sum = 0;
#pragma unroll
    for (int length = 1; length <= Precode::LONGEST; length++)
        sum = 2 * sum + __popc((length & 1 ? ones : ~ones) & (length & 2 ? twos : ~twos) &
                               (length & 4 ? fours : ~fours));
    return sum == 1 << Precode::LONGEST;
}

/*
 * One thread block for each stretch, whose segment starts at the first header that it finds. To
 * miss one does no harm: the segment before then goes on through that block.
 */
__global__ void __launch_bounds__(THREADS) find_blocks(png_decode_item *items)
{
    alignas(16) __shared__ uint32_t words[STRETCH_WORDS + PNG_STREAM_PADDING / 4];
    __shared__ uint32_t candidates[THREADS], count, first;
    const png_decode_item &item = load_shared(&items[blockIdx.y]);
    if (blockIdx.x >= item.stretch_count)
        return;
    const Bits copy = {words, blockIdx.x * STRETCH_WORDS};
    const uint32_t word_count =
        blockIdx.x ? MIN(STRETCH_WORDS, item.stream_size / 4 - copy.first) : 0;
    block_copy<uint4>(words, stream_of(item).words + copy.first,
                      4 * word_count + PNG_STREAM_PADDING - 16);
    if (threadIdx.x == 0) {
        count = 0;
        first = blockIdx.x ? UINT32_MAX : FIRST_BLOCK;
    }
    __syncthreads();

    const bool may_be_final = blockIdx.x + FINAL_STRETCHES >= item.stretch_count;
    for (uint32_t w = threadIdx.x; w < word_count; w += THREADS) {
        for (uint32_t left = has_plausible_counts(words[w], words[w + 1], may_be_final); left;
             left &= left - 1) {
            const uint32_t position = 32 * (copy.first + w) + __ffs(left) - 1;
            const uint32_t slot =
                has_complete_precode(copy, position) ? atomicAdd(&count, 1U) : THREADS;
            if (slot < THREADS)
                candidates[slot] = position;
        }
    }
    __syncthreads();

    if (threadIdx.x < count &&
        read_header(copy, candidates[threadIdx.x] + BLOCK_TYPE_BITS, [](int, int) {}))
        atomicMin(&first, candidates[threadIdx.x]);
    __syncthreads();
    if (threadIdx.x == 0)
        ITEM_AT(&item, png_segment, segments)
    [blockIdx.x] = {first == UINT32_MAX ? 0 : first, 0, 0, PNG_FALSE_START, 0, 0};
}

} // namespace

#endif
