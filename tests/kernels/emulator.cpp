/*
 * Runs the real kernels' source on the host, so that CI tests their indexing under the address and
 * alignment sanitizers. Each CUDA thread is a coroutine that runs until it meets a barrier.
 * Threads run in order, then in reverse, so a missing barrier shows as a wrong result.
 */
#include "kernels/emulator.hpp"

#include <ucontext.h>

uint3 threadIdx, blockIdx;
dim3 gridDim;

namespace
{

struct Barrier {
    unsigned arrived, passed;
};

struct Thread {
    void *resume[5];
    const Barrier *awaited;
    unsigned awaited_pass;
    bool done;
    alignas(16) char stack[256 * 1024]; /* the address sanitizer makes some frames over 50 KB */
};

constexpr unsigned BLOCK = 256, WARP = 32;

Thread threads[BLOCK];
void *scheduler[5];
Barrier block_barrier, warp_barriers[BLOCK / WARP];

/* The context functions make system calls, so they only start a thread; these builtins switch. */
__attribute__((noinline, no_sanitize("address"))) void jump(void **to)
{
    __builtin_longjmp(to, 1);
}

__attribute__((noinline, no_sanitize("address"))) void switch_to(void **to, void **from)
{
    if (!__builtin_setjmp(from))
        jump(to);
    asm volatile("" ::: "memory"); /* other threads have run */
}

void wait_at(Barrier &barrier, unsigned members)
{
    Thread &self = threads[threadIdx.x];
    self.awaited = &barrier;
    self.awaited_pass = barrier.passed + 1;
    if (++barrier.arrived == members)
        barrier = {0, barrier.passed + 1};
    switch_to(scheduler, self.resume);
}

} // namespace

void __syncthreads()
{
    wait_at(block_barrier, BLOCK);
}

void __syncwarp()
{
    wait_at(warp_barriers[threadIdx.x / WARP], WARP);
}

uint32_t __shfl_sync(unsigned, uint32_t value, int from)
{
    /* Two arrays alternate, as a lane may store its next value before all have read this one. */
    static uint32_t values[2][BLOCK];
    Barrier &barrier = warp_barriers[threadIdx.x / WARP];
    uint32_t *set = values[barrier.passed % 2];
    set[threadIdx.x] = value;
    wait_at(barrier, WARP);
    return set[threadIdx.x / WARP * WARP + from % WARP];
}

namespace
{

/* Every kernel takes one pointer. */
void (*kernel)(void *);
void *argument;

/* Each kernel's pointer has a type of its own, which the sanitizer would mind. */
__attribute__((no_sanitize("undefined"))) void run_thread()
{
    for (Thread &self = threads[threadIdx.x];; self.done = true) {
        switch_to(scheduler, self.resume);
        kernel(argument);
    }
}

__attribute__((noinline)) void start_thread(Thread &thread)
{
    static ucontext_t context;
    getcontext(&context);
    context.uc_stack = {thread.stack, 0, sizeof thread.stack};
    makecontext(&context, run_thread, 0);
    if (!__builtin_setjmp(scheduler))
        setcontext(&context);
    asm volatile("" ::: "memory");
}

/* False if threads wait at a barrier that others never reach. */
bool run_block()
{
    static bool backwards;
    backwards = !backwards;
    for (threadIdx.x = 0; threadIdx.x < BLOCK; threadIdx.x++) {
        Thread &thread = threads[threadIdx.x];
        if (!thread.resume[0])
            start_thread(thread);
        thread.awaited = nullptr;
        thread.done = false;
    }

    unsigned left = BLOCK;
    for (bool moved = true; left && moved;) {
        moved = false;
        for (unsigned i = 0; i < BLOCK; i++) {
            threadIdx.x = backwards ? BLOCK - 1 - i : i;
            Thread &thread = threads[threadIdx.x];
            if (thread.done || (thread.awaited && thread.awaited->passed < thread.awaited_pass))
                continue;
            switch_to(thread.resume, scheduler);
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
    kernel = reinterpret_cast<void (*)(void *)>(const_cast<void *>(func));
    argument = *static_cast<void **>(args[0]);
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

cudaError_t cudaMemset(void *devPtr, int value, size_t count)
{
    memset(devPtr, value, count);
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
