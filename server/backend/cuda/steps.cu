/* Launches steps: the kernels of their kind, and then the padding, which all kinds share. */
#include "backend/cuda/bilinear.cuh"
#include "backend/cuda/deep.cuh"
#include "backend/cuda/demosaic.cuh"
#include "backend/cuda/resize.cuh"
#include "backend/cuda/step_grid.cuh"
#include "backend/cuda/to_yuv.cuh"
#include "backend/cuda/warp.cuh"
#include "backend/cuda/write.cuh"

namespace
{

/* A block takes a strip of the target, and each of its warps takes a row of that at a time. */
__global__ void __launch_bounds__(THREADS) fill_padding(const gpu_step *items)
{
    const gpu_step &item = load_shared(&items[blockIdx.z]);
    const step &step = load_step(item);
    const rect picture = step.target.picture;
    const int left = blockIdx.x * STRIP, right = MIN(left + STRIP, step.target.width);
    if (left >= right)
        return;

    const RowWriter<STRIP> writer(step, item);
    for (int x = lane(); x < STRIP; x += WARP_SIZE)
        writer.set(x, {step_padding(&step)});

    for (int y = blockIdx.y * WARPS + warp(); y < step.target.height; y += gridDim.y * WARPS) {
        /* The part of this row of the strip that the picture covers. */
        const bool beside = y >= picture.y && y < picture.y + picture.height;
        const int begin = beside ? clamp_int(picture.x, left, right) : right;
        const int end = beside ? clamp_int(picture.x + picture.width, left, right) : right;
        if (begin > left)
            writer.write(left, y, begin - left);
        if (end < right)
            writer.write(end, y, right - end);
    }
}

void launch_padding(Launcher &launch, const gpu_step *items, unsigned count)
{
    GridSize size = {STRIP};
    for (const gpu_step *item = items; item < items + count; item++)
        if (step_is_padded(item->step))
            size.add(item->step->target.width, item->step->target.height);
    launch(fill_padding, size.grid(*launch.context, count, WARPS));
}

} // namespace

cudaError_t launch_steps(const gpu_step *host, const gpu_step *device, unsigned count,
                         const launch_context *context)
{
    Launcher launch = {device, context};
    switch (host->step->kind) {
    case STEP_RESIZE:
        (host->step->is_deep ? launch_deep_resizes : launch_resizes)(launch, host, count);
        break;
    case STEP_BILINEAR:
        launch_bilinears(launch, host, count);
        break;
    case STEP_WARP:
    case STEP_LENS:
        (host->step->is_deep ? launch_deep_warps : launch_warps)(launch, host, count);
        break;
    case STEP_DEMOSAIC:
        launch_demosaics(launch, host, count);
        break;
    case STEP_TO_YUV:
        launch_to_yuvs(launch, host, count);
        break;
    }
    launch_padding(launch, host, count);
    return launch.error;
}

cudaError_t load_step_kernels(void)
{
    cudaError_t error = load_kernels({fill_padding, demosaic_strips, make_yuv, filter_deep_rows,
                                      filter_deep_columns, remap_deep});
    error = error ? error : load_resize_kernels();
    error = error ? error : load_bilinear_kernels();
    return error ? error : load_warp_kernels();
}
