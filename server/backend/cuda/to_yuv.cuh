/*
 * The kernel of a STEP_TO_YUV. A block makes a strip of the frames, and each of its warps makes two
 * rows of that at a time, with their chroma. The source is always in device memory.
 */
#ifndef PINPIX_BACKEND_CUDA_TO_YUV_CUH
#define PINPIX_BACKEND_CUDA_TO_YUV_CUH

#include "backend/cuda/step_grid.cuh"
#include "backend/cuda/write.cuh"

namespace
{

__global__ void __launch_bounds__(THREADS, BLOCKS_PER_MULTIPROCESSOR)
    make_yuv(const gpu_step *items)
{
    constexpr int CELLS = STRIP / 2 / WARP_SIZE; /* for each lane */
    const gpu_step &item = load_shared(&items[blockIdx.z]);
    const step &step = load_step(item);
    const rect region = step.source.region;
    const int left = blockIdx.x * STRIP, width = MIN(STRIP, region.width - left);
    if (width <= 0)
        return;

    const size_t pitch = step.source.layout.planes[0].pitch;
    const RowWriter<STRIP> writer(step, item);
    const auto set = [&](int x, int sample) { writer.set(x, {pixel{{sample}}}); };

    for (int pair = blockIdx.y * WARPS + warp(); pair < region.height / 2;
         pair += gridDim.y * WARPS) {
        yuv_cell cells[CELLS];
#pragma unroll
        for (int i = 0; i < CELLS; i++) {
            const int x = left + MIN(2 * (i * WARP_SIZE + lane()), width - 2);
            const uint8_t *upper = item.source + 2 * pair * pitch + 3 * x;
            cells[i] = yuv_convert(&step.to_yuv.matrix, upper, upper + pitch, 3, 1);
        }

        /* Two rows of luma, and then U and V: together in one row, or in a row each. */
        const yuv_rows rows = yuv_rows_for(&step.to_yuv, pair);
        const bool is_planar = step.to_yuv.is_planar;
#pragma unroll 1
        for (int part = 0; part < 3 + is_planar; part++) {
            const bool is_half = is_planar && part >= 2;
#pragma unroll
            for (int i = 0; i < CELLS; i++) {
                const yuv_cell &c = cells[i];
                const int x = i * WARP_SIZE + lane();
                if (is_half) {
                    set(x, part == 2 ? c.u : c.v);
                } else {
                    set(2 * x, part == 0 ? c.y[0][0] : part == 1 ? c.y[1][0] : c.u);
                    set(2 * x + 1, part == 0 ? c.y[0][1] : part == 1 ? c.y[1][1] : c.v);
                }
            }
            const int row = part == 0   ? rows.y[0]
                            : part == 1 ? rows.y[1]
                            : part == 2 ? rows.u
                                        : rows.v;
            writer.write(left >> is_half, row, width >> is_half);
        }
    }
}

void launch_to_yuvs(Launcher &launch, const gpu_step *items, unsigned count)
{
    GridSize size = {STRIP};
    for (const gpu_step *item = items; item < items + count; item++)
        size.add(item->step->source.region.width, item->step->source.region.height / 2);
    launch(make_yuv, size.grid(*launch.context, count, WARPS));
}

} // namespace

#endif
