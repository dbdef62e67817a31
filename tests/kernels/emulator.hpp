/* What nvcc gives a kernel. With this in front, a .cu file compiles for emulator.cpp. */
#ifndef PINPIX_TESTS_KERNELS_EMULATOR_HPP
#define PINPIX_TESTS_KERNELS_EMULATOR_HPP

#include <cuda_runtime_api.h>
#include <vector_functions.h>

#include <cstdint>
#include <cstdlib>
#include <cstring>

#undef __shared__
#undef __launch_bounds__
#define __shared__ static
#define __launch_bounds__(...)

extern uint3 threadIdx, blockIdx;
extern dim3 gridDim;

void __syncthreads();
void __syncwarp();
uint32_t __shfl_sync(unsigned mask, uint32_t value, int from);

inline uint32_t __funnelshift_r(uint32_t low, uint32_t high, uint32_t shift)
{
    return uint32_t((uint64_t(high) << 32 | low) >> shift % 32);
}

inline uint32_t __byte_perm(uint32_t low, uint32_t high, uint32_t order)
{
    uint32_t result = 0;
    for (int i = 0; i < 4; i++)
        result |= uint32_t((uint64_t(high) << 32 | low) >> (order >> 4 * i & 7) * 8 & 255) << 8 * i;
    return result;
}

inline uint32_t __brev(uint32_t value)
{
    value = __builtin_bswap32(value);
    value = (value & 0x0f0f0f0f) << 4 | (value >> 4 & 0x0f0f0f0f);
    value = (value & 0x33333333) << 2 | (value >> 2 & 0x33333333);
    return (value & 0x55555555) << 1 | (value >> 1 & 0x55555555);
}

inline uint32_t __ffs(uint32_t value)
{
    return __builtin_ffs(int(value));
}

inline uint32_t __ffsll(uint64_t value)
{
    return __builtin_ffsll(int64_t(value));
}

inline uint32_t __clz(uint32_t value)
{
    return value ? __builtin_clz(value) : 32;
}

inline uint32_t __popc(uint32_t value)
{
    return __builtin_popcount(value);
}

/* Threads are never interrupted between barriers, so these need nothing special. */
inline uint32_t atomicAdd(uint32_t *to, uint32_t value)
{
    return (*to += value) - value;
}

inline uint32_t atomicExch(uint32_t *to, uint32_t value)
{
    const uint32_t old = *to;
    *to = value;
    return old;
}

inline uint32_t atomicOr(uint32_t *to, uint32_t value)
{
    return atomicExch(to, *to | value);
}

inline void atomicMin(uint32_t *to, uint32_t value)
{
    *to = value < *to ? value : *to;
}

inline void atomicMax(uint32_t *to, uint32_t value)
{
    *to = value > *to ? value : *to;
}

template <typename T>
inline T __ldg(const T *from)
{
    return *from;
}

#endif
