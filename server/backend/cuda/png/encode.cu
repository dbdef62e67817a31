/*
 * The PNG encoder's kernels, in the order in which they run. codec/png/method/ has the rules that
 * they share with the CPU. In each grid, y picks the item.
 *
 *   filter_bands   filters a band of rows, a warp to a row
 *   find_units     turns a piece of the filtered bytes into units (find_units.cuh)
 *   sum_pieces     numbers the units of all pieces, and completes the Adler-32
 *   plan_blocks    counts a deflate block's symbols, and makes its codes
 *   write_chunks   packs a block's bits in shared memory, and copies its chunk out
 */
#include "backend/cuda/png/crc.cuh"
#include "backend/cuda/png/encode_item.h"
#include "backend/cuda/png/find_units.cuh"
#include "codec/png/method/adler.h"
#include "codec/png/method/codes.h"
#include "codec/png/method/filters.h"

namespace
{

__device__ __forceinline__ uint32_t warp_sum(uint32_t value)
{
    for (int other = 1; other < WARP_SIZE; other *= 2)
        value += shuffle(value, lane() ^ other);
    return value;
}

/* Calls visit(x, neighbours) for each byte of a row. Each lane of the warp takes 8 at a time. */
template <typename Visit>
__device__ __forceinline__ void visit_row(const png_picture &picture, uint32_t y, Visit visit)
{
    const uint32_t back = picture.pixel_bytes;
    for (uint32_t x = 8 * lane(); x < picture.row_bytes; x += 8 * WARP_SIZE) {
        const uint8_t *bytes = picture.pixels + y * picture.pitch + x;
        const uint64_t own = load_8_bytes(bytes),
                       above = y ? load_8_bytes(bytes - picture.pitch) : 0;
        const uint64_t left = x ? load_8_bytes(bytes - back) : own << 8 * back;
        const uint64_t corner =
            x && y ? load_8_bytes(bytes - picture.pitch - back) : above << 8 * back;
#pragma unroll
        for (uint32_t i = 0; i < 8; i++)
            if (x + i < picture.row_bytes)
                visit(x + i, png_neighbours{uint8_t(own >> 8 * i), uint8_t(left >> 8 * i),
                                            uint8_t(above >> 8 * i), uint8_t(corner >> 8 * i)});
    }
}

__device__ __forceinline__ row_filter choose_filter(const png_picture &picture, uint32_t y,
                                                    bool is_drawing)
{
    uint32_t sub = 0, up = 0, paeth = 0;
    visit_row(picture, y, [&](uint32_t, png_neighbours n) {
        sub += png_filter_cost(n, ROW_SUB);
        up += png_filter_cost(n, ROW_UP);
        paeth += png_filter_cost(n, ROW_PAETH);
    });
    up = warp_sum(up);
    if (y && !up)
        return ROW_UP;
    return is_drawing ? ROW_NONE : png_cheapest_filter(warp_sum(sub), up, warp_sum(paeth));
}

__global__ void __launch_bounds__(THREADS) filter_bands(png_encode_item *items)
{
    __shared__ png_color_set colors;
    const png_encode_item &item = load_shared(&items[blockIdx.y]);
    const png_picture picture = item.picture;
    const uint32_t top = blockIdx.x * PNG_BAND_ROWS;
    if (top >= picture.height)
        return;

    const bool is_drawing = png_band_is_drawing(&picture, top, &colors);
    for (uint32_t y = top + warp(); y < MIN(top + PNG_BAND_ROWS, picture.height); y += WARPS) {
        const row_filter filter = choose_filter(picture, y, is_drawing);
        uint8_t *row = ITEM_AT(&item, uint8_t, filtered) + size_t(y) * (1 + picture.row_bytes);
        if (lane() == 0)
            row[0] = filter;
        visit_row(picture, y, [&](uint32_t x, png_neighbours n) {
            row[1 + (x ^ picture.swap)] = png_filtered(n, filter);
        });
    }
}

__device__ __forceinline__ png_adler block_adler(png_adler sums)
{
    return block_scan(sums, [](png_adler a, png_adler b) { return png_adler_add(a, b); }).total;
}

/* Until sum_pieces, `unit_starts` has the number of each piece's units. */
__global__ void __launch_bounds__(THREADS) find_units(png_encode_item *items)
{
    const png_encode_item &item = load_shared(&items[blockIdx.y]);
    if (blockIdx.x >= item.piece_count)
        return;
    const uint32_t start = blockIdx.x * PNG_PIECE_BYTES;
    const png_piece piece =
        png_piece_at(&item.picture, start, ITEM_AT(&item, uint8_t, filtered) + start);

    const uint32_t begin = MIN(threadIdx.x * STRIP, piece.size),
                   end = MIN(begin + STRIP, piece.size);
    const png_adler sums = block_adler(png_adler_part(
        piece.bytes + begin, end - begin, png_filtered_size(&item.picture) - start - end));
    const uint32_t count =
        write_units(item.picture, piece, ITEM_AT(&item, uint16_t, units) + start);
    if (threadIdx.x == 0) {
        ITEM_AT(&item, png_adler, adler_sums)[blockIdx.x] = sums;
        ITEM_AT(&item, uint32_t, unit_starts)[blockIdx.x] = count;
    }
}

__global__ void __launch_bounds__(THREADS) sum_pieces(png_encode_item *items)
{
    const png_encode_item &item = load_shared(&items[blockIdx.y]);
    uint32_t *starts = ITEM_AT(&item, uint32_t, unit_starts), total = 0;
    png_adler sums = {};
    for (uint32_t first = 0; first < item.piece_count; first += THREADS) {
        const uint32_t i = first + threadIdx.x;
        const Prefix<uint32_t> counts = prefix_sum(i < item.piece_count ? starts[i] : 0);
        if (i < item.piece_count) {
            starts[i] = total + counts.before;
            sums = png_adler_add(sums, ITEM_AT(&item, png_adler, adler_sums)[i]);
        }
        total += counts.total;
    }
    sums = block_adler(sums);
    if (threadIdx.x == 0) {
        starts[item.piece_count] = total;
        items[blockIdx.y].adler = png_adler_checksum(sums, png_filtered_size(&item.picture));
    }
}

/*
 * The units of one deflate block. They lie in a few pieces, or in many if those are flat: a whole
 * piece has at least one unit for each 129 bytes.
 */
struct Block {
    const uint16_t *units;        /* of its first piece */
    uint32_t starts[THREADS + 4]; /* from that piece on; see `unit_starts` */
    uint32_t begin, end;          /* the numbers of its units */
    bool is_last;

    /* `piece` counts from the first, and moves forward to the one that has this unit. */
    __device__ __forceinline__ const uint16_t *find(uint32_t number, uint32_t &piece) const
    {
        while (number >= starts[piece + 1])
            piece++;
        return units + piece * PNG_PIECE_BYTES + (number - starts[piece]);
    }
};

static_assert(PNG_BLOCK_UNITS / (2 * DIV_UP(PNG_PIECE_BYTES, PNG_MAX_MATCH)) <= THREADS,
              "a Block has room for all its pieces");

/* Fills in this thread block's deflate block. False if the picture has too few units for one. */
__device__ __forceinline__ bool find_block(const png_encode_item &item, Block &block)
{
    const uint32_t *starts = ITEM_AT(&item, uint32_t, unit_starts),
                   total = starts[item.piece_count];
    const uint32_t begin = blockIdx.x * PNG_BLOCK_UNITS, end = begin + PNG_BLOCK_UNITS;
    if (begin >= total)
        return false;

    uint32_t first = 0;
    TEAM_FOR (piece, item.piece_count)
        first = starts[piece] <= begin ? piece : first;
    first = team_max(first);
    TEAM_FOR (i, COUNT_OF(block.starts))
        block.starts[i] = starts[MIN(first + i, item.piece_count)];
    __syncthreads();

    if (team_leads()) {
        uint32_t piece = 0;
        block.units = ITEM_AT(&item, uint16_t, units) + first * PNG_PIECE_BYTES;
        block.is_last = end >= total;
        block.begin = begin + png_is_distance(*block.find(begin, piece));
        block.end = block.is_last ? total : end + png_is_distance(*block.find(end, piece));
    }
    __syncthreads();
    return true;
}

/* The threads go through a block in rounds, in each of which a thread takes this many in a row. */
constexpr uint32_t ROUND_UNITS = 8, NO_UNIT = UINT32_MAX;

/* Calls visit(units) in each round. Those past the block's end are NO_UNIT. */
template <typename Visit>
__device__ __forceinline__ void visit_units(const Block &block, Visit visit)
{
    for (uint32_t round = block.begin, piece = 0; round < block.end;
         round += THREADS * ROUND_UNITS) {
        const uint32_t first = round + threadIdx.x * ROUND_UNITS, end = block.end;
        const uint16_t *from = first < end ? block.find(first, piece) : nullptr;
        uint32_t units[ROUND_UNITS];
        if (first + ROUND_UNITS <= MIN(end, block.starts[piece + 1])) {
#pragma unroll
            for (uint32_t i = 0; i < ROUND_UNITS; i++)
                units[i] = __ldg(from + i);
        } else {
#pragma unroll
            for (uint32_t i = 0; i < ROUND_UNITS; i++)
                units[i] = first + i < end ? __ldg(block.find(first + i, piece)) : NO_UNIT;
        }
        visit(units);
    }
}

enum { CHUNK_HEAD = 8, CHUNK_FRAME = CHUNK_HEAD + 4 };

__global__ void __launch_bounds__(THREADS) plan_blocks(png_encode_item *items)
{
    __shared__ png_block_work work;
    __shared__ png_block plan;
    __shared__ Block block;
    const png_encode_item &item = load_shared(&items[blockIdx.y]);
    if (!find_block(item, block))
        return;

    TEAM_FOR (symbol, PNG_SYMBOLS)
        work.uses[symbol] = 0;
    __syncthreads();
    visit_units(block, [&](const uint32_t(&units)[ROUND_UNITS]) {
        for (const uint32_t unit : units)
            if (unit != NO_UNIT)
                team_count(&work.uses[png_symbol_of(unit).index]);
    });
    __syncthreads();

    png_plan_block(&work, blockIdx.x == 0, block.is_last, &plan);
    block_copy<uint32_t>(ITEM_AT(&item, png_block, blocks) + blockIdx.x, &plan, sizeof plan);
    if (threadIdx.x == 0)
        ITEM_AT(&item, uint32_t, chunk_sizes)[blockIdx.x] = CHUNK_FRAME + plan.size;
}

struct Bits {
    uint32_t value, count;
};

__device__ __forceinline__ Bits bits_of(const png_block &plan, uint32_t unit)
{
    if (unit == NO_UNIT)
        return {};
    const png_symbol symbol = png_symbol_of(unit);
    const png_field code = plan.codes[symbol.index];
    return {code.bits | symbol.extra << code.count, code.count + symbol.extra_count};
}

/* ORs all threads' fields into `words`, in order, from bit `at` on. Returns where they end. */
template <size_t COUNT>
__device__ __forceinline__ uint32_t pack(uint32_t *words, uint32_t at, const Bits (&fields)[COUNT])
{
    uint32_t count = 0;
    for (const Bits field : fields)
        count += field.count;
    const Prefix<uint32_t> counts = prefix_sum(count);

    uint32_t *word = words + (at + counts.before) / 32, filled = (at + counts.before) % 32;
    uint64_t pending = 0;
    for (const Bits field : fields) {
        pending |= uint64_t(field.value) << filled;
        filled += field.count;
        if (filled >= 32) {
            atomicOr(word++, uint32_t(pending));
            pending >>= 32;
            filled -= 32;
        }
    }
    if (pending)
        atomicOr(word, uint32_t(pending));
    return at + counts.total;
}

__device__ __forceinline__ void pack_block(const Block &block, const png_block &plan,
                                           uint32_t *words, uint32_t at)
{
    Bits header[DIV_UP(PNG_HEADER_FIELDS, THREADS)] = {};
    for (uint32_t i = 0, field = threadIdx.x * COUNT_OF(header); i < COUNT_OF(header); i++, field++)
        if (field < PNG_HEADER_FIELDS)
            header[i] = {plan.header[field].bits, plan.header[field].count};
    at = pack(words, at, header);

    visit_units(block, [&](const uint32_t(&units)[ROUND_UNITS]) {
        Bits fields[ROUND_UNITS];
#pragma unroll
        for (uint32_t i = 0; i < ROUND_UNITS; i++)
            fields[i] = bits_of(plan, units[i]);
        at = pack(words, at, fields);
    });

    const png_field end = plan.codes[PNG_END_SYMBOL];
    const Bits last[] = {team_leads() ? Bits{end.bits, end.count} : Bits{}};
    pack(words, at, last);
}

__device__ __forceinline__ void store_be32(uint8_t *to, uint32_t value)
{
    for (int i = 0; i < 4; i++)
        to[i] = uint8_t(value >> (24 - 8 * i));
}

/* It writes through shared memory, as `out` is usually host memory, where small stores are slow. */
__global__ void __launch_bounds__(THREADS) write_chunks(png_encode_item *items)
{
    /* No block is larger than with the fixed codes, in which a match's two units take 31 bits. */
    constexpr uint32_t BUFFER_SIZE = PNG_BLOCK_UNITS / 2 * 31 / 8 + 128;
    constexpr uint32_t IDAT = 0x49444154, IEND = 0x49454e44, CRC_OF_IEND = 0xae426082;
    static_assert(BUFFER_SIZE <= THREADS * CRC_PART, "block_crc() can take any chunk");
    alignas(16) __shared__ uint32_t buffer[BUFFER_SIZE / 4];
    __shared__ Block block;
    const png_encode_item &item = load_shared(&items[blockIdx.y]);
    if (!find_block(item, block))
        return;

    const png_block &plan = load_shared(ITEM_AT(&item, png_block, blocks) + blockIdx.x);
    const uint32_t start = block_sum(ITEM_AT(&item, uint32_t, chunk_sizes), blockIdx.x);
    const uint32_t skipped = (uintptr_t(item.out) + start) % 16;
    const uint32_t size = plan.size + (block.is_last ? 2 : 1) * CHUNK_FRAME;
    TEAM_FOR (i, DIV_UP(skipped + size, 4))
        buffer[i] = 0;
    pack_block(block, plan, buffer, 8 * (skipped + CHUNK_HEAD));
    __syncthreads();

    uint8_t *chunk = reinterpret_cast<uint8_t *>(buffer) + skipped;
    uint8_t *body_end = chunk + CHUNK_HEAD + plan.size;
    if (threadIdx.x == 0) {
        store_be32(chunk, plan.size);
        store_be32(chunk + 4, IDAT);
        store_be32(body_end - 4, block.is_last ? item.adler : PNG_EMPTY_STORED_BLOCK);
    }
    const uint32_t crc = block_crc(chunk + 4, int(4 + plan.size));
    if (threadIdx.x == 0)
        store_be32(body_end, crc);
    if (threadIdx.x == 0 && block.is_last) {
        store_be32(body_end + 8, IEND);
        store_be32(body_end + 12, CRC_OF_IEND);
        items[blockIdx.y].size = start + size;
    }
    __syncthreads();
    store_vectors(item.out + start, chunk, size);
}

} // namespace

cudaError_t launch_png_encodes(const png_encode_item *host, png_encode_item *device, unsigned count,
                               const launch_context *context)
{
    uint32_t bands = 0, pieces = 0, blocks = 0;
    for (const png_encode_item *item = host; item < host + count; item++) {
        bands = MAX(bands, DIV_UP(item->picture.height, PNG_BAND_ROWS));
        pieces = MAX(pieces, item->piece_count);
        blocks = MAX(blocks, item->max_block_count);
    }

    Launcher launch = {device, context};
    launch(filter_bands, dim3(bands, count));
    launch(find_units, dim3(pieces, count));
    launch(sum_pieces, dim3(1, count));
    launch(plan_blocks, dim3(blocks, count));
    launch(write_chunks, dim3(blocks, count));
    return launch.error;
}

cudaError_t load_png_encode_kernels(void)
{
    return load_kernels({filter_bands, find_units, sum_pieces, plan_blocks, write_chunks});
}
