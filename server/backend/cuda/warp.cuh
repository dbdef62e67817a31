/*
 * The kernel of a STEP_WARP or a STEP_LENS. (Elsewhere in this folder, and in `warp()`, a warp is
 * 32 threads.) It is laid out as bilinear.cuh's: a block makes a strip of the picture a few rows at
 * a time, and reads just the source pixels that it needs, straight from their planes.
 */
#ifndef PINPIX_BACKEND_CUDA_WARP_CUH
#define PINPIX_BACKEND_CUDA_WARP_CUH

#include "backend/cuda/dispatch.cuh"
#include "backend/cuda/step_grid.cuh"
#include "backend/cuda/write.cuh"
#include "image/warp_pixel.h"

namespace
{

/* Finds the source positions of a block's strip, a row at a time. The whole block must make it. */
class Positions
{
  public:
    __device__ __forceinline__ Positions(const step &step, const gpu_step &item, int left,
                                         int width)
        : map(step.warp), tables(item.tables), is_lens(step.kind == STEP_LENS), left(left),
          width(width)
    {
        __shared__ warp_term shared_columns[STRIP];
        __shared__ mesh_node shared_nodes[WARPS][STRIP + 3];
        columns = shared_columns;
        nodes = shared_nodes[warp()];
        if (int(threadIdx.x) < width)
            columns[threadIdx.x] = warp_column_term(&map, left + threadIdx.x);
        __syncthreads();
    }

    /* The whole warp calls it, after a barrier that follows its last at(). */
    __device__ __forceinline__ void begin_row(int new_y)
    {
        y = new_y;
        if (!is_lens) {
            row = warp_row_term(&map, y);
            return;
        }
        const mesh_node *above = mesh_row(&map.mesh, tables, y) + (left >> map.mesh.shift);
        for (int i = lane(); i < ((width - 1) >> map.mesh.shift) + 4; i += WARP_SIZE)
            nodes[i] =
                mesh_blend(above + i, map.mesh.columns, mesh_weights_at(&map.mesh, tables, y));
        __syncwarp();
    }

    /* `x` counts from the strip's left edge. */
    __device__ __forceinline__ point at(int x) const
    {
        if (is_lens)
            return warp_interpolate(&map, nodes + (x >> map.mesh.shift),
                                    mesh_weights_at(&map.mesh, tables, x));
        return map.is_perspective ? warp_project(&map, left + x, y)
                                  : warp_add(&map, columns[x], row);
    }

  private:
    static_assert(STRIP % (1 << MESH_MAX_SHIFT) == 0, "a strip starts at a node");

    const warp_map &map;
    const uint8_t *const tables;
    const bool is_lens;
    const int left, width;
    warp_term *columns;
    mesh_node *nodes; /* this warp's, in its row */
    warp_term row = {};
    int y = 0;
};

template <int Channels>
__global__ void __launch_bounds__(THREADS, BLOCKS_PER_MULTIPROCESSOR) remap(const gpu_step *items)
{
    const gpu_step &item = load_shared(&items[blockIdx.z]);
    const step &step = load_step(item);
    const rect picture = step.target.picture;
    const int left = blockIdx.x * STRIP, width = MIN(STRIP, picture.width - left);
    if (width <= 0)
        return;

    Positions positions(step, item, left, width);
    const pixel_reader reader = step_reader(&step, item.source, item.source_begin);
    const RowWriter<STRIP> writer(step, item);
    for (int y = blockIdx.y * WARPS + warp(); y < picture.height; y += gridDim.y * WARPS) {
        positions.begin_row(y);
#pragma unroll 1
        for (int x = lane(); x < width; x += WARP_SIZE) {
            const point at = positions.at(x);
            pixel px = {};
            with_format<Channels>(step.source.layout.format, [&](auto format) {
                px = warp_pixel(&step.warp, &reader, decltype(format)::value, Channels, at);
            });
            writer.set(x, {target_convert(&step.target, px, Channels, &step.colors)});
        }
        writer.write(left, y, width);
    }
}

void launch_warps(Launcher &launch, const gpu_step *items, unsigned count)
{
    const StepKernel kernels[] = {remap<1>, remap<3>, remap<4>};
    launch(kernels[items->step->channels / 2], strip_grid(*launch.context, items, count));
}

cudaError_t load_warp_kernels()
{
    return load_kernels<StepKernel>({remap<1>, remap<3>, remap<4>});
}

} // namespace

#endif
