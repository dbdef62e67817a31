/*
 * The kernels of deep steps. A block makes a strip, each of its warps a row of that at a time, and
 * each thread one sample at a time. Samples have 2 or 4 bytes, so they are stored directly.
 */
#ifndef PINPIX_BACKEND_CUDA_DEEP_CUH
#define PINPIX_BACKEND_CUDA_DEEP_CUH

#include "backend/cuda/warp.cuh"
#include "image/deep.h"

namespace
{

/* Calls `body(x, y)` for this thread's share of so many columns and rows. */
template <typename Body>
__device__ __forceinline__ void for_samples(int width, int height, Body body)
{
    const int left = blockIdx.x * STRIP, right = MIN(left + STRIP, width);
    for (int y = blockIdx.y * WARPS + warp(); y < height; y += gridDim.y * WARPS)
        for (int x = left + lane(); x < right; x += WARP_SIZE)
            body(x, y);
}

__device__ __forceinline__ int32_t *deep_intermediate(const gpu_step &item, const step &step)
{
    return reinterpret_cast<int32_t *>(item.intermediate + step.resize.intermediate);
}

__global__ void __launch_bounds__(THREADS) filter_deep_rows(const gpu_step *items)
{
    const gpu_step &item = load_shared(&items[blockIdx.z]);
    const step &step = load_step(item);
    const resize &r = step.resize;
    const pixel_reader reader = step_reader(&step, item.source, item.source_begin);
    for_samples(r.x.sampling.outputs, r.y.end - r.y.first, [&](int x, int row) {
        const int y = r.y.first + row;
        deep_intermediate(item, step)[deep_index(&r, x, y)] =
            deep_filter_row(&r.x, item.tables, &reader, x, y);
    });
}

__global__ void __launch_bounds__(THREADS) filter_deep_columns(const gpu_step *items)
{
    const gpu_step &item = load_shared(&items[blockIdx.z]);
    const step &step = load_step(item);
    for_samples(step.target.picture.width, step.target.picture.height, [&](int x, int y) {
        deep_write(
            &step.target, item.output, x, y,
            deep_filter_column(&step.resize, item.tables, deep_intermediate(item, step), x, y));
    });
}

__global__ void __launch_bounds__(THREADS) remap_deep(const gpu_step *items)
{
    const gpu_step &item = load_shared(&items[blockIdx.z]);
    const step &step = load_step(item);
    const rect picture = step.target.picture;
    const int left = blockIdx.x * STRIP, width = MIN(STRIP, picture.width - left);
    if (width <= 0)
        return;

    Positions positions(step, item, left, width);
    const pixel_reader reader = step_reader(&step, item.source, item.source_begin);
    for (int y = blockIdx.y * WARPS + warp(); y < picture.height; y += gridDim.y * WARPS) {
        positions.begin_row(y);
        for (int x = lane(); x < width; x += WARP_SIZE)
            deep_write(&step.target, item.output, left + x, y,
                       deep_remap(&step.warp, &reader, positions.at(x)));
        __syncwarp();
    }
}

void launch_deep_resizes(Launcher &launch, const gpu_step *items, unsigned count)
{
    GridSize rows = {STRIP};
    for (const gpu_step *item = items; item < items + count; item++)
        rows.add(item->step->resize.x.sampling.outputs, resize_rows(&item->step->resize));
    launch(filter_deep_rows, rows.grid(*launch.context, count, WARPS));
    launch(filter_deep_columns, strip_grid(*launch.context, items, count));
}

void launch_deep_warps(Launcher &launch, const gpu_step *items, unsigned count)
{
    launch(remap_deep, strip_grid(*launch.context, items, count));
}

} // namespace

#endif
