/*
 * A chunk's CRC-32, by a thread block. A CRC is a remainder of polynomials, so that of the whole is
 * the sum of those of its parts, each multiplied by x to the power of the bits that follow it.
 */
#ifndef PINPIX_BACKEND_CUDA_PNG_CRC_CUH
#define PINPIX_BACKEND_CUDA_PNG_CRC_CUH

#include "backend/cuda/block.cuh"

namespace
{

/* Bytes for each thread. An odd number of words puts neighbouring threads in other banks. */
constexpr int CRC_PART = 132;

/* The top bit is the polynomial's lowest term. */
__host__ __device__ constexpr uint32_t times_x(uint32_t value)
{
    return value >> 1 ^ (value & 1) * 0xedb88320;
}

__host__ __device__ constexpr uint32_t crc_product(uint32_t a, uint32_t b)
{
    uint32_t product = 0;
    for (int power = 0; power < 32; power++, b = times_x(b))
        product ^= (a >> (31 - power) & 1) * b;
    return product;
}

struct CrcFactors {
    uint32_t after_parts[THREADS];
};

constexpr CrcFactors make_crc_factors()
{
    CrcFactors factors = {{1U << 31, 1U << 31}};
    for (int bit = 0; bit < 8 * CRC_PART; bit++)
        factors.after_parts[1] = times_x(factors.after_parts[1]);
    for (int i = 2; i < THREADS; i++)
        factors.after_parts[i] = crc_product(factors.after_parts[i - 1], factors.after_parts[1]);
    return factors;
}

__device__ const CrcFactors crc_factors = make_crc_factors();

/* Of up to THREADS * CRC_PART bytes. It begins with a barrier. */
__device__ __forceinline__ uint32_t block_crc(const uint8_t *bytes, int size)
{
    static_assert(THREADS == 256, "each thread makes one entry of the table");
    __shared__ uint32_t table[THREADS];
    uint32_t entry = threadIdx.x;
    for (int bit = 0; bit < 8; bit++)
        entry = times_x(entry);
    table[threadIdx.x] = entry;
    __syncthreads();

    const int end = size - int(threadIdx.x) * CRC_PART, begin = MAX(end - CRC_PART, 0);
    uint32_t crc = begin == 0 && end > 0 ? ~0U : 0;
    for (int at = begin; at < end; at++)
        crc = crc >> 8 ^ table[(crc ^ bytes[at]) & 255];
    crc = crc_product(crc, crc_factors.after_parts[threadIdx.x]);
    return ~block_scan(crc, [](uint32_t a, uint32_t b) { return a ^ b; }).total;
}

} // namespace

#endif
