/*
 * The PNG decoder's kernels, in the order in which they run. In each grid, y picks the item.
 *
 *   join_chunks                     copies the IDAT chunks' bodies into one stream
 *   find_blocks                     guesses where deflate's blocks begin (find_blocks.cuh)
 *   scan_segments, link_segments    measure what follows each guess, and keep the true ones
 *                                   (segments.cuh)
 *   write_tokens, resolve_tiles,    make the inflated bytes (matches.cuh)
 *   resolve_groups, resolve_group_ends
 *   make_cells                      sums them for the Adler-32, and rearranges them for
 *   unfilter                        the row filters (unfilter.cuh)
 *   make_pixels                     palettes, 16 bits, transparency and sRGB
 *
 * Once an item has a fallback, the later kernels skip it, and make_pixels writes zeros.
 */
#include "backend/cuda/png/matches.cuh"
#include "backend/cuda/png/unfilter.cuh"

namespace
{

constexpr uint32_t ADLER_MODULUS = 65521;

/* A thread block's share of the cells or the pixels: a column for each lane, by these rows. */
constexpr uint32_t PATCH_ROWS = 32;

struct Patch {
    uint32_t x, first_y, end_y; /* a thread's rows are WARPS apart */

    __device__ __forceinline__ Patch(uint32_t width, uint32_t height)
    {
        const uint32_t across = DIV_UP(width, WARP_SIZE), top = blockIdx.x / across * PATCH_ROWS;
        x = blockIdx.x % across * WARP_SIZE + lane();
        first_y = top + warp();
        end_y = x < width ? MIN(top + PATCH_ROWS, height) : 0;
    }

    static uint32_t count(uint32_t width, uint32_t height)
    {
        return DIV_UP(width, WARP_SIZE) * DIV_UP(height, PATCH_ROWS);
    }
};

__device__ __forceinline__ void clear(uint8_t *bytes, size_t size)
{
    for (size_t i = blockIdx.x * THREADS + threadIdx.x; i < size / sizeof(uint4);
         i += gridDim.x * THREADS)
        reinterpret_cast<uint4 *>(bytes)[i] = make_uint4(0, 0, 0, 0);
}

/* Each byte of the file is loaded once, as it may lie in host memory. It also clears the entries.
 */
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
    const uint4 loaded = *reinterpret_cast<const uint4 *>(item.file + first);
    const uint32_t words[] = {loaded.x, loaded.y, loaded.z, loaded.w};

    /* Where a byte of the file would be in the stream, if it were in this chunk's body. */
    const auto place = [&](int byte, int chunk) {
        return byte - BEFORE_BODY - BETWEEN_BODIES * chunk;
    };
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
            stream[at] = uint8_t(words[i / 4] >> i % 4 * 8);
    }
}

/* Adler's first sum is that of the bytes. The second weights each by its distance from the end. */
__global__ void __launch_bounds__(THREADS) make_cells(png_decode_item *items)
{
    const png_decode_item &item = load_shared(&items[blockIdx.y]);
    const png_storage &storage = item.storage;
    const Patch patch(item.cells_in_row, storage.height);
    if (item.fallback)
        return;

    uint32_t plain = 0;
    uint64_t weighted = 0;
    for (uint32_t y = patch.first_y; y < patch.end_y; y += WARPS) {
        const uint32_t row = y * (1 + storage.row_bytes), filter = inflated_byte(item, row);
        if (filter > ROW_PAETH)
            items[blockIdx.y].fallback = PNG_FALLBACK_BAD_FILTER;
        const uint32_t before_cell = patch.x * PNG_CELL_BYTES * storage.pixel_bytes;
        uint32_t sum = patch.x ? 0 : filter, by_column = 0;
        for (uint32_t plane = 0; plane < storage.pixel_bytes; plane++) {
            uint32_t cell = cell_head(filter, patch.x);
#pragma unroll
            for (int i = 0; i < PNG_CELL_BYTES; i++) {
                const uint32_t column = before_cell + 1 + i * storage.pixel_bytes + plane;
                const uint32_t byte =
                    column <= storage.row_bytes ? inflated_byte(item, row + column) : 0;
                cell |= byte << 8 * i;
                sum += byte;
                by_column += byte * (column - before_cell);
            }
            cell_at(item, patch.x, y)[plane * plane_pitch(item)] = cell;
        }
        plain += sum;
        weighted += uint64_t(storage.filtered_size - row - before_cell) * sum - by_column;
    }

    const uint32_t sums[] = {prefix_sum(plain).total, prefix_sum(weighted % ADLER_MODULUS).total};
    if (threadIdx.x < 2)
        atomicAdd(&items[blockIdx.y].adler_sums[threadIdx.x],
                  (threadIdx.x ? sums[1] : sums[0]) % ADLER_MODULUS);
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
    const Patch patch(item.storage.width, item.storage.height);
    const bool is_good = !item.fallback && has_right_checksum(item);
    if (!is_good && !item.fallback)
        items[blockIdx.y].fallback = PNG_FALLBACK_CHECKSUM;

    const uint32_t column = png_pixel_column(samples, patch.x);
    for (uint32_t y = patch.first_y; y < patch.end_y; y += WARPS) {
        const uint8_t *cell =
            reinterpret_cast<uint8_t *>(cell_at(item, column / PNG_CELL_BYTES, y));
        pixel p = {};
        if (is_good)
            p = png_read_pixel(samples, item.colors, cell + column % PNG_CELL_BYTES,
                               plane_pitch(item) * sizeof(uint32_t), patch.x);
        if (item.srgb)
            convert_to_srgb(p.c, &item.srgb->profile, &item.srgb->curve);
        png_write_pixel(samples, p, item.pixels + y * item.pixel_pitch, patch.x);
    }
}

} // namespace

cudaError_t launch_png_decodes(const png_decode_item *host, png_decode_item *device, unsigned count,
                               const launch_context *context)
{
    uint32_t file = 0, stretches = 0, tiles = 0, groups = 0, cells = 0, planes = 0, pixels = 0;
    for (const png_decode_item *item = host; item < host + count; item++) {
        file = MAX(file, item->file_size + 15);
        stretches = MAX(stretches, item->stretch_count);
        tiles = MAX(tiles, item->tile_count);
        groups = MAX(groups, DIV_UP(item->tile_count, item->group_tiles));
        cells = MAX(cells, Patch::count(item->cells_in_row, item->storage.height));
        planes = MAX(planes, item->storage.pixel_bytes);
        pixels = MAX(pixels, Patch::count(item->storage.width, item->storage.height));
    }

    Launcher launch = {device, context};
    launch(join_chunks, dim3(MAX(DIV_UP(file, 16 * THREADS), tiles), count));
    launch(find_blocks, dim3(stretches, count));
    launch(scan_segments, dim3(stretches, count));
    launch(link_segments, dim3(1, count));
    launch(write_tokens, dim3(DIV_UP(stretches, 2), count));
    launch(resolve_tiles, dim3(tiles, count));
    launch(resolve_groups, dim3(tiles > 1 ? groups : 0, count));
    launch(resolve_group_ends, dim3(groups > 2, count));
    launch(make_cells, dim3(cells, count));
    launch(unfilter, dim3(planes, count));
    launch(make_pixels, dim3(pixels, count));
    return launch.error;
}

cudaError_t load_png_decode_kernels(void)
{
    return load_kernels({join_chunks, find_blocks, scan_segments, link_segments, write_tokens,
                         resolve_tiles, resolve_groups, resolve_group_ends, make_cells, unfilter,
                         make_pixels});
}
