/*
 * An op takes two launches of the sweep in sweep.cuh. The first reads, turns and converts the
 * source, and filters its rows. It stores its result column by column, so that the second finds
 * the columns as lines, filters them the same way, and converts and writes the target.
 *
 * In each grid, x picks 32 lines, y a share of the outputs along them, and z the op.
 */
#include "backend/cuda/kernels.h"

#include "backend/cuda/read.cuh"
#include "backend/cuda/write.cuh"

namespace
{

constexpr int BLOCKS_PER_MULTIPROCESSOR = 4;

__device__ __forceinline__ const op &load_op(const gpu_operands &on)
{
    static_assert(sizeof(op) <= THREADS * sizeof(uint32_t), "a thread copies one word");
    __shared__ op copy;
    const op *ops = reinterpret_cast<const op *>(on.tables);
    if (threadIdx.x < sizeof(op) / sizeof(uint32_t))
        reinterpret_cast<uint32_t *>(&copy)[threadIdx.x] =
            reinterpret_cast<const uint32_t *>(ops + blockIdx.z)[threadIdx.x];
    __syncthreads();
    return copy;
}

template <int Channels, bool Wide>
__global__ void __launch_bounds__(THREADS, BLOCKS_PER_MULTIPROCESSOR) filter_rows(gpu_operands on)
{
    using Sample = typename Tile<Channels, Wide>::Sample;
    __shared__ Tile<Channels, Wide> tile;
    __shared__ uint4 raw[RAW_CHUNKS];

    const op &op = load_op(on);
    const int line = blockIdx.x * LINES, lines = MIN(LINES, op_lines(&op) - line);
    if (lines <= 0)
        return;

    const size_t pitch = op_between_pitch(&op), plane = pitch * op.x.sampling.outputs;
    Sample *const between = reinterpret_cast<Sample *>(on.between + op.between) + line + lane();

    const auto load = [&](int from, int to) {
        read_source(tile, raw, op, on, {from, op_first_line(&op) + line, to - from, lines});
    };
    const auto store = [&](int x, pixel px) {
        if (Wide && Channels == 4 && op_clips(&op))
            px = pixel_clip(px);
        for (int c = 0; c < Channels; c++)
            between[c * plane + x * pitch] = Sample(px.c[c]);
    };
    sweep(tile, op.x, on.tables, load, store);
}

/* Reads inputs [from, to) of `lines` columns. The first pass left them aligned and padded. */
template <int Channels, bool Wide>
__device__ __forceinline__ void read_between(Tile<Channels, Wide> &tile, const op &op,
                                             const gpu_operands &on, rect part)
{
    using Sample = typename Tile<Channels, Wide>::Sample;
    constexpr int PER_CHUNK = CHUNK / sizeof(Sample), CHUNKS = WINDOW / PER_CHUNK;
    const Sample *between = reinterpret_cast<const Sample *>(on.between + op.between);
    const size_t pitch = op_between_pitch(&op), plane = pitch * op.x.sampling.outputs;

    __syncthreads();
    for (unsigned item = threadIdx.x; item < LINES * CHUNKS; item += THREADS) {
        const int line = item / CHUNKS, position = part.x + item % CHUNKS * PER_CHUNK;
        if (line >= part.height || position >= part.x + part.width)
            continue;

        const Sample *column = between + (part.y + line) * pitch + (position - op_first_line(&op));
        uint4 chunks[Channels];
        for (int c = 0; c < Channels; c++)
            chunks[c] = __ldg(reinterpret_cast<const uint4 *>(column + c * plane));
        for (int c = 0; c < Channels; c++) {
            uint32_t *words = &tile.at(c, line, position);
            words[0] = chunks[c].x;
            words[1] = chunks[c].y;
            words[2] = chunks[c].z;
            words[3] = chunks[c].w;
        }
    }
}

template <int Channels, bool Wide>
__global__ void __launch_bounds__(THREADS, BLOCKS_PER_MULTIPROCESSOR)
    filter_columns(gpu_operands on)
{
    __shared__ Tile<Channels, Wide> tile;

    const op &op = load_op(on);
    const int line = blockIdx.x * LINES, lines = MIN(LINES, op.x.sampling.outputs - line);
    if (lines <= 0)
        return;

    const target target = op.target;
    const int left = target.left + line;

    const auto load = [&](int from, int to) {
        read_between(tile, op, on, {from, line, to - from, lines});
    };
    const auto store = [&](int y, pixel px) {
        if (Wide)
            px = pixel_narrow(px, Channels);
        write_pixels(target, on, left, target.top + y,
                     pixel_convert(px, Channels, target.format, &op.colors),
                     [&](int x) { return x < left + lines; });
    };
    sweep(tile, op.y, on.tables, load, store);
}

__global__ void __launch_bounds__(THREADS) fill_padding(gpu_operands on)
{
    const op &op = load_op(on);
    const target target = op.target;
    const pixel color = op_padding(&op);
    const int left = blockIdx.x * LINES;
    const int right = target.left + op.x.sampling.outputs;
    const int bottom = target.top + op.y.sampling.outputs;
    const bool within = left >= target.left && MIN(left + LINES, target.width) <= right;

    for (int y = blockIdx.y * WARPS + warp(); y < target.height; y += gridDim.y * WARPS) {
        const bool beside = y >= target.top && y < bottom;
        if (!(beside && within))
            write_pixels(target, on, left, y, color, [&](int x) {
                return x < target.width && !(beside && x >= target.left && x < right);
            });
    }
}

using Kernel = void (*)(gpu_operands);

struct Passes {
    Kernel rows, columns;
};

template <int Channels, bool Wide>
constexpr Passes passes()
{
    return {filter_rows<Channels, Wide>, filter_columns<Channels, Wide>};
}

/* By channels / 2, then by width. */
const Passes all_passes[3][2] = {
    {passes<1, false>(), passes<1, true>()},
    {passes<3, false>(), passes<3, true>()},
    {passes<4, false>(), passes<4, true>()},
};

/*
 * Cuts lines into shares until the GPU is full. Neighbouring shares both read the inputs under one
 * filter's width, so `least_share` keeps shares long where reads are dear.
 */
cudaError_t launch_grid(const launch &l, Kernel kernel, int lines, int outputs, int least_share,
                        cudaStream_t stream, unsigned *launches)
{
    const int groups = DIV_UP(lines, LINES);
    const int wanted = BLOCKS_PER_MULTIPROCESSOR * l.multiprocessors / (groups * int(l.op_count));
    const int shares = MAX(MIN(wanted, outputs / least_share), 1);

    gpu_operands on = l.on;
    void *arguments[] = {&on};
    ++*launches;
    return cudaLaunchKernel(reinterpret_cast<const void *>(kernel),
                            dim3(groups, shares, l.op_count), dim3(THREADS), arguments, 0, stream);
}

} // namespace

cudaError_t kernels_launch(const launch *l, cudaStream_t stream, unsigned *launches)
{
    int rows = 0, width = 0, height = 0;
    bool padded = false;
    for (const op *op = l->ops; op < l->ops + l->op_count; op++) {
        rows = MAX(rows, op_lines(op));
        width = MAX(width, op->x.sampling.outputs);
        height = MAX(height, op->y.sampling.outputs);
        padded |= op_is_padded(op);
    }

    const Passes &kernels = all_passes[l->ops->channels / 2][l->ops->wide];
    const target &target = l->ops->target;
    const int least_share = l->source_is_host ? 256 : WARPS;

    cudaError_t error = launch_grid(*l, kernels.rows, rows, width, least_share, stream, launches);
    if (!error)
        error = launch_grid(*l, kernels.columns, width, height, WARPS, stream, launches);
    if (!error && padded)
        error = launch_grid(*l, fill_padding, target.width, target.height, WARPS, stream, launches);
    return error;
}

cudaError_t kernels_load(void)
{
    cudaFuncAttributes attributes;
    const auto load = [&](Kernel kernel) {
        return cudaFuncGetAttributes(&attributes, reinterpret_cast<const void *>(kernel));
    };

    cudaError_t error = load(fill_padding);
    for (const auto &by_width : all_passes)
        for (const Passes &kernels : by_width)
            if (!error && !(error = load(kernels.rows)))
                error = load(kernels.columns);
    return error;
}
