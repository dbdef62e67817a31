/*
 * Undoes the row filters. A byte needs those to its left and above it, so one thread block sweeps
 * the picture along diagonals. Each thread has a row, and is one cell behind the thread above:
 *
 *     thread 0   . . . . X        X  is made in this step
 *     thread 1   . . . X          .  was made before
 *     thread 2   . . X
 *
 * After its row, a thread takes the one that is THREADS further down.
 */
#ifndef PINPIX_BACKEND_CUDA_PNG_UNFILTER_CUH
#define PINPIX_BACKEND_CUDA_PNG_UNFILTER_CUH

#include "backend/cuda/block.cuh"
#include "backend/cuda/png/decode_item.h"

namespace
{

struct Cell {
    alignas(16) uint32_t words[PNG_CELL_SIZE / 4];

    __device__ __forceinline__ int operator[](int i) const
    {
        return __byte_perm(words[i / 4], 0, 0x4440 + i % 4);
    }
};

/* The 16 bytes that begin `shift` bytes into `low`. It selects, as registers have no index. */
__device__ __forceinline__ Cell align(const Cell &low, const Cell &high, uint32_t shift)
{
    uint32_t words[8];
    Cell aligned;
#pragma unroll
    for (int i = 0; i < 8; i++)
        words[i] = (i < 4 ? low : high).words[i % 4];
#pragma unroll
    for (int i = 0; i < 6; i++)
        words[i] = shift & 8 ? words[i + 2] : words[i];
#pragma unroll
    for (int i = 0; i < 5; i++)
        words[i] = shift & 4 ? words[i + 1] : words[i];
#pragma unroll
    for (int i = 0; i < 4; i++)
        aligned.words[i] = __funnelshift_r(words[i], words[i + 1], 8 * shift);
    return aligned;
}

/* A thread's next cell. Its loads are issued a step ahead, since every step waits for all threads. */
struct Fetch {
    int x;      /* in cells; it waits while this is outside its row */
    uint32_t y;
    bool is_active;
    uint32_t filter, shift;
    Cell low, high;
    Cell above; /* for thread 0, whose row above was the last thread's */

    __device__ __forceinline__ void advance(const png_decode_item &item)
    {
        const png_storage &storage = item.storage;
        const uint32_t cells = png_cells_in_row(&storage);
        if (++x == int(png_unfilter_period(&storage))) {
            x = 0;
            y += THREADS;
        }
        if (!(is_active = uint32_t(x) < cells && y < storage.height))
            return;

        const uint32_t row = y * (storage.row_bytes + 1);
        const Cell *from = ITEM_AT(&item, const Cell, filtered) + (row + 1) / PNG_CELL_SIZE + x;
        shift = (row + 1) % PNG_CELL_SIZE;
        if (x == 0)
            filter = ITEM_AT(&item, const uint8_t, filtered)[row];
        low = x == 0 ? from[0] : high;
        high = from[1];
        if (threadIdx.x == 0 && y > 0)
            above = ITEM_AT(&item, const Cell, rows)[(y - 1) * cells + x];
    }
};

/* `left` and `corner` are the cells before the one that it makes and the one above that. */
template <int PIXEL_BYTES>
__device__ __forceinline__ Cell unfilter_cell(uint32_t filter, const Cell &own, const Cell &left,
                                              const Cell &above, const Cell &corner)
{
    int made[PNG_CELL_SIZE];
    Cell result;
#pragma unroll
    for (int i = 0; i < PNG_CELL_SIZE; i++) {
        const int before = (i + PNG_CELL_SIZE - PIXEL_BYTES) % PNG_CELL_SIZE;
        const bool is_first = i < PIXEL_BYTES;
        made[i] = (own[i] + png_predict(filter, is_first ? left[before] : made[before], above[i],
                                        is_first ? corner[before] : above[before])) & 255;
        result.words[i / 4] = i % 4 ? result.words[i / 4] + (uint32_t(made[i]) << i % 4 * 8) : made[i];
    }
    return result;
}

/* Each thread passes its cells down through `passed`. Returns false if a filter is unknown. */
template <int PIXEL_BYTES>
__device__ __forceinline__ bool sweep_rows(const png_decode_item &item, Cell passed[2][THREADS])
{
    const uint32_t steps = png_unfilter_steps(&item.storage), cells = png_cells_in_row(&item.storage);
    Fetch next = {-1 - int(threadIdx.x), threadIdx.x, false, 0, 0, {}, {}, {}};
    Cell left = {}, corner = {};
    bool is_valid = true;
    next.advance(item);

    for (uint32_t step = 0; step < steps; step++) {
        const Fetch now = next;
        next.advance(item);
        if (now.is_active) {
            const Cell above = threadIdx.x ? passed[step % 2][threadIdx.x - 1] : now.above;
            if (now.x == 0)
                left = corner = Cell{};
            left = unfilter_cell<PIXEL_BYTES>(now.filter, align(now.low, now.high, now.shift), left,
                                              above, corner);
            corner = above;
            passed[1 - step % 2][threadIdx.x] = left;
            ITEM_AT(&item, Cell, rows)[now.y * cells + now.x] = left;
            is_valid &= now.filter <= ROW_PAETH;
        }
        __syncthreads();
    }
    return is_valid;
}

__global__ void __launch_bounds__(THREADS) unfilter(png_decode_item *items)
{
    __shared__ Cell passed[2][THREADS];
    const png_decode_item item = load_shared(&items[blockIdx.y]);
    const int size = item.storage.pixel_bytes;
    const bool ok = item.fallback ? true
                    : size == 1   ? sweep_rows<1>(item, passed)
                    : size == 2   ? sweep_rows<2>(item, passed)
                    : size == 3   ? sweep_rows<3>(item, passed)
                    : size == 4   ? sweep_rows<4>(item, passed)
                    : size == 6   ? sweep_rows<6>(item, passed)
                                  : sweep_rows<8>(item, passed);
    if (!ok)
        items[blockIdx.y].fallback = PNG_FALLBACK_BAD_FILTER;
}

} // namespace

#endif
