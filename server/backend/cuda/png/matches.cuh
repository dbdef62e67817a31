/*
 * Turns tokens into bytes. A match copies earlier bytes, which may be copies themselves, in chains
 * as long as the picture. So each inflated byte first gets an *entry* of 16 bits: its value, or a
 * pointer to the byte that it copies.
 *
 * Take a range of entries in parts, where no pointer points into its own part. Going through the
 * parts in order, replace each pointer into the range by the entry that it points to. Afterwards
 * all pointers lead out of the range, so it can be a part of a larger range. Five such levels leave
 * no pointer at all, in a time that does not depend on the chains:
 *
 *     who                   the range       its parts
 *     a thread              64 entries      single ones
 *     a warp                2,048           its threads' ranges
 *     a thread block        a tile          its warps' ranges
 *     a thread block        a group         its tiles
 *     one thread block      the picture     the groups
 *
 * The last level is serial, so it does only the end of each group, which is all that pointers can
 * reach. Any other entry is then one pointer away from its byte.
 */
#ifndef PINPIX_BACKEND_CUDA_PNG_MATCHES_CUH
#define PINPIX_BACKEND_CUDA_PNG_MATCHES_CUH

#include "backend/cuda/png/segments.cuh"

namespace
{

constexpr uint32_t THREAD_RANGE = PNG_TILE_SIZE / THREADS, WARP_RANGE = THREAD_RANGE * WARP_SIZE;
constexpr uint32_t LONGEST_DISTANCE = 32768;

/* An entry from here up is a byte. A pointer is a place in its range, plus LONGEST_DISTANCE. */
constexpr uint32_t BYTE_ENTRY = 0xff00;

/*
 * Decodes the sequences for the last time. Of a match it writes only the distance, at the first
 * byte and wherever a thread's range begins. The other entries are still 0.
 */
__global__ void __launch_bounds__(THREADS) write_tokens(png_decode_item *items)
{
    __shared__ SequenceInput input;
    const png_decode_item &item = load_shared(&items[blockIdx.y]);
    uint16_t *const entries = ITEM_AT(&item, uint16_t, entries);
    const uint32_t count = item.fallback ? 0 : MIN(item.sequence_count, item.sequence_capacity);

    for (uint32_t s = blockIdx.x; s < count; s += gridDim.x) {
        const png_sequence &sequence = ITEM_AT(&item, const png_sequence, sequences)[s];
        const uint32_t base = ITEM_AT(&item, const png_segment, segments)[sequence.segment].offset;
        const uint32_t bits = sequence.subsequence_bits;
        if (base == PNG_FALSE_START)
            continue;
        uint32_t at = base + sequence.offset;
        if (!bits) {
            const uint8_t *stored = ITEM_AT(&item, const uint8_t, stream) + sequence.start / 8;
            for (uint32_t i = threadIdx.x; i < sequence.count; i += THREADS)
                entries[at + i] = BYTE_ENTRY | stored[i];
            continue;
        }

        __syncthreads();
        const Bits copy = input.load(item, sequence.start, sequence.count * bits);
        block_copy<uint32_t>(input.codes.code_lengths, sequence.code_lengths, PNG_CODE_LENGTHS);
        input.codes.build();
        __syncthreads();
        if (threadIdx.x >= sequence.count)
            continue;

        const auto own = sequence.subsequences[threadIdx.x];
        const uint32_t begin = sequence.start + threadIdx.x * bits;
        at += own.offset;
        input.codes.decode(
            copy, begin + own.skipped_bits, begin + bits,
            [&](uint32_t byte) { entries[at++] = BYTE_ENTRY | byte; },
            [&](uint32_t length, uint32_t distance) {
                if (distance > at)
                    items[blockIdx.y].fallback = PNG_FALLBACK_BAD_CODE;
                for (uint32_t i = at; i < at + length; i = (i | (THREAD_RANGE - 1)) + 1)
                    entries[i] = distance;
                at += length;
            });
    }
}

/* A tile's entries in shared memory. The padding puts each thread's range in other banks. */
struct Tile {
    alignas(4) uint16_t entries[PNG_TILE_SIZE + 2 * THREADS];

    __device__ __forceinline__ uint16_t &operator[](uint32_t i)
    {
        return entries[i + i / THREAD_RANGE * 2];
    }

    /* Resolves entry i, if it points into the range that starts at `begin`. */
    __device__ __forceinline__ void follow(uint32_t i, uint32_t begin)
    {
        const uint32_t place = (*this)[i] - LONGEST_DISTANCE;
        if (place - begin < PNG_TILE_SIZE)
            (*this)[i] = (*this)[place];
    }
};

/* The first three levels. The first also turns distances into pointers. */
__global__ void __launch_bounds__(THREADS) resolve_tiles(png_decode_item *items)
{
    __shared__ Tile tile;
    const png_decode_item &item = items[blockIdx.y];
    if (item.fallback || blockIdx.x >= item.tile_count)
        return;
    uint32_t *const pairs = ITEM_AT(&item, uint32_t, entries) + blockIdx.x * (PNG_TILE_SIZE / 2);
#pragma unroll 8
    for (uint32_t i = threadIdx.x; i < PNG_TILE_SIZE / 2; i += THREADS)
        *reinterpret_cast<uint32_t *>(&tile[2 * i]) = pairs[i];
    __syncthreads();

    uint16_t *const own = &tile[threadIdx.x * THREAD_RANGE];
    uint32_t token = BYTE_ENTRY;
#pragma unroll 8
    for (uint32_t i = 0; i < THREAD_RANGE; i++) {
        token = own[i] ? own[i] : token;
        own[i] = token >= BYTE_ENTRY ? token
                 : token <= i        ? own[i - token]
                                     : LONGEST_DISTANCE + threadIdx.x * THREAD_RANGE + i - token;
    }

    const uint32_t begin = warp() * WARP_RANGE;
    for (uint32_t part = begin + THREAD_RANGE; part < begin + WARP_RANGE; part += THREAD_RANGE) {
        __syncwarp();
#pragma unroll
        for (uint32_t i = 0; i < THREAD_RANGE; i += WARP_SIZE)
            tile.follow(part + i + lane(), begin);
    }

    for (uint32_t part = WARP_RANGE; part < PNG_TILE_SIZE; part += WARP_RANGE) {
        __syncthreads();
#pragma unroll
        for (uint32_t i = 0; i < WARP_RANGE; i += THREADS)
            tile.follow(part + i + threadIdx.x, 0);
    }

    __syncthreads();
#pragma unroll 8
    for (uint32_t i = threadIdx.x; i < PNG_TILE_SIZE / 2; i += THREADS)
        pairs[i] = *reinterpret_cast<const uint32_t *>(&tile[2 * i]);
}

/*
 * Resolves one tile's entries, whose part begins at `part`, within the range that begins at
 * `range`. All are loaded before any is stored, so that the loads overlap.
 */
__device__ __forceinline__ void follow_tile(uint16_t *entries, uint32_t tile, int part, int range)
{
    constexpr int PAIRS = THREAD_RANGE / 2;
    uint32_t *const own =
        reinterpret_cast<uint32_t *>(entries + tile * PNG_TILE_SIZE) + threadIdx.x;
    int followed[2 * PAIRS];
#pragma unroll
    for (int i = 0; i < PAIRS; i++) {
        const uint32_t pair = own[i * THREADS];
        followed[2 * i] = pair & 0xffff;
        followed[2 * i + 1] = pair >> 16;
    }
#pragma unroll
    for (int &entry : followed) {
        const bool is_pointer = entry < int(BYTE_ENTRY);
        const int place = part + entry - int(LONGEST_DISTANCE);
        entry += is_pointer ? part - range : 0;
        if (is_pointer && place >= range)
            entry = entries[place];
    }
#pragma unroll
    for (int i = 0; i < PAIRS; i++)
        own[i * THREADS] = followed[2 * i] | uint32_t(followed[2 * i + 1]) << 16;
    __syncthreads();
}

__global__ void __launch_bounds__(THREADS, 1) resolve_groups(png_decode_item *items)
{
    const png_decode_item &item = load_shared(&items[blockIdx.y]);
    const uint32_t first = blockIdx.x * item.group_tiles;
    const uint32_t end = item.fallback ? 0 : MIN(first + item.group_tiles, item.tile_count);
    for (uint32_t tile = first + 1; tile < end; tile++)
        follow_tile(ITEM_AT(&item, uint16_t, entries), tile, tile * PNG_TILE_SIZE,
                    first * PNG_TILE_SIZE);
}

/* The first group has no pointers, and none points into the last. */
__global__ void __launch_bounds__(THREADS, 1) resolve_group_ends(png_decode_item *items)
{
    const png_decode_item &item = load_shared(&items[blockIdx.y]);
    const uint32_t size = item.group_tiles;
    for (uint32_t end = 2 * size; !item.fallback && end < item.tile_count; end += size)
        for (uint32_t tile = end - LONGEST_DISTANCE / PNG_TILE_SIZE; tile < end; tile++)
            follow_tile(ITEM_AT(&item, uint16_t, entries), tile, (end - size) * PNG_TILE_SIZE, 0);
}

/* For the kernels after those. A group's size is a power of two. */
__device__ __forceinline__ uint32_t inflated_byte(const png_decode_item &item, uint32_t at)
{
    const uint16_t *entries = ITEM_AT(&item, const uint16_t, entries);
    const uint32_t entry = entries[at], group = at & -(item.group_tiles * PNG_TILE_SIZE);
    return (entry >= BYTE_ENTRY ? entry : entries[group + entry - LONGEST_DISTANCE]) & 255;
}

} // namespace

#endif
