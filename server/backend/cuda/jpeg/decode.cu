/*
 * The JPEG decoder's kernels, in the order in which they run. In each grid, y picks the item.
 *
 *   fetch_files, count_chunks, unstuff   turn the scan into a plain stream of bits (unstuff.cuh)
 *   sync_within_sequences                synchronises each sequence's subsequences (entropy.cuh)
 *   sync_between_sequences               synchronises the sequences, and sums their totals
 *   find_block_starts                    checks the codes, and notes where each block starts
 *   make_planes                          each block's coefficients, and their inverse DCT
 * (samples.h) make_pixels or make_srgb_pixels      upsampling and RGB (rgb.h)
 *
 * An unpacked item starts at make_planes. Once an item has a fallback, the kernels before
 * make_planes skip it, and that one writes zeros.
 */
#include "backend/cuda/jpeg/entropy.cuh"
#include "backend/cuda/jpeg/rgb.h"

namespace
{

/* A block's 64 values take so many registers that only this many thread blocks fit. */
constexpr int TRANSFORMS_PER_MULTIPROCESSOR = 2;

/* With so few, none hides another's start. So each stays, and takes its turn of all the planes. */
__global__ void __launch_bounds__(THREADS, TRANSFORMS_PER_MULTIPROCESSOR)
    make_planes(decode_item *items)
{
    alignas(16) __shared__ int steps[3][64];
    alignas(16) __shared__ code_tables codes;
    __shared__ eight_coefficients coefficients[8][THREADS];
    block_copy<uint4>(steps, items[blockIdx.y].tables->steps, sizeof steps);
    copy_codes(codes, items[blockIdx.y]);
    const decode_item &item = load_shared(&items[blockIdx.y]);
    const block_maker maker = {&item, &codes, steps, &coefficients[0][threadIdx.x], THREADS};

    int number = blockIdx.x * THREADS + threadIdx.x;
#pragma unroll 1
    for (int c = 0; c < 3; c++) {
        const int blocks = item.component[c].blocks;
        for (; number < ROUND_UP(blocks, WARP_SIZE); number += gridDim.x * THREADS)
            if (number < blocks && !make_samples(&maker, c, number))
                set_fallback(&items[blockIdx.y], FALLBACK_OUT_OF_RANGE);
        number -= ROUND_UP(blocks, WARP_SIZE);
    }
}

__global__ void __launch_bounds__(THREADS) make_pixels(decode_item *items)
{
    const decode_item &item = items[blockIdx.y];
    const uint32_t run = blockIdx.x * THREADS + threadIdx.x;
    if (!item.srgb && run < run_count(&item))
        make_run(&item, nullptr, run);
}

/* A kernel of its own, because its tables leave room for fewer thread blocks at a time. */
__global__ void __launch_bounds__(THREADS) make_srgb_pixels(decode_item *items)
{
    __shared__ srgb_tables tables;
    const decode_item &item = items[blockIdx.y];
    const uint32_t run = blockIdx.x * THREADS + threadIdx.x;
    if (!item.srgb || blockIdx.x * THREADS >= run_count(&item))
        return;
    block_copy<uint4>(&tables, item.srgb, sizeof tables);
    __syncthreads();
    if (run < run_count(&item))
        make_run(&item, &tables, run);
}

void launch_scans(Launcher &launch, const decode_item *host, unsigned count)
{
    size_t fetched = 0, chunks = 0, sequences = 0;
    for (const decode_item *item = host; item < host + count; item++) {
        fetched = MAX(fetched, item->host_file ? item->chunk_count : 0);
        chunks = MAX(chunks, item->chunk_count);
        sequences = MAX(sequences, item->sequence_count);
    }

    launch(fetch_files, dim3(fetched, count));
    launch(count_chunks, dim3(chunks, count));
    launch(unstuff, dim3(chunks, count));
    launch(sync_within_sequences, dim3(sequences, count));
    launch(sync_between_sequences, dim3(1, count));
    launch(find_block_starts, dim3(sequences, count));
}

void launch_pixels(Launcher &launch, const decode_item *host, unsigned count)
{
    size_t blocks = 0, runs = 0, srgb_runs = 0;
    for (const decode_item *item = host; item < host + count; item++) {
        const decode_component *c = item->component;
        blocks = MAX(blocks, size_t(c[0].blocks) + c[1].blocks + c[2].blocks);
        runs = MAX(runs, item->srgb ? 0 : run_count(item));
        srgb_runs = MAX(srgb_runs, item->srgb ? run_count(item) : 0);
    }

    /* Twice as many as fit, so that the items' different sizes even out. */
    const size_t wanted = 2 * TRANSFORMS_PER_MULTIPROCESSOR * launch.context->multiprocessors;
    launch(make_planes, dim3(MIN(DIV_UP(blocks, THREADS), DIV_UP(wanted, count)), count));
    launch(make_pixels, dim3(DIV_UP(runs, THREADS), count));
    launch(make_srgb_pixels, dim3(DIV_UP(srgb_runs, THREADS), count));
}

} // namespace

cudaError_t launch_decodes(const decode_item *host, decode_item *device, unsigned count,
                           const launch_context *context)
{
    unsigned scans = 0;
    while (scans < count && !host[scans].unpacked)
        scans++;

    Launcher launch = {device, context};
    if (scans)
        launch_scans(launch, host, scans);
    launch_pixels(launch, host, count);
    return launch.error;
}

cudaError_t load_decode_kernels(void)
{
    return load_kernels({fetch_files, count_chunks, unstuff, sync_within_sequences,
                         sync_between_sequences, find_block_starts, make_planes, make_pixels,
                         make_srgb_pixels});
}
