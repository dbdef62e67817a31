/* Operations that all the threads of a block must call together, and the launching of kernels. */
#ifndef PINPIX_BACKEND_CUDA_BLOCK_CUH
#define PINPIX_BACKEND_CUDA_BLOCK_CUH

#include <cstring>
#include <initializer_list>

#include "backend/cuda/kernels.h"

namespace
{

constexpr int THREADS = 256;
constexpr int WARP_SIZE = 32;
constexpr int WARPS = THREADS / WARP_SIZE;

__device__ __forceinline__ int lane()
{
    return threadIdx.x % WARP_SIZE;
}

__device__ __forceinline__ int warp()
{
    return threadIdx.x / WARP_SIZE;
}

/* Copies `size` bytes, rounded up to whole words of this type. A barrier must follow. */
template <typename Word>
__device__ __forceinline__ void block_copy(void *to, const void *from, size_t size)
{
    for (unsigned i = threadIdx.x; i < DIV_UP(size, sizeof(Word)); i += THREADS)
        static_cast<Word *>(to)[i] = static_cast<const Word *>(from)[i];
}

/*
 * Copies `size` bytes, in 16-byte stores but for the two ends. `from` must be as far past a
 * multiple of 16 as `to` is.
 */
__device__ __forceinline__ void store_vectors(uint8_t *to, const uint8_t *from, uint32_t size)
{
    const uint32_t head = MIN(uint32_t(-uintptr_t(to) % 16), size), middle = (size - head) & ~15U;
    block_copy<uint8_t>(to, from, head);
    block_copy<uint4>(to + head, from + head, middle);
    block_copy<uint8_t>(to + head + middle, from + head + middle, size - head - middle);
}

/*
 * Copies a struct to shared memory, where its fields are quick to read and the compiler need not
 * reload them after every global store. A kernel has only one such copy for each type.
 */
template <typename T>
__device__ __forceinline__ const T &load_shared(const T *from)
{
    __shared__ T copy;
    block_copy<uint32_t>(&copy, from, sizeof copy);
    __syncthreads();
    return copy;
}

/* __shfl_sync() for any type that is a whole number of words. */
template <typename T>
__device__ __forceinline__ T shuffle(T value, int source)
{
    uint32_t words[sizeof(T) / sizeof(uint32_t)]; // NOLINT(*sizeof-expression): T may be one word
    memcpy(words, &value, sizeof value);
    for (uint32_t &word : words)
        word = __shfl_sync(~0U, word, source);
    memcpy(&value, words, sizeof value);
    return value;
}

template <typename T>
struct Prefix {
    T before; /* of the values of all earlier threads */
    T total;
};

/*
 * An exclusive prefix scan over the block's threads. `join` must be associative, and T{} must be
 * its identity.
 */
template <typename T, typename Join>
__device__ __forceinline__ Prefix<T> block_scan(T value, Join join)
{
    __shared__ T warp_totals[WARPS];
    for (int distance = 1; distance < WARP_SIZE; distance *= 2) {
        const T earlier = shuffle(value, MAX(lane() - distance, 0));
        if (lane() >= distance)
            value = join(earlier, value);
    }
    const T within_warp = shuffle(value, MAX(lane() - 1, 0));

    __syncthreads(); /* the totals of an earlier call may still be in use */
    if (lane() == WARP_SIZE - 1)
        warp_totals[warp()] = value;
    __syncthreads();

    Prefix<T> result = {};
    for (int w = 0; w < WARPS; w++) {
        if (w == warp())
            result.before = lane() ? join(result.total, within_warp) : result.total;
        result.total = join(result.total, warp_totals[w]);
    }
    return result;
}

__device__ __forceinline__ Prefix<uint32_t> prefix_sum(uint32_t value)
{
    return block_scan(value, [](uint32_t a, uint32_t b) { return a + b; });
}

/* The sum of the first `count` values, for every thread. */
__device__ __forceinline__ uint32_t block_sum(const uint32_t *values, uint32_t count)
{
    uint32_t sum = 0;
    for (uint32_t i = threadIdx.x; i < count; i += THREADS)
        sum += values[i];
    return prefix_sum(sum).total;
}

/*
 * Launches kernels whose one argument is `array`. It skips an empty grid, and all launches after
 * one has failed.
 */
struct Launcher {
    const void *array;
    const launch_context *context;
    cudaError_t error = cudaSuccess;

    template <typename Kernel>
    void operator()(Kernel kernel, dim3 grid)
    {
        void *arguments[] = {&array};
        if (error || !grid.x)
            return;
        ++*context->launches;
        error = cudaLaunchKernel(reinterpret_cast<const void *>(kernel), grid, dim3(THREADS),
                                 arguments, 0, context->stream);
    }
};

template <typename Kernel>
cudaError_t load_kernels(std::initializer_list<Kernel> kernels)
{
    cudaFuncAttributes attributes;
    for (const Kernel kernel : kernels)
        if (const cudaError_t error =
                cudaFuncGetAttributes(&attributes, reinterpret_cast<const void *>(kernel)))
            return error;
    return cudaSuccess;
}

} // namespace

#endif
