/*
 * The JPEG encoder's kernels, in the order in which they run. In each grid, y picks the item.
 *
 *   measure_blocks          computes each block's coefficients, and counts its bits (blocks.h)
 *   write_blocks            writes each block's bits, starting at the sum of the counts before it
 *   count_ff_bytes, stuff   copy the stream out, with the zero that JPEG needs after every 0xff
 */
#include "backend/cuda/block.cuh"
#include "backend/cuda/jpeg/blocks.h"
#include "backend/cuda/jpeg/kernels.h"

namespace
{

static_assert(THREADS == JPEG_THREADS, "the host sizes the work by this");

/* Each thread has a column, so that neighbouring threads use neighbouring banks. */
struct Coefficients {
    alignas(16) int16_t at[64][THREADS];
};

/*
 * The block that a thread transforms. The first threads take the MCU before the group, which is not
 * their own to write. The last few threads have no block.
 */
struct Slot {
    uint32_t number;
    bool exists, is_own;
};

__device__ __forceinline__ Slot find_slot(const encode_item &item)
{
    const uint32_t number = blockIdx.x * GROUP_BLOCKS + threadIdx.x - MAX_MCU_BLOCKS;
    const bool exists = threadIdx.x < MAX_MCU_BLOCKS + GROUP_BLOCKS && number < item.block_count;
    return {number, exists, exists && threadIdx.x >= MAX_MCU_BLOCKS};
}

__device__ __forceinline__ const encode_table &table_for(const encode_tables &tables,
                                                         const encode_item &item, Slot slot)
{
    return tables.of[slot.number % item.mcu_blocks >= item.luma_blocks];
}

/* It also zeroes its group's part of the stream, which write_blocks ORs bits into. */
__global__ void __launch_bounds__(THREADS) measure_blocks(encode_item *items)
{
    constexpr int STREAM_VECTORS = GROUP_BLOCKS * STREAM_BYTES_PER_BLOCK / sizeof(uint4);
    __shared__ Coefficients coefficients;
    const encode_item &item = load_shared(&items[blockIdx.y]);
    if (blockIdx.x >= item.group_count)
        return;
    for (int i = threadIdx.x; i < STREAM_VECTORS; i += THREADS)
        ITEM_AT(&item, uint4, stream)
    [size_t(blockIdx.x) * STREAM_VECTORS + i] = make_uint4(0, 0, 0, 0);

    const Slot slot = find_slot(item);
    const encode_table &table = table_for(load_shared(item.tables), item, slot);
    int16_t *own = &coefficients.at[0][threadIdx.x];
    uint64_t nonzero = 0;
    *own = 0; /* the DC predictor of the picture's first blocks */
    if (slot.exists)
        nonzero = make_coefficients(&item, &table, place_block(&item, slot.number), own, THREADS);
    __syncthreads();

    const int predicted = slot.is_own ? own[-int(predictor_distance(&item, slot.number))] : 0;
    __syncthreads();
    *own = int16_t(*own - predicted);

    const uint32_t bits = slot.is_own ? count_block(&table, own, THREADS, nonzero) : 0;
    const Prefix<uint32_t> sums = prefix_sum(bits);
    ITEM_AT(&item, coded_block, blocks)
    [blockIdx.x * THREADS + threadIdx.x] = {nonzero, sums.before, bits};
    block_copy<uint4>(ITEM_AT(&item, Coefficients, coefficients) + blockIdx.x, &coefficients,
                      sizeof coefficients);
    if (threadIdx.x == 0)
        ITEM_AT(&item, uint32_t, group_bits)[blockIdx.x] = sums.total;
}

__global__ void __launch_bounds__(THREADS) write_blocks(encode_item *items)
{
    __shared__ Coefficients coefficients;
    const encode_item &item = load_shared(&items[blockIdx.y]);
    if (blockIdx.x >= item.group_count)
        return;
    block_copy<uint4>(&coefficients, ITEM_AT(&item, Coefficients, coefficients) + blockIdx.x,
                      sizeof coefficients);

    const Slot slot = find_slot(item);
    const encode_table &table = table_for(load_shared(item.tables), item, slot);
    const coded_block block =
        ITEM_AT(&item, const coded_block, blocks)[blockIdx.x * THREADS + threadIdx.x];
    const uint32_t start =
        block_sum(ITEM_AT(&item, uint32_t, group_bits), blockIdx.x) + block.offset;
    const uint32_t bytes = DIV_UP(start + block.bits, 8);
    const bool fits = bytes <= item.block_count * STREAM_BYTES_PER_BLOCK,
               is_last = slot.number + 1 == item.block_count;

    if (slot.is_own && fits)
        write_block(&item, &table, &coefficients.at[0][threadIdx.x], THREADS, block.nonzero, start,
                    is_last);
    if (slot.is_own && is_last) {
        items[blockIdx.y].bytes = fits ? bytes : 0;
        items[blockIdx.y].fallback = fits ? FALLBACK_NONE : FALLBACK_OUTPUT_SIZE;
    }
}

/* A thread's 16 bytes of a chunk of the stream, or as many as there are. */
struct ThreadStream {
    uint32_t words[4];
    uint32_t size, ff_count;

    __device__ __forceinline__ uint32_t byte(int i) const
    {
        return words[i / 4] >> (24 - i % 4 * 8) & 255;
    }
};

__device__ __forceinline__ ThreadStream load_stream(const encode_item &item, uint32_t chunk)
{
    const uint32_t first = chunk * JPEG_CHUNK + threadIdx.x * 16;
    const uint4 loaded = ITEM_AT(&item, const uint4, stream)[first / 16];
    ThreadStream bytes = {
        {loaded.x, loaded.y, loaded.z, loaded.w}, MIN(item.bytes - MIN(item.bytes, first), 16U), 0};
#pragma unroll
    for (uint32_t i = 0; i < 16; i++)
        bytes.ff_count += i < bytes.size && bytes.byte(i) == 0xff;
    return bytes;
}

/* The host does not know the stream's length, so this kernel and `stuff` loop over the chunks. */
__global__ void __launch_bounds__(THREADS) count_ff_bytes(encode_item *items)
{
    const encode_item &item = load_shared(&items[blockIdx.y]);
    for (uint32_t chunk = blockIdx.x; chunk * JPEG_CHUNK < item.bytes; chunk += gridDim.x) {
        const uint32_t ff_count = prefix_sum(load_stream(item, chunk).ff_count).total;
        if (threadIdx.x == 0)
            ITEM_AT(&item, uint32_t, chunks)[chunk] = ff_count;
    }
}

/* It writes through shared memory, as `out` is usually host memory, where small stores are slow. */
__global__ void __launch_bounds__(THREADS) stuff(encode_item *items)
{
    alignas(16) __shared__ uint8_t buffer[2 * JPEG_CHUNK + 16];
    const encode_item &item = load_shared(&items[blockIdx.y]);

    for (uint32_t chunk = blockIdx.x; chunk * JPEG_CHUNK < item.bytes; chunk += gridDim.x) {
        const uint32_t start =
            chunk * JPEG_CHUNK + block_sum(ITEM_AT(&item, uint32_t, chunks), chunk);
        const ThreadStream bytes = load_stream(item, chunk);
        const Prefix<uint32_t> sizes = prefix_sum(bytes.size + bytes.ff_count);
        uint8_t *const stuffed = buffer + (uintptr_t(item.out) + start) % 16;
        uint8_t *to = stuffed + sizes.before;
#pragma unroll
        for (uint32_t i = 0; i < 16; i++) {
            if (i < bytes.size && (*to++ = uint8_t(bytes.byte(i))) == 0xff)
                *to++ = 0;
        }
        __syncthreads();

        const bool fits = start + sizes.total <= item.capacity;
        if (fits)
            store_vectors(item.out + start, stuffed, sizes.total);
        if ((chunk + 1) * JPEG_CHUNK >= item.bytes && threadIdx.x == 0) {
            items[blockIdx.y].size = fits ? start + sizes.total : 0;
            items[blockIdx.y].fallback = fits ? FALLBACK_NONE : FALLBACK_OUTPUT_SIZE;
        }
    }
}

} // namespace

cudaError_t launch_encodes(const encode_item *host, encode_item *device, unsigned count,
                           const launch_context *context)
{
    uint32_t groups = 0;
    for (const encode_item *item = host; item < host + count; item++)
        groups = MAX(groups, item->group_count);

    /* In a photograph a group makes less than a chunk, so this grid also suits the last two. */
    Launcher launch = {device, context};
    for (const auto kernel : {measure_blocks, write_blocks, count_ff_bytes, stuff})
        launch(kernel, dim3(groups, count));
    return launch.error;
}

cudaError_t load_encode_kernels(void)
{
    return load_kernels({measure_blocks, write_blocks, count_ff_bytes, stuff});
}
