/*
 * Turns tokens into bytes. A match copies earlier bytes, which may be copies themselves, in chains
 * as long as the picture. So each inflated byte first gets an *entry* of 16 bits: its value, or a
 * pointer to the byte that it copies.
 *
 * Take a range of entries in parts, where no pointer points into its own part. Going through the
 * parts in order, replace each pointer into the range by the entry that it points to. Afterwards
 * all pointers lead out of the range, so it can be a part of a larger range. Four such levels leave
 * no pointer at all, in a time that does not depend on the chains:
 *
 *     who                   the range       its parts
 *     a thread              64 entries      single ones
 *     a warp                2,048           its threads' ranges
 *     a thread block        a tile          its warps' ranges
 *     one thread block      the picture     the tiles
 */
#ifndef PINPIX_BACKEND_CUDA_PNG_MATCHES_CUH
#define PINPIX_BACKEND_CUDA_PNG_MATCHES_CUH

#include "backend/cuda/png/segments.cuh"

namespace
{

constexpr uint32_t THREAD_RANGE = PNG_TILE_SIZE / THREADS, WARP_RANGE = THREAD_RANGE * WARP_SIZE;
constexpr uint32_t LONGEST_DISTANCE = 32768;

/* An entry from here up is a byte. A pointer is a place in the tile, plus LONGEST_DISTANCE. */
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

/* The last level. It keeps the latest bytes in a ring, and loads each tile ahead of its turn. */
__global__ void __launch_bounds__(THREADS) join_tiles(png_decode_item *items)
{
    constexpr int VECTORS = THREAD_RANGE / 8; /* of 8 entries, for each thread */
    alignas(8) __shared__ uint8_t ring[LONGEST_DISTANCE];
    const png_decode_item &item = load_shared(&items[blockIdx.y]);
    if (item.fallback)
        return;
    const uint4 *entries = ITEM_AT(&item, const uint4, entries) + threadIdx.x;
    uint4 ahead[VECTORS];
#pragma unroll
    for (int v = 0; v < VECTORS; v++)
        ahead[v] = entries[v * THREADS];

    for (uint32_t tile = 0; tile < item.tile_count; tile++) {
        const uint32_t origin = tile * PNG_TILE_SIZE;
        const auto byte = [&](uint32_t entry) -> uint32_t {
            return entry >= BYTE_ENTRY ? entry : ring[(origin + entry) % LONGEST_DISTANCE];
        };
        const auto word = [&](uint32_t low, uint32_t high) {
            return __byte_perm(__byte_perm(byte(low & 0xffff), byte(low >> 16), 0x40),
                               __byte_perm(byte(high & 0xffff), byte(high >> 16), 0x40), 0x5410);
        };

        uint2 bytes[VECTORS];
        entries += tile + 1 < item.tile_count ? VECTORS * THREADS : 0;
#pragma unroll
        for (int v = 0; v < VECTORS; v++) {
            bytes[v] = make_uint2(word(ahead[v].x, ahead[v].y), word(ahead[v].z, ahead[v].w));
            ahead[v] = entries[v * THREADS];
        }
        __syncthreads();
#pragma unroll
        for (int v = 0; v < VECTORS; v++) {
            const uint32_t at = origin + 8 * (v * THREADS + threadIdx.x);
            *reinterpret_cast<uint2 *>(ring + at % LONGEST_DISTANCE) = bytes[v];
            ITEM_AT(&item, uint2, filtered)[at / 8] = bytes[v];
        }
        __syncthreads();
    }
}

} // namespace

#endif
