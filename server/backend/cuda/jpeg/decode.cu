/*
 * The JPEG decoder's kernels. In each grid, y picks the job.
 *
 *   fetch_files, count_chunks, unstuff   the scan as a plain stream of bits (unstuff.cuh)
 *   sync_groups                          each group of pieces falls into step (huffman.h)
 *   link_groups                          the groups do, and learn their first blocks
 *   write_groups                         coefficients
 *   make_planes, make_pixels             samples, and grey or RGB (samples.h)
 *
 * Once a job is refused, later kernels leave it alone.
 */
#include "backend/cuda/jpeg/samples.h"
#include "backend/cuda/jpeg/unstuff.cuh"

namespace
{

/*
 * How many pieces a block will redo, a round counting as at least a warp's worth. This bounds what
 * a flat picture, whose bits repeat and never fall into step, costs its batch: a few milliseconds.
 */
constexpr int SYNC_PATIENCE = THREADS * WARP_SIZE;
constexpr int LINK_PATIENCE = 600 * WARP_SIZE;

constexpr int STAGED_WORDS = THREADS * PIECE_WORDS + READ_AHEAD_WORDS;

/* A block's copies of what its threads read bit by bit. */
struct Stage {
    alignas(16) decode_tables tables;
    uint32_t words[STAGED_WORDS + STAGED_WORDS / PIECE_WORDS + 1];
};

__device__ __forceinline__ void stage_tables(decode_tables &tables, const decode_job &job)
{
    copy_together<uint4>(&tables, job.tables,
                         offsetof(code_tables, entries) + job.entry_count * sizeof(uint16_t));
}

/* A barrier must follow. */
__device__ __forceinline__ reading stage(Stage &s, const decode_job &job, uint32_t first_piece,
                                         uint32_t pieces)
{
    const uint32_t first = first_piece * PIECE_WORDS;
    const uint4 *from = reinterpret_cast<const uint4 *>(JOB_AT(&job, uint32_t, stream) + first);
    stage_tables(s.tables, job);
    for (uint32_t i = threadIdx.x; i < (pieces * PIECE_WORDS + READ_AHEAD_WORDS) / 4;
         i += THREADS) {
        const uint4 four = from[i];
        uint32_t *to = &s.words[4 * i + 4 * i / PIECE_WORDS];
        to[0] = four.x;
        to[1] = four.y;
        to[2] = four.z;
        to[3] = four.w;
    }
    return {&job, &s.tables, s.words, first, true};
}

__device__ __forceinline__ uint32_t piece_count(const decode_job &job)
{
    return DIV_UP(job.bits, uint32_t(PIECE_BITS));
}

/* A piece to decode again, because the one before it has come to end in this state. */
struct Redo {
    uint32_t index, state;
};

/*
 * Follows each thread's chain of pieces until an end state stays as it was. Chains move in step, so
 * no two are ever on one piece. They are packed into the first threads as they thin out, or one
 * long chain in each warp would keep all the warps busy. again(redo) decodes a piece, puts its end
 * state in redo.state, and tells whether that has changed.
 * Returns the patience that is left, or -1 if it ran out.
 */
template <typename Again>
__device__ __forceinline__ int settle(uint32_t end, bool wanted, Redo redo, int patience,
                                      Again again)
{
    __shared__ Redo chains[THREADS];
    __shared__ uint32_t count;

    for (;;) {
        if (threadIdx.x == 0)
            count = 0;
        __syncthreads();
        if (wanted && redo.index < end)
            chains[atomicAdd(&count, 1U)] = redo;
        __syncthreads();
        const uint32_t active = count;
        wanted = threadIdx.x < active;
        if (wanted)
            redo = chains[threadIdx.x];
        __syncthreads();
        if (!active)
            return patience;
        if ((patience -= MAX(int(active), WARP_SIZE)) < 0)
            return -1;

        if (wanted) {
            wanted = again(redo);
            redo.index++;
        }
    }
}

__device__ __forceinline__ Prefix<tally> prefix_tally(tally own)
{
    return prefix(own, [](tally a, tally b) { return tally_then(a, b); });
}

__global__ void __launch_bounds__(THREADS) sync_groups(decode_job *jobs)
{
    __shared__ Stage staged;
    __shared__ uint32_t ends[THREADS];
    const decode_job &job = load_shared(&jobs[blockIdx.y]);
    const uint32_t own = blockIdx.x * GROUP_PIECES,
                   first = own - MIN(own, uint32_t(WARM_UP_PIECES));
    const uint32_t end = MIN(own + GROUP_PIECES, piece_count(job)), index = first + threadIdx.x;
    if (job.refusal || own >= end)
        return;

    const reading r = stage(staged, job, first, end - first);
    __syncthreads();
    const uint32_t guessed = ends[threadIdx.x] =
        index < end ? scan_piece(&r, index, 0, WALK_STATE).end : 0;
    const auto again = [&](Redo &redo) {
        const uint32_t old = ends[redo.index - first];
        redo.state = ends[redo.index - first] =
            scan_piece(&r, redo.index, redo.state, WALK_STATE).end;
        return redo.state != old;
    };
    if (settle(end, guessed != 0, {index + 1, guessed}, SYNC_PATIENCE, again) < 0) {
        refuse(&jobs[blockIdx.y], REFUSAL_SYNC);
        return;
    }

    const bool is_own = index >= own && index < end;
    const uint32_t start = threadIdx.x ? ends[threadIdx.x - 1] : 0;
    const piece settled = is_own ? scan_piece(&r, index, start, WALK_TALLY) : piece{};
    const tally total = prefix_tally(settled.tally).total;
    if (is_own)
        JOB_AT(&job, piece, pieces)[index] = settled;
    if (index == own)
        JOB_AT(&job, group, groups)[blockIdx.x] = {total, start};
}

/* This thread's piece of a group, or an empty one. */
__device__ __forceinline__ tally tally_in_group(const decode_job &job, uint32_t group)
{
    const uint32_t index = group * GROUP_PIECES + threadIdx.x;
    return threadIdx.x < GROUP_PIECES && index < piece_count(job)
               ? JOB_AT(&job, const piece, pieces)[index].tally
               : tally{};
}

/* One block a job. Mostly the warm-up has left it nothing to mend. */
__global__ void __launch_bounds__(THREADS) link_groups(decode_job *jobs)
{
    alignas(16) __shared__ decode_tables tables;
    __shared__ uint32_t first_mended, last_mended;
    const decode_job &job = load_shared(&jobs[blockIdx.y]);
    if (job.refusal)
        return;

    const uint32_t count = DIV_UP(piece_count(job), uint32_t(GROUP_PIECES));
    const reading r = {&job, &tables, JOB_AT(&job, const uint32_t, stream), 0, false};
    piece *pieces = JOB_AT(&job, piece, pieces);
    group *groups = JOB_AT(&job, group, groups);
    stage_tables(tables, job);
    if (threadIdx.x == 0) {
        first_mended = UINT32_MAX;
        last_mended = 0;
    }

    const auto mend = [&](Redo &redo) {
        const uint32_t old = pieces[redo.index].end;
        redo.state = (pieces[redo.index] = scan_piece(&r, redo.index, redo.state, WALK_TALLY)).end;
        atomicMin(&first_mended, redo.index / GROUP_PIECES);
        atomicMax(&last_mended, redo.index / GROUP_PIECES);
        return redo.state != old;
    };
    int patience = LINK_PATIENCE;
    for (uint32_t base = 1; base < count && patience >= 0; base += THREADS) {
        const uint32_t g = base + threadIdx.x;
        const uint32_t state = g < count ? pieces[g * GROUP_PIECES - 1].end : 0;
        patience = settle(piece_count(job), g < count && state != groups[g].start,
                          {g * GROUP_PIECES, state}, patience, mend);
    }
    if (patience < 0) {
        refuse(&jobs[blockIdx.y], REFUSAL_SYNC);
        return;
    }
    __syncthreads();

    for (uint32_t g = first_mended; g <= last_mended; g++) {
        const tally total = prefix_tally(tally_in_group(job, g)).total;
        if (threadIdx.x == g % THREADS) /* the thread that reads it below */
            groups[g].tally = total;
    }
    tally before = {};
    for (uint32_t g = threadIdx.x; g - threadIdx.x < count; g += THREADS) {
        const Prefix<tally> sums = prefix_tally(g < count ? groups[g].tally : tally{});
        if (g < count)
            groups[g].tally = tally_then(before, sums.before);
        before = tally_then(before, sums.total);
    }
}

__global__ void __launch_bounds__(THREADS) write_groups(decode_job *jobs)
{
    __shared__ Stage staged;
    const decode_job &job = load_shared(&jobs[blockIdx.y]);
    const uint32_t first = blockIdx.x * GROUP_PIECES, index = first + threadIdx.x;
    const uint32_t end = MIN(first + GROUP_PIECES, piece_count(job));
    if (job.refusal || first >= end)
        return;

    const reading r = stage(staged, job, first, end - first);
    const tally before = tally_then(JOB_AT(&job, const group, groups)[blockIdx.x].tally,
                                    prefix_tally(tally_in_group(job, blockIdx.x)).before);
    if (index < end) {
        const uint32_t state = index ? JOB_AT(&job, const piece, pieces)[index - 1].end : 0;
        refuse(&jobs[blockIdx.y], write_piece(&r, index, state, before));
    }
}

/* z picks the component. */
__global__ void __launch_bounds__(THREADS) make_planes(decode_job *jobs)
{
    __shared__ uint32_t steps[64 / 4];
    const int number = blockIdx.x * THREADS + threadIdx.x;
    if (int(blockIdx.x * THREADS) >= jobs[blockIdx.y].component[blockIdx.z].blocks)
        return;
    copy_together<uint32_t>(steps, jobs[blockIdx.y].tables->steps[blockIdx.z], sizeof steps);

    const decode_job &job = load_shared(&jobs[blockIdx.y]);
    if (!job.refusal && number < job.component[blockIdx.z].blocks &&
        !make_samples(&job, reinterpret_cast<const uint8_t *>(steps), blockIdx.z, number))
        refuse(&jobs[blockIdx.y], REFUSAL_RANGE);
}

constexpr int QUADS_PER_THREAD = 4;

__global__ void __launch_bounds__(THREADS) make_pixels(decode_job *jobs)
{
    const decode_job &job = load_shared(&jobs[blockIdx.y]);
    const uint32_t count = job.refusal ? 0 : quad_count(&job);
    for (int i = 0; i < QUADS_PER_THREAD; i++) {
        const uint32_t quad = (blockIdx.x * QUADS_PER_THREAD + i) * THREADS + threadIdx.x;
        if (quad < count)
            make_quad(&job, quad);
    }
}

} // namespace

cudaError_t launch_decodes(const decode_job *host, decode_job *device, unsigned count,
                           const gpu_queue *queue)
{
    constexpr size_t ZEROED_BY_A_BLOCK = 128 * KIB;
    size_t fetched = 0, chunks = 0, zeroed = 0, groups = 0, blocks = 0, quads = 0;
    for (const decode_job *job = host; job < host + count; job++) {
        fetched = MAX(fetched, job->upload ? job->chunk_count : 0);
        chunks = MAX(chunks, job->chunk_count);
        zeroed = MAX(zeroed, DIV_UP(job->coefficient_size, ZEROED_BY_A_BLOCK));
        groups = MAX(groups, job->group_count);
        blocks = MAX(blocks, size_t(job->component[0].blocks));
        quads = MAX(quads, quad_count(job));
    }

    Launcher launch = {device, queue};
    launch(fetch_files, dim3(fetched, count));
    launch(count_chunks, dim3(MAX(chunks, zeroed), count));
    launch(unstuff, dim3(chunks, count));
    launch(sync_groups, dim3(groups, count));
    launch(link_groups, dim3(1, count));
    launch(write_groups, dim3(groups, count));
    launch(make_planes, dim3(DIV_UP(blocks, THREADS), count, 3));
    launch(make_pixels, dim3(DIV_UP(quads, THREADS * QUADS_PER_THREAD), count));
    return launch.error;
}

cudaError_t load_decode_kernels(void)
{
    return load_kernels({fetch_files, count_chunks, unstuff, sync_groups, link_groups, write_groups,
                         make_planes, make_pixels});
}
