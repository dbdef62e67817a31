/*
 * Reads a window of a step's source into a tile, in two stages. First the stored bytes are copied
 * to shared memory by aligned 16-byte loads, whatever the source's pitch and offset. Then they are
 * turned and converted there, where scattered reads are cheap.
 */
#ifndef PINPIX_BACKEND_CUDA_READ_CUH
#define PINPIX_BACKEND_CUDA_READ_CUH

#include "backend/cuda/tile.cuh"

namespace
{

/* A window is converted this many lines at a time. */
constexpr int CONVERTED_LINES = WARP_SIZE;

/* The most chunks that a plane has under so many stored pixels, at the worst alignment. */
__host__ __device__ constexpr int patch_chunks(pixel_format format, int plane, int width,
                                               int height)
{
    const cell cell = format_cell(format, plane);
    const int cells = DIV_UP(width + format_describe(format).x_shift, 1 << cell.x_shift);
    const int rows = DIV_UP(height + cell.y_shift, 1 << cell.y_shift);
    return plane < format_planes(format) ? rows * DIV_UP(cells * cell.bytes + CHUNK - 1, CHUNK) : 0;
}

/* The same for a window, which may be transposed. */
__host__ __device__ constexpr int most_chunks(pixel_format format, int plane)
{
    return MAX(patch_chunks(format, plane, WINDOW, CONVERTED_LINES),
               patch_chunks(format, plane, CONVERTED_LINES, WINDOW));
}

/* The same for all the planes of a window, in the format that has the most. */
constexpr int most_window_chunks()
{
    int most = 0;
#define PIXEL_FORMAT(format, ...)                                                                  \
    most = MAX(most, most_chunks(format, 0) + most_chunks(format, 1) + most_chunks(format, 2));
#include "common/pixel_format_table.h"
#undef PIXEL_FORMAT
    return most;
}

/*
 * The size of `raw`, which holds a window's stored bytes. It has a spare chunk on either side,
 * because convert() reads whole groups of pixels, and so a few beyond a row's ends.
 */
constexpr int RAW_CHUNKS = 1 + most_window_chunks() + 1;

/*
 * One plane's part of a window. Its rows are copied as whole aligned chunks, so in `raw` each row
 * starts as far into its first chunk as it did in the source.
 */
struct Patch {
    const uint8_t *first; /* in the source */
    unsigned pitch;
    int top, rows, bytes; /* in the plane's own rows */
    int chunks;           /* for each row */
    uint4 *raw;

    __device__ __forceinline__ int misalignment(int row) const
    {
        return (unsigned(uintptr_t(first)) + unsigned(row) * pitch) % CHUNK;
    }

    __device__ __forceinline__ uint8_t *row(int plane_row) const
    {
        const int row = plane_row - top;
        return reinterpret_cast<uint8_t *>(raw + row * chunks) + misalignment(row);
    }
};

/* `stored` must start at the left edge of a cell. */
__device__ __forceinline__ Patch make_patch(const gpu_step &item, const plane &plane, cell cell,
                                            rect stored, uint4 *raw)
{
    Patch p;
    p.top = stored.y >> cell.y_shift;
    p.rows = ((stored.y + stored.height - 1) >> cell.y_shift) + 1 - p.top;
    p.bytes = (((stored.width - 1) >> cell.x_shift) + 1) * cell.bytes;
    p.chunks = DIV_UP(p.bytes + CHUNK - 1, CHUNK);
    p.pitch = unsigned(plane.pitch);
    p.first = item.source + (plane.offset + p.top * plane.pitch - item.source_begin) +
              (stored.x >> cell.x_shift) * cell.bytes;
    p.raw = raw;
    return p;
}

/* For a chunk that is partly outside the source, which only the first and the last can be. */
__device__ __forceinline__ void fetch_bytewise(uint4 *to, const uint8_t *source, ptrdiff_t at,
                                               ptrdiff_t size)
{
#pragma unroll 1
    for (int i = 0; i < CHUNK; i++)
        if (at + i >= 0 && at + i < size)
            reinterpret_cast<uint8_t *>(to)[i] = source[at + i];
}

template <int MostChunks>
__device__ __forceinline__ void fetch(const gpu_step &item, const Patch &p)
{
    const uint8_t *const source = item.source;
    const ptrdiff_t first = p.first - source, size = item.source_end - item.source_begin;
    constexpr int ROUNDS = DIV_UP(MostChunks, THREADS);
    /* index * reciprocal >> 16 is index / p.chunks, for the indices below. */
    const unsigned reciprocal = DIV_UP(1U << 16, unsigned(p.chunks));
    /*
     * Without the zeros, a chunk that is not loaded would keep its last value. The compiler would
     * then hold every format's chunks in registers for the whole kernel, and spill them.
     */
    uint4 chunks[ROUNDS] = {};
    bool is_whole[ROUNDS];

    /* Issue all the loads before storing any, so that their latencies overlap. */
#pragma unroll
    for (int round = 0; round < ROUNDS; round++) {
        const int index = round * THREADS + threadIdx.x, row = index * reciprocal >> 16;
        const int column = (index - row * p.chunks) * CHUNK - p.misalignment(row);
        const ptrdiff_t at = first + size_t(unsigned(row)) * p.pitch + column;
        const bool needed = row < p.rows && column < p.bytes;
        is_whole[round] = needed && at >= 0 && at + CHUNK <= size;
        if (is_whole[round])
            chunks[round] = __ldg(reinterpret_cast<const uint4 *>(source + at));
        else if (needed)
            fetch_bytewise(p.raw + index, source, at, size);
    }
#pragma unroll
    for (int round = 0; round < ROUNDS; round++)
        if (is_whole[round])
            p.raw[round * THREADS + threadIdx.x] = chunks[round];
}

/*
 * Converts the patches to the step's channels, and turns them. A thread makes one word of each of
 * the tile's planes at a time, and neighbouring threads read neighbouring stored bytes.
 */
template <pixel_format Format, bool Transpose, int Planes, int Channels, bool Wide>
__device__ __forceinline__ void convert(Tile<Channels, Wide> &tile, const step &step,
                                        const Patch (&patches)[Planes], rect stored, rect part,
                                        int first_line)
{
    constexpr int PER_WORD = Tile<Channels, Wide>::PER_WORD, WORDS = WINDOW / PER_WORD;
    const turn turn = {Transpose, step.source.turn.mirror_x, step.source.turn.mirror_y};
    const bool backwards = Transpose ? turn.mirror_y : turn.mirror_x;
    const unsigned order = !backwards ? 0x3210 : Wide ? 0x1032 : 0x0123;
    const colors colors = step.colors;

    for (unsigned index = threadIdx.x; index < CONVERTED_LINES * WORDS; index += THREADS) {
        const int line = Transpose ? index % CONVERTED_LINES : index / WORDS;
        const int first = (Transpose ? index / CONVERTED_LINES : index % WORDS) * PER_WORD;
        if (line >= part.height || first >= part.width)
            continue;

        /* Read in stored order, and reverse afterwards. No filter uses pixels past the part. */
        const rect group = turn_rect(turn, stored, {first, line, PER_WORD, 1});
        uint32_t words[Channels] = {};
#pragma unroll
        for (int i = 0; i < PER_WORD; i++) {
            const int y = Transpose ? clamp_int(group.y + i, stored.y, stored.y + stored.height - 1)
                                    : group.y;
            const uint8_t *rows[MAX_PLANES] = {};
            for (int p = 0; p < Planes; p++)
                rows[p] = patches[p].row(y >> format_cell(Format, p).y_shift);

            pixel px = pixel_read(Format, Channels, &colors, rows, group.x + (Transpose ? 0 : i));
            if (Wide)
                px = pixel_widen(px, Channels);
            for (int c = 0; c < Channels; c++)
                words[c] += uint32_t(px.c[c]) << i * (32 / PER_WORD);
        }
        for (int c = 0; c < Channels; c++)
            tile.at(c, first_line + line, part.x + first) = __byte_perm(words[c], 0, order);
    }
}

template <pixel_format Format, int Channels, bool Wide>
__device__ __forceinline__ void read_as(Tile<Channels, Wide> &tile, uint4 *raw, const step &step,
                                        const gpu_step &item, rect part, int first_line)
{
    constexpr int PLANES = Channels == 1 ? 1 : format_planes(Format);
    constexpr int MOST_CHUNKS = MAX(most_chunks(Format, 0), most_chunks(Format, 1));
    rect stored = turn_rect(step.source.turn, step.source.region, part);
    const int odd = stored.x & format_describe(Format).x_shift; /* start at a whole cell */
    const rect fetched = {stored.x - odd, stored.y, stored.width + odd, stored.height};

    Patch patches[PLANES];
#pragma unroll
    for (int p = 0; p < PLANES; p++) {
        patches[p] =
            make_patch(item, step.source.layout.planes[p], format_cell(Format, p), fetched, raw);
        raw += patches[p].rows * patches[p].chunks;
        fetch<MOST_CHUNKS>(item, patches[p]);
    }
    __syncthreads();

    stored.x = odd;
    if (step.source.turn.transpose)
        convert<Format, true>(tile, step, patches, stored, part, first_line);
    else
        convert<Format, false>(tile, step, patches, stored, part, first_line);
}

/*
 * The fast path, for planes that need no conversion, and whose lines are aligned and padded to
 * whole chunks. `first` points to input part.x of the first line. Strides are in samples.
 */
template <int Channels, bool Wide, typename Sample>
__device__ __forceinline__ void read_aligned(Tile<Channels, Wide> &tile, const Sample *first,
                                             size_t line_stride, size_t plane_stride, rect part)
{
    using Tile = Tile<Channels, Wide>;
    constexpr int PER_CHUNK = CHUNK / sizeof(Sample), CHUNKS = WINDOW / PER_CHUNK;
    const size_t stride = Channels == 1 ? WARP_SIZE * line_stride : plane_stride;
    __syncthreads();
    for (unsigned index = threadIdx.x; index < WARP_SIZE * CHUNKS; index += THREADS) {
        const int line = index / CHUNKS, input = index % CHUNKS * PER_CHUNK;
        if (line >= part.height || input >= part.width)
            continue;

        const Sample *from = first + line * line_stride + input;
        uint4 chunks[Tile::PLANES] = {};
        for (int p = 0; p < Tile::PLANES; p++)
            if (Channels > 1 || p * WARP_SIZE + line < part.height)
                chunks[p] = __ldg(reinterpret_cast<const uint4 *>(from + p * stride));
        for (int p = 0; p < Tile::PLANES; p++) {
            uint32_t *words = &tile.at(0, p * WARP_SIZE + line, part.x + input);
            words[0] = chunks[p].x;
            words[1] = chunks[p].y;
            words[2] = chunks[p].z;
            words[3] = chunks[p].w;
        }
    }
}

/*
 * The address of row `top` of the region, if read_aligned() can read `width` by `lines` pixels from
 * there, as it usually can in a JPEG's planes. Otherwise null.
 */
__device__ __forceinline__ const uint8_t *aligned_lines(const step &step, const gpu_step &item,
                                                        int top, int width, int lines)
{
    const plane &plane = step.source.layout.planes[0];
    const size_t first =
        plane.offset + (step.source.region.y + top) * plane.pitch + step.source.region.x;
    const uint8_t *address = item.source + (first - item.source_begin);
    const size_t end = first + (lines - 1) * plane.pitch + ROUND_UP(width, CHUNK);
    const bool is_aligned =
        (uintptr_t(address) | plane.pitch) % CHUNK == 0 && end <= item.source_end;
    return step.source.layout.format == PIXEL_GRAY && turn_is_none(step.source.turn) && is_aligned
               ? address
               : nullptr;
}

/* Reads `part` of the turned region: at most WINDOW inputs of the tile's lines. */
template <int Channels, bool Wide>
__device__ __forceinline__ void read_source(Tile<Channels, Wide> &tile, uint4 *raw,
                                            const step &step, const gpu_step &item, rect part)
{
#pragma unroll 1
    for (int line = 0; line < MIN(part.height, tile.LINES); line += CONVERTED_LINES) {
        const rect some = {part.x, part.y + line, part.width,
                           MIN(part.height - line, CONVERTED_LINES)};
        if (line)
            __syncthreads(); /* `raw` is still in use */
        switch (step.source.layout.format) {
#define PIXEL_FORMAT(format, ...)                                                                  \
    case format:                                                                                   \
        if (format_is_resized_as(format, Channels))                                                \
            read_as<format>(tile, raw + 1, step, item, some, line);                                \
        break;
#include "common/pixel_format_table.h"
#undef PIXEL_FORMAT
        default:
            break;
        }
    }
}

} // namespace

#endif
