/*
 * The PNG decoder's kernels, in the order in which they run. In each grid, y picks the item.
 *
 *   join_chunks                     copies the IDAT chunks' bodies into one stream
 *   find_blocks                     guesses where deflate's blocks begin (find_blocks.cuh)
 *   scan_segments, link_segments    measure what follows each guess, and keep the true ones
 *                                   (segments.cuh)
 *   write_tokens, resolve_tiles,    make the inflated bytes (matches.cuh)
 *   join_tiles
 *   sum_bytes                       their Adler-32
 *   unfilter                        the rows (unfilter.cuh)
 *   make_pixels                     palettes, 16 bits, transparency and sRGB
 *
 * Once an item has a fallback, the later kernels skip it, and make_pixels writes zeros.
 */
#include "backend/cuda/png/matches.cuh"
#include "backend/cuda/png/unfilter.cuh"

namespace
{

constexpr uint32_t ADLER_MODULUS = 65521;
constexpr uint32_t PIXELS_PER_THREAD = 8;

__device__ __forceinline__ void clear(uint8_t *bytes, size_t size)
{
    for (size_t i = blockIdx.x * THREADS + threadIdx.x; i < size / sizeof(uint4); i += gridDim.x * THREADS)
        reinterpret_cast<uint4 *>(bytes)[i] = make_uint4(0, 0, 0, 0);
}

/* Each byte of the file is loaded once, as it may lie in host memory. It also clears the entries. */
__global__ void __launch_bounds__(THREADS) join_chunks(png_decode_item *items)
{
    constexpr int BEFORE_BODY = 8, BETWEEN_BODIES = 12;
    const png_decode_item &item = load_shared(&items[blockIdx.y]);
    uint8_t *const stream = ITEM_AT(&item, uint8_t, stream);
    clear(ITEM_AT(&item, uint8_t, entries), size_t(2) * PNG_TILE_SIZE * item.tile_count);
    for (int i = threadIdx.x; blockIdx.x == 0 && i < PNG_STREAM_PADDING; i += THREADS)
        stream[item.stream_size + i] = 0;

    const int first = int((blockIdx.x * THREADS + threadIdx.x) * 16 - uintptr_t(item.file) % 16);
    if (first >= int(item.file_size))
        return;
    const Cell bytes = *reinterpret_cast<const Cell *>(item.file + first);

    /* Where a byte of the file would be in the stream, if it were in this chunk's body. */
    const auto place = [&](int byte, int chunk) { return byte - BEFORE_BODY - BETWEEN_BODIES * chunk; };
    int chunk = 0;
    for (int after = item.chunk_count - 1; chunk < after;) {
        const int middle = (chunk + after) / 2;
        if (place(first, middle) < int(item.chunk_ends[middle]))
            after = middle;
        else
            chunk = middle + 1;
    }

    int begin = chunk ? item.chunk_ends[chunk - 1] : 0, end = item.chunk_ends[chunk];
#pragma unroll
    for (int i = 0; i < 16; i++) {
        while (place(first + i, chunk) >= end && chunk + 1 < int(item.chunk_count)) {
            begin = end;
            end = item.chunk_ends[++chunk];
        }
        const int at = place(first + i, chunk);
        if (at >= begin && at < end)
            stream[at] = uint8_t(bytes[i]);
    }
}

/* Adler's first sum is that of the bytes. The second weights each by its distance from the end. */
__global__ void __launch_bounds__(THREADS) sum_bytes(png_decode_item *items)
{
    png_decode_item &item = items[blockIdx.y];
    if (item.fallback || blockIdx.x >= item.tile_count)
        return;
    const uint32_t size = item.storage.filtered_size;
    uint32_t plain = 0;
    uint64_t weighted = 0;
    for (uint32_t at = blockIdx.x * PNG_TILE_SIZE + 16 * threadIdx.x;
         at < MIN((blockIdx.x + 1) * PNG_TILE_SIZE, size); at += 16 * THREADS) {
        const Cell bytes = ITEM_AT(&item, const Cell, filtered)[at / 16];
        uint32_t sum = 0, by_index = 0;
#pragma unroll
        for (uint32_t i = 0; i < 16; i++) {
            const uint32_t byte = at + i < size ? bytes[i] : 0;
            sum += byte;
            by_index += i * byte;
        }
        plain += sum;
        weighted += uint64_t(size - at) * sum - by_index;
    }
    const uint32_t sums[] = {prefix_sum(plain).total, prefix_sum(weighted % ADLER_MODULUS).total};
    if (threadIdx.x < 2)
        atomicAdd(&item.adler_sums[threadIdx.x], (threadIdx.x ? sums[1] : sums[0]) % ADLER_MODULUS);
}

__device__ __forceinline__ bool has_right_checksum(const png_decode_item &item)
{
    const uint32_t low = (1 + item.adler_sums[0]) % ADLER_MODULUS;
    const uint32_t high = (item.storage.filtered_size + item.adler_sums[1]) % ADLER_MODULUS;
    return __byte_perm(low, high, 0x0145) == stream_of(item).at(8 * item.stream_size - 32);
}

__global__ void __launch_bounds__(THREADS) make_pixels(png_decode_item *items)
{
    const png_decode_item &item = load_shared(&items[blockIdx.y]);
    const png_samples samples = item.storage.samples;
    const uint32_t width = item.storage.width, first = blockIdx.x * THREADS * PIXELS_PER_THREAD;
    const uint32_t end = MIN(first + THREADS * PIXELS_PER_THREAD, width * item.storage.height);
    const bool is_good = !item.fallback && has_right_checksum(item);
    if (!is_good && !item.fallback)
        items[blockIdx.y].fallback = PNG_FALLBACK_CHECKSUM;

    const size_t pitch = png_cells_in_row(&item.storage) * PNG_CELL_SIZE;
    for (uint32_t i = first + threadIdx.x; i < end; i += THREADS) {
        const uint32_t y = i / width, x = i - y * width;
        pixel p = {};
        if (is_good)
            p = png_read_pixel(samples, item.colors, ITEM_AT(&item, const uint8_t, rows) + y * pitch, x);
        if (item.srgb)
            convert_to_srgb(p.c, &item.srgb->profile, &item.srgb->curve);
        png_write_pixel(samples, p, item.pixels + y * item.pixel_pitch, x);
    }
}

} // namespace

cudaError_t launch_png_decodes(const png_decode_item *host, png_decode_item *device, unsigned count,
                               const launch_context *context)
{
    uint32_t file = 0, stretches = 0, tiles = 0, pixels = 0;
    for (const png_decode_item *item = host; item < host + count; item++) {
        file = MAX(file, item->file_size + 15);
        stretches = MAX(stretches, item->stretch_count);
        tiles = MAX(tiles, item->tile_count);
        pixels = MAX(pixels, item->storage.width * item->storage.height);
    }

    Launcher launch = {device, context};
    launch(join_chunks, dim3(MAX(DIV_UP(file, 16 * THREADS), tiles), count));
    launch(find_blocks, dim3(stretches, count));
    launch(scan_segments, dim3(stretches, count));
    launch(link_segments, dim3(1, count));
    launch(write_tokens, dim3(DIV_UP(stretches, 2), count));
    launch(resolve_tiles, dim3(tiles, count));
    launch(join_tiles, dim3(1, count));
    launch(sum_bytes, dim3(tiles, count));
    launch(unfilter, dim3(1, count));
    launch(make_pixels,
           dim3(DIV_UP(pixels, THREADS * PIXELS_PER_THREAD), count));
    return launch.error;
}

cudaError_t load_png_decode_kernels(void)
{
    return load_kernels({join_chunks, find_blocks,
                         scan_segments, link_segments,
                         write_tokens, resolve_tiles,
                         join_tiles, sum_bytes, unfilter,
                         make_pixels});
}
