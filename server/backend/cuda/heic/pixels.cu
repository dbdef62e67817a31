#include "backend/cuda/block.cuh"
#include "backend/cuda/heic/item.h"

namespace
{

constexpr int ROWS = 16; /* that a thread takes, in one column */

__global__ void __launch_bounds__(THREADS) make_heic_pixels(heic_item *items)
{
    const heic_item item = items[blockIdx.z];
    const int x = blockIdx.x * THREADS + threadIdx.x, top = blockIdx.y * ROWS;
    bool has_zeros = false;
    for (int y = top; x < item.width && y < MIN(top + ROWS, item.height); y++)
        has_zeros |= heic_make_pixel(&item, x, y);
    if (has_zeros)
        items[blockIdx.z].has_zeros = 1;
}

} // namespace

cudaError_t launch_heic_pixels(const heic_item *host, heic_item *device, unsigned count,
                               const launch_context *context)
{
    int width = 0, height = 0;
    for (const heic_item *item = host; item < host + count; item++) {
        width = MAX(width, item->width);
        height = MAX(height, item->height);
    }
    Launcher launch = {device, context};
    launch(make_heic_pixels, dim3(DIV_UP(width, THREADS), DIV_UP(height, ROWS), count));
    return launch.error;
}

cudaError_t load_heic_kernels(void)
{
    return load_kernels({make_heic_pixels});
}
