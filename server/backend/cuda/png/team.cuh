/* Makes a thread block the team of codec/png/method/. Its team.h gives the contracts. */
#ifndef PINPIX_BACKEND_CUDA_PNG_TEAM_CUH
#define PINPIX_BACKEND_CUDA_PNG_TEAM_CUH

#include "backend/cuda/block.cuh"

#define TEAM_FN static __device__ __forceinline__
#define TEAM_FOR(i, count) for (uint32_t i = threadIdx.x; (i) < (count); (i) += THREADS)

TEAM_FN bool team_leads()
{
    return threadIdx.x == 0;
}

TEAM_FN void team_sync()
{
    __syncthreads();
}

TEAM_FN uint32_t team_sum(uint32_t value)
{
    return prefix_sum(value).total;
}

TEAM_FN uint32_t team_max(uint32_t value)
{
    return block_scan(value, [](uint32_t a, uint32_t b) { return MAX(a, b); }).total;
}

TEAM_FN uint32_t team_count(uint32_t *counter)
{
    return atomicAdd(counter, 1U);
}

TEAM_FN void team_raise(uint32_t *word, uint32_t value)
{
    atomicMax(word, value);
}

TEAM_FN uint32_t team_set_bits(uint32_t *word, uint32_t bits)
{
    return atomicOr(word, bits);
}

TEAM_FN uint64_t load_8_bytes(const uint8_t *from)
{
    const uint32_t skipped = uintptr_t(from) % 4;
    const uint32_t *words = reinterpret_cast<const uint32_t *>(from - skipped);
    const uint32_t a = __ldg(words), b = __ldg(words + 1), c = __ldg(words + 2);
    return uint64_t(__funnelshift_r(b, c, 8 * skipped)) << 32 | __funnelshift_r(a, b, 8 * skipped);
}

TEAM_FN uint32_t lowest_set_bit(uint64_t bits)
{
    return __ffsll(int64_t(bits)) - 1;
}

TEAM_FN uint32_t highest_set_bit(uint32_t bits)
{
    return 31 - __clz(int(bits));
}

TEAM_FN uint32_t reverse_bits(uint32_t bits, uint32_t count)
{
    return __brev(bits) >> (32 - count);
}

#endif
