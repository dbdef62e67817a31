/*
 * The kernel of a STEP_DEMOSAIC. A block makes a strip of the picture, a band of rows at a time. It
 * fetches the band's samples as read.cuh does, with a border of one, and turns them into light in
 * shared memory. Each of its warps then makes a row at a time.
 */
#ifndef PINPIX_BACKEND_CUDA_DEMOSAIC_CUH
#define PINPIX_BACKEND_CUDA_DEMOSAIC_CUH

#include "backend/cuda/read.cuh"
#include "backend/cuda/step_grid.cuh"
#include "backend/cuda/write.cuh"

namespace
{

constexpr int BAND = 30; /* with its border, each warp has four rows */

__global__ void __launch_bounds__(THREADS, BLOCKS_PER_MULTIPROCESSOR)
    demosaic_strips(const gpu_step *items)
{
    constexpr int CHUNKS = patch_chunks(PIXEL_RGGB16, 0, STRIP + 2, BAND + 2);
    __shared__ uint4 raw[CHUNKS];
    __shared__ uint16_t lights[BAND + 2][STRIP + 2];

    const gpu_step &item = load_shared(&items[blockIdx.z]);
    const step &step = load_step(item);
    const point size = {step.target.width, step.target.height};
    const int left = blockIdx.x * STRIP, width = MIN(STRIP, size.x - left);
    if (width <= 0)
        return;

    const demosaic &d = step.demosaic;
    const cell sample = {int(step.source.layout.planes[0].row_bytes) / size.x, 0, 0};
    const uint8_t *const curve = d.curve ? item.tables + d.curve : nullptr;
    const RowWriter<STRIP> writer(step, item);

    for (int top = blockIdx.y * BAND; top < size.y; top += gridDim.y * BAND) {
        const int height = MIN(BAND, size.y - top);
        const point from = {MAX(left - 1, 0), MAX(top - 1, 0)};
        const rect stored = {from.x, from.y, MIN(left + width + 1, size.x) - from.x,
                             MIN(top + height + 1, size.y) - from.y};
        const Patch patch = make_patch(item, step.source.layout.planes[0], sample, stored, raw);
        fetch<CHUNKS>(item, patch);
        __syncthreads(); /* after this, no warp still reads the last band's lights */

        for (int row = warp(); row < height + 2; row += WARPS) {
            const int y = bayer_reflect(top + row - 1, size.y);
            const uint8_t *levels = patch.row(y);
            const bayer_gain gain = d.gains[y & 1][(lane() + 1) & 1]; /* reflecting keeps parity */
            for (int column = lane(); column < width + 2; column += WARP_SIZE) {
                const int x = bayer_reflect(left + column - 1, size.x) - from.x;
                lights[row][column] =
                    bayer_light(bayer_level(levels, sample.bytes, x), d.black, gain);
            }
        }
        __syncthreads();

        for (int row = warp(); row < height; row += WARPS) {
            const bool is_green = bayer_is_green(&d, lane(), top + row);
            const bool has_red = bayer_row_has_red(&d, top + row);
            pixel pixels[STRIP / WARP_SIZE] = {};
#pragma unroll
            for (int i = 0; i < STRIP / WARP_SIZE; i++) {
                const int x = MIN(i * WARP_SIZE + lane(), width - 1) + 1;
                pixels[i] = bayer_pixel(bayer_interpolate(&lights[row][x], &lights[row + 1][x],
                                                          &lights[row + 2][x], is_green),
                                        has_red, curve);
            }
            writer.set(lane(), pixels);
            writer.write(left, top + row, width);
        }
    }
}

void launch_demosaics(Launcher &launch, const gpu_step *items, unsigned count)
{
    GridSize size = {STRIP};
    for (const gpu_step *item = items; item < items + count; item++)
        size.add(item->step->target.width, DIV_UP(item->step->target.height, BAND));
    launch(demosaic_strips, size.grid(*launch.context, count, 1));
}

} // namespace

#endif
