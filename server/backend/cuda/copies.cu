/* Makes many small copies between mapped host memory and device memory, in one launch. */
#include "backend/cuda/block.cuh"

namespace
{

/* The bytes that a block copies. Each round of its loads waits a microsecond or two for the bus. */
constexpr size_t PIECE = 4 * THREADS * sizeof(uint4);

__global__ void __launch_bounds__(THREADS) copy_pieces(const gpu_copy *copies)
{
    const gpu_copy &copy = load_shared(&copies[blockIdx.z]);
    const size_t at = blockIdx.x * PIECE;
    if (at < copy.size)
        store_vectors(copy.to + at, copy.from + at, MIN(copy.size - at, PIECE));
}

} // namespace

cudaError_t launch_copies(const gpu_copy *host, const gpu_copy *device, unsigned count,
                          cudaStream_t stream)
{
    size_t largest = 0;
    for (const gpu_copy *copy = host; copy < host + count; copy++)
        largest = MAX(largest, copy->size);
    unsigned uncounted = 0; /* the stats' launches are those that work on pictures */
    const launch_context context = {stream, 0, &uncounted};
    Launcher launch = {device, &context};
    launch(copy_pieces, dim3(DIV_UP(largest, PIECE), 1, count));
    return launch.error;
}

cudaError_t load_copy_kernel(void)
{
    return load_kernels({copy_pieces});
}
