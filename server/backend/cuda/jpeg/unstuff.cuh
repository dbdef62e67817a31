/*
 * Removes the stuffed zeros and the restart markers from a scan, and finds where it ends. A thread
 * block takes one chunk of the file. count_chunks counts the bytes that each chunk keeps, so that
 * unstuff knows where in the stream each chunk's bytes go.
 */
#ifndef PINPIX_BACKEND_CUDA_JPEG_UNSTUFF_CUH
#define PINPIX_BACKEND_CUDA_JPEG_UNSTUFF_CUH

#include "backend/cuda/block.cuh"
#include "backend/cuda/jpeg/huffman.h"
#include "backend/cuda/jpeg/kernels.h"

namespace
{

/* Threads may report different reasons, and any of them will do. */
__device__ __forceinline__ void set_fallback(decode_item *item, enum fallback reason)
{
    if (reason)
        atomicMax(&item->fallback, uint32_t(reason));
}

/* Where the file was not copied to the device, this reads it from host memory, only once. */
__global__ void __launch_bounds__(THREADS) fetch_files(decode_item *items)
{
    const decode_item &item = items[blockIdx.y];
    const uint32_t index = blockIdx.x * THREADS + threadIdx.x;
    if (item.host_file && index * sizeof(uint4) < item.end)
        ITEM_AT(&item, uint4, file)[index] = reinterpret_cast<const uint4 *>(item.host_file)[index];
}

/* A thread's 16 bytes of the chunk. The masks have a bit for each byte. */
struct ThreadBytes {
    uint32_t words[4];
    uint32_t data_mask, restart_mask;
    bool chunk_ends_scan;

    __device__ __forceinline__ uint8_t byte(int i) const { return words[i / 4] >> i % 4 * 8; }
    /* Both counts in one word, so that one prefix sum adds up both. */
    __device__ __forceinline__ uint32_t counts() const
    {
        return __popc(data_mask) | __popc(restart_mask) << 16;
    }
};

/* A bit for each byte of the word that is 0xff. The product gathers the bytes' top bits. */
__device__ __forceinline__ uint32_t ff_mask(uint32_t word)
{
    return (((word & 0x7f7f7f7f) + 0x01010101) & word & 0x80808080) * 0x00204081 >> 28;
}

/* A bit for each of the 16 bytes from `first` on that lies before byte `end`. */
__device__ __forceinline__ uint32_t mask_before(uint32_t first, uint32_t end)
{
    return (1U << MIN(end - MIN(end, first), 16U)) - 1;
}

/* Only one byte in 256 is 0xff. So masks decide all the others, and a loop visits just those. */
__device__ __forceinline__ ThreadBytes classify(const decode_item &item)
{
    __shared__ uint32_t scan_end;
    const uint8_t *file = ITEM_AT(&item, const uint8_t, file);
    const uint32_t first = blockIdx.x * JPEG_CHUNK + threadIdx.x * 16;
    const uint4 loaded = *reinterpret_cast<const uint4 *>(file + first);
    const uint32_t before_end = mask_before(first, item.end);
    const uint32_t inside = before_end & ~mask_before(first, item.begin);
    const uint32_t ffs = inside & (ff_mask(loaded.x) | ff_mask(loaded.y) << 4 |
                                   ff_mask(loaded.z) << 8 | ff_mask(loaded.w) << 12);
    const uint32_t after_ffs = ffs << 1 | (first > item.begin && file[first - 1] == 0xff);
    ThreadBytes s = {
        {loaded.x, loaded.y, loaded.z, loaded.w}, inside & ~ffs & ~after_ffs, 0, false};

    uint32_t ends = 0xffff & ~before_end;
    for (uint32_t rest = ffs; rest; rest &= rest - 1) {
        const uint32_t bit = rest & -rest, next = first + lowest_bit(rest) + 1;
        const enum byte_role role = byte_role(0, 0xff, next < item.end ? file[next] : 0xff);
        s.data_mask |= role == BYTE_DATA ? bit : 0;
        s.restart_mask |= role == BYTE_RESTART ? bit : 0;
        ends |= role == BYTE_END ? bit : 0;
    }

    if (threadIdx.x == 0)
        scan_end = UINT32_MAX;
    __syncthreads();
    if (ends)
        atomicMin(&scan_end, first + lowest_bit(ends));
    __syncthreads();

    s.data_mask &= mask_before(first, scan_end);
    s.restart_mask &= mask_before(first, scan_end);
    s.chunk_ends_scan = scan_end != UINT32_MAX;
    return s;
}

__global__ void __launch_bounds__(THREADS) count_chunks(decode_item *items)
{
    const decode_item &item = load_shared(&items[blockIdx.y]);
    if (blockIdx.x >= item.chunk_count)
        return;

    const ThreadBytes s = classify(item);
    const uint32_t total = prefix_sum(s.counts()).total;
    chunk *chunks = ITEM_AT(&item, chunk, chunks);
    if (threadIdx.x == 0)
        chunks[blockIdx.x] = {total & 0xffff, total >> 16, s.chunk_ends_scan};
}

/*
 * Copies `size` bytes to the stream from its byte `begin` on. They start at byte `begin % 4` of
 * `from`. The words at either end are shared with other chunks, and so are written byte by byte.
 */
__device__ __forceinline__ void append_to_stream(const decode_item &item, uint32_t begin,
                                                 const uint32_t *from, uint32_t size)
{
    uint32_t *const to = ITEM_AT(&item, uint32_t, stream) + begin / 4;
    const uint32_t first = begin % 4, end = first + size;
    for (uint32_t i = DIV_UP(first, 4U) + threadIdx.x; i < end / 4; i += THREADS)
        to[i] = __byte_perm(from[i], 0, 0x0123);

    const uint32_t edge = threadIdx.x < 4 ? threadIdx.x : end / 4 * 4 + threadIdx.x - 4;
    const bool is_shared = threadIdx.x < 4 ? first && end >= 4 : threadIdx.x < 8;
    if (is_shared && edge >= first && edge < end)
        reinterpret_cast<uint8_t *>(to)[stream_byte(edge)] =
            reinterpret_cast<const uint8_t *>(from)[edge];
}

__global__ void __launch_bounds__(THREADS) unstuff(decode_item *items)
{
    __shared__ uint32_t packed[JPEG_CHUNK / 4 + 1];
    decode_item *global_item = &items[blockIdx.y];
    const decode_item &item = load_shared(global_item);
    if (blockIdx.x >= item.chunk_count)
        return;

    const auto add = [](chunk a, chunk b) {
        return chunk{a.data_bytes + b.data_bytes, a.restarts + b.restarts,
                     a.ends_scan + b.ends_scan};
    };
    chunk before = {};
    for (uint32_t i = threadIdx.x; i < blockIdx.x; i += THREADS)
        before = add(before, ITEM_AT(&item, const chunk, chunks)[i]);
    before = block_scan(before, add).total;
    if (before.ends_scan) /* what follows the scan may be anything, even another JPEG */
        return;

    const ThreadBytes s = classify(item);
    const uint32_t first = blockIdx.x * JPEG_CHUNK + threadIdx.x * 16;
    const Prefix<uint32_t> counts = prefix_sum(s.counts());
    const uint32_t data_before = counts.before & 0xffff;
    uint8_t *to = reinterpret_cast<uint8_t *>(packed) + before.data_bytes % 4 + data_before;
#pragma unroll
    for (int i = 0; i < 16; i++)
        if (s.data_mask >> i & 1)
            *to++ = s.byte(i);

    uint32_t restart = before.restarts + (counts.before >> 16);
    for (uint32_t rest = s.restart_mask; rest; rest &= rest - 1) {
        const int i = lowest_bit(rest);
        const uint32_t offset =
            before.data_bytes + data_before + __popc(s.data_mask & ((1U << i) - 1));
        set_fallback(global_item, record_restart(&item, restart++, first + i, offset));
    }
    __syncthreads();

    const uint32_t total = counts.total & 0xffff;
    append_to_stream(item, before.data_bytes, packed, total);
    if (s.chunk_ends_scan && threadIdx.x == 0) {
        global_item->bits = (before.data_bytes + total) * 8;
        set_fallback(global_item, check_scan(&item, before.data_bytes + total,
                                             before.restarts + (counts.total >> 16)));
    }
}

} // namespace

#endif
