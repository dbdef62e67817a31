/*
 * Undoes the row filters. A byte needs the same byte of the pixels to its left and above it. So
 * each byte of a pixel makes a *plane* of its own, which one thread block sweeps along diagonals.
 * Each thread has a row, and is one *cell* of three bytes behind the thread above:
 *
 *     thread 0   . . . . X        X  is made in this step
 *     thread 1   . . . X          .  was made before
 *     thread 2   . . X
 *
 * After its row, a thread takes the one that is THREADS further down. The cells are stored in the
 * order of the steps, and each names its filter in a fourth byte, so the sweep need not know where
 * it is. It runs through the gaps between rows too, whose stale bytes never reach a real cell.
 */
#ifndef PINPIX_BACKEND_CUDA_PNG_UNFILTER_CUH
#define PINPIX_BACKEND_CUDA_PNG_UNFILTER_CUH

#include "backend/cuda/block.cuh"
#include "backend/cuda/png/decode_item.h"

namespace
{

constexpr uint32_t STARTS_ROW = 1U << 31;

__device__ __forceinline__ uint32_t cell_head(uint32_t filter, uint32_t x)
{
    return filter << 24 | (x ? 0 : STARTS_ROW);
}

/* In cells, from one plane to the next. */
__device__ __forceinline__ uint32_t plane_pitch(const png_decode_item &item)
{
    return item.steps * THREADS;
}

/* Cell x of row y, in the first plane. */
__device__ __forceinline__ uint32_t *cell_at(const png_decode_item &item, uint32_t x, uint32_t y)
{
    const uint32_t thread = y % THREADS, step = y / THREADS * item.period + thread + x;
    return ITEM_AT(&item, uint32_t, cells) + step * THREADS + thread;
}

/* The last bytes that a thread has made, and that it has had from above. */
struct Sweep {
    int left, corner;

    __device__ __forceinline__ uint32_t unfilter(uint32_t cell, uint32_t cell_above)
    {
        uint32_t made = 0;
        if (cell & STARTS_ROW)
            left = corner = 0;
#pragma unroll
        for (int i = 0; i < 8 * PNG_CELL_BYTES; i += 8) {
            const int above = cell_above >> i & 255;
            left = ((cell >> i) + png_predict(cell >> 24 & 7, left, above, corner)) & 255;
            corner = above;
            made += left << i;
        }
        return made;
    }
};

/* It works in place, and loads a group of steps ahead, since every step waits for all threads. */
__global__ void __launch_bounds__(THREADS) unfilter(png_decode_item *items)
{
    __shared__ uint32_t passed_down[2][THREADS + 1];
    const png_decode_item &item = items[blockIdx.y];
    if (item.fallback || blockIdx.x >= item.storage.pixel_bytes)
        return;
    const uint32_t t = threadIdx.x, steps = item.steps, period = item.period;
    uint32_t *own = ITEM_AT(&item, uint32_t, cells) + blockIdx.x * plane_pitch(item) + t;
    /* The row above thread 0's was the last thread's, a period ago. */
    const ptrdiff_t to_top = (THREADS - ptrdiff_t(period)) * THREADS - 1;

    uint32_t cells[PNG_STEP_GROUP], top[PNG_STEP_GROUP] = {};
#pragma unroll
    for (int i = 0; i < PNG_STEP_GROUP; i++)
        cells[i] = own[i * THREADS];
    passed_down[0][t + 1] = 0;

    Sweep sweep = {};
    for (uint32_t next = PNG_STEP_GROUP; next <= steps; next += PNG_STEP_GROUP) {
        const bool has_next = next < steps, has_top = has_next && !t && next >= period;
        uint32_t *const ahead = own + PNG_STEP_GROUP * THREADS;
#pragma unroll
        for (int i = 0; i < PNG_STEP_GROUP; i++) {
            __syncthreads();
            const uint32_t made = sweep.unfilter(cells[i], t ? passed_down[i % 2][t] : top[i]);
            own[i * THREADS] = passed_down[1 - i % 2][t + 1] = made;
            if (has_next)
                cells[i] = ahead[i * THREADS];
            if (has_top)
                top[i] = (ahead + to_top)[i * THREADS];
        }
        own = ahead;
    }
}

} // namespace

#endif
