/*
 * Runs the real kernels' source on the host, so that CI tests their indexing under the address and
 * alignment sanitizers. Each CUDA thread is a coroutine that runs until it meets a barrier.
 * Threads run in order, then in reverse, so a missing barrier shows as a wrong result.
 */
#include <cuda_runtime_api.h>
#include <vector_functions.h>

#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <ucontext.h>

#undef __shared__
#undef __launch_bounds__
#define __shared__ static
#define __launch_bounds__(...)
#define __noinline__

namespace
{

struct Barrier {
    unsigned arrived, passed;
};

struct Thread {
    ucontext_t context;
    const Barrier *awaited;
    unsigned awaited_pass;
    bool done;
    alignas(16) char stack[32 * 1024];
};

constexpr unsigned BLOCK = 256, WARP = 32;

uint3 threadIdx, blockIdx;
dim3 gridDim;
Thread threads[BLOCK];
ucontext_t scheduler;
Barrier block_barrier, warp_barriers[BLOCK / WARP];

void wait_at(Barrier &barrier, unsigned members)
{
    Thread &self = threads[threadIdx.x];
    self.awaited = &barrier;
    self.awaited_pass = barrier.passed + 1;
    if (++barrier.arrived == members)
        barrier = {0, barrier.passed + 1};
    swapcontext(&self.context, &scheduler);
}

void __syncthreads()
{
    wait_at(block_barrier, BLOCK);
}

uint32_t __shfl_sync(unsigned, uint32_t value, int from)
{
    /* Two sets take turns, so that a lane may bring its next value before all have read this one.
     */
    static uint32_t values[2][BLOCK];
    Barrier &barrier = warp_barriers[threadIdx.x / WARP];
    uint32_t *set = values[barrier.passed % 2];
    set[threadIdx.x] = value;
    wait_at(barrier, WARP);
    return set[threadIdx.x / WARP * WARP + from % WARP];
}

uint32_t __funnelshift_r(uint32_t low, uint32_t high, uint32_t shift)
{
    return uint32_t((uint64_t(high) << 32 | low) >> shift % 32);
}

uint32_t __byte_perm(uint32_t low, uint32_t high, uint32_t order)
{
    uint32_t result = 0;
    for (int i = 0; i < 4; i++)
        result |= uint32_t((uint64_t(high) << 32 | low) >> (order >> 4 * i & 7) * 8 & 255) << 8 * i;
    return result;
}

template <typename T>
T __ldg(const T *from)
{
    return *from;
}

} // namespace

#include "backend/cuda/kernels.cu" // NOLINT(bugprone-suspicious-include)

namespace
{

static_assert(THREADS == BLOCK, "the emulator runs blocks of one size");

Kernel kernel;
gpu_operands operands;

void run_thread()
{
    kernel(operands);
    threads[threadIdx.x].done = true;
}

/* False if threads wait at a barrier that others never reach. */
bool run_block()
{
    static bool backwards;
    backwards = !backwards;
    for (Thread &thread : threads) {
        getcontext(&thread.context);
        thread.context.uc_stack = {thread.stack, 0, sizeof thread.stack};
        thread.context.uc_link = &scheduler;
        thread.awaited = nullptr;
        thread.done = false;
        makecontext(&thread.context, run_thread, 0);
    }

    unsigned left = BLOCK;
    for (bool moved = true; left && moved;) {
        moved = false;
        for (unsigned i = 0; i < BLOCK; i++) {
            threadIdx.x = backwards ? BLOCK - 1 - i : i;
            Thread &thread = threads[threadIdx.x];
            if (thread.done || (thread.awaited && thread.awaited->passed < thread.awaited_pass))
                continue;
            swapcontext(&scheduler, &thread.context);
            left -= thread.done;
            moved = true;
        }
    }
    return !left;
}

} // namespace

cudaError_t cudaLaunchKernel(const void *func, dim3 grid, dim3 block, void **args, size_t,
                             cudaStream_t)
{
    if (block.x != BLOCK || !grid.x || !grid.y || !grid.z || grid.y > 65535 || grid.z > 65535)
        return cudaErrorInvalidConfiguration;
    kernel = reinterpret_cast<Kernel>(const_cast<void *>(func));
    operands = *static_cast<gpu_operands *>(args[0]);
    gridDim = grid;
    for (blockIdx.z = 0; blockIdx.z < grid.z; blockIdx.z++)
        for (blockIdx.y = 0; blockIdx.y < grid.y; blockIdx.y++)
            for (blockIdx.x = 0; blockIdx.x < grid.x; blockIdx.x++)
                if (!run_block())
                    return cudaErrorLaunchTimeout;
    return cudaSuccess;
}

cudaError_t cudaMalloc(void **devPtr, size_t size)
{
    *devPtr = malloc(size);
    return *devPtr ? cudaSuccess : cudaErrorMemoryAllocation;
}

cudaError_t cudaFree(void *devPtr)
{
    free(devPtr);
    return cudaSuccess;
}

cudaError_t cudaMemcpy(void *dst, const void *src, size_t count, cudaMemcpyKind)
{
    memcpy(dst, src, count);
    return cudaSuccess;
}

cudaError_t cudaGetDeviceCount(int *count)
{
    *count = 1;
    return cudaSuccess;
}

cudaError_t cudaFuncGetAttributes(cudaFuncAttributes *, const void *)
{
    return cudaSuccess;
}
