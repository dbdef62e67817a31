/* Takes the stuffed zeros and the restart markers out of a scan, and finds where it ends. */
#ifndef PINPIX_BACKEND_CUDA_JPEG_UNSTUFF_CUH
#define PINPIX_BACKEND_CUDA_JPEG_UNSTUFF_CUH

#include "backend/cuda/block.cuh"
#include "backend/cuda/jpeg/huffman.h"

namespace
{

/* Any reason will do, so writers need not take turns. */
__device__ __forceinline__ void refuse(decode_job *job, refusal why)
{
    if (why)
        atomicMax(&job->refusal, uint32_t(why));
}

/* In the zero-copy modes, reads the upload, which the GPU may not cache, once. */
__global__ void __launch_bounds__(THREADS) fetch_files(decode_job *jobs)
{
    const decode_job &job = jobs[blockIdx.y];
    const uint32_t index = blockIdx.x * THREADS + threadIdx.x;
    if (job.upload && index * sizeof(uint4) < job.end)
        JOB_AT(&job, uint4, file)[index] = reinterpret_cast<const uint4 *>(job.upload)[index];
}

/* A thread's 16 bytes of its block's chunk, with a bit for each in the masks. */
struct Sixteen {
    uint32_t words[5]; /* and the byte after */
    uint32_t kept, restarts;
    bool chunk_ends_scan;

    __device__ __forceinline__ int byte(int i) const { return words[i / 4] >> i % 4 * 8 & 255; }
    __device__ __forceinline__ uint32_t counts() const
    {
        return __popc(kept) | __popc(restarts) << 16;
    }
};

__device__ __forceinline__ Sixteen classify(const decode_job &job)
{
    __shared__ uint32_t scan_end;
    const uint8_t *file = JOB_AT(&job, const uint8_t, file);
    const uint32_t first = blockIdx.x * JPEG_CHUNK + threadIdx.x * 16;
    const uint4 loaded = *reinterpret_cast<const uint4 *>(file + first);
    Sixteen s = {{loaded.x, loaded.y, loaded.z, loaded.w, file[first + 16]}, 0, 0, false};

    int previous = first > job.begin ? file[first - 1] : 0;
    uint32_t ends = 0;
#pragma unroll
    for (int i = 0; i < 16; i++) {
        const uint32_t at = first + i;
        const enum byte_role role =
            at < job.begin ? BYTE_DROPPED
            : at >= job.end
                ? BYTE_END
                : byte_role(previous, s.byte(i), at + 1 < job.end ? s.byte(i + 1) : 0xff);
        s.kept |= (role == BYTE_DATA) << i;
        s.restarts |= (role == BYTE_RESTART) << i;
        ends |= (role == BYTE_END) << i;
        previous = at < job.begin ? 0 : s.byte(i);
    }

    if (threadIdx.x == 0)
        scan_end = UINT32_MAX;
    __syncthreads();
    if (ends)
        atomicMin(&scan_end, first + lowest_bit(ends));
    __syncthreads();

    const uint32_t before_end = (1U << MIN(scan_end - MIN(scan_end, first), 16U)) - 1;
    s.kept &= before_end;
    s.restarts &= before_end;
    s.chunk_ends_scan = scan_end != UINT32_MAX;
    return s;
}

/* Also zeroes the coefficients, of which the decoder writes only the others. */
__global__ void __launch_bounds__(THREADS) count_chunks(decode_job *jobs)
{
    const decode_job &job = load_shared(&jobs[blockIdx.y]);
    for (size_t i = blockIdx.x * THREADS + threadIdx.x; i < job.coefficient_size / sizeof(uint4);
         i += gridDim.x * THREADS)
        JOB_AT(&job, uint4, coefficients)[i] = make_uint4(0, 0, 0, 0);
    if (blockIdx.x >= job.chunk_count)
        return;

    const Sixteen s = classify(job);
    const uint32_t total = prefix_sum(s.counts()).total;
    if (threadIdx.x == 0)
        JOB_AT(&job, chunk, chunks)[blockIdx.x] = {total & 0xffff, total >> 16, s.chunk_ends_scan};
}

__global__ void __launch_bounds__(THREADS) unstuff(decode_job *jobs)
{
    __shared__ uint8_t packed[JPEG_CHUNK];
    decode_job *verdict = &jobs[blockIdx.y];
    const decode_job &job = load_shared(verdict);
    if (blockIdx.x >= job.chunk_count)
        return;

    const auto add = [](chunk a, chunk b) {
        return chunk{a.kept + b.kept, a.restarts + b.restarts, a.ends_scan + b.ends_scan};
    };
    chunk before = {};
    for (uint32_t i = threadIdx.x; i < blockIdx.x; i += THREADS)
        before = add(before, JOB_AT(&job, const chunk, chunks)[i]);
    before = prefix(before, add).total;
    if (before.ends_scan) /* what follows the scan may be anything, even another JPEG */
        return;

    const Sixteen s = classify(job);
    const uint32_t first = blockIdx.x * JPEG_CHUNK + threadIdx.x * 16;
    const Prefix<uint32_t> counts = prefix_sum(s.counts());
    uint32_t kept = counts.before & 0xffff, restart = before.restarts + (counts.before >> 16);
#pragma unroll
    for (int i = 0; i < 16; i++) {
        if (s.kept >> i & 1)
            packed[kept++] = uint8_t(s.byte(i));
        else if (s.restarts >> i & 1)
            refuse(verdict, note_restart(&job, restart++, first + i, before.kept + kept));
    }
    __syncthreads();

    const uint32_t total = counts.total & 0xffff;
    for (uint32_t i = threadIdx.x; i < total; i += THREADS)
        JOB_AT(&job, uint8_t, stream)[stream_byte(before.kept + i)] = packed[i];
    if (s.chunk_ends_scan && threadIdx.x == 0) {
        verdict->bits = (before.kept + total) * 8;
        refuse(verdict,
               check_scan(&job, before.kept + total, before.restarts + (counts.total >> 16)));
    }
}

} // namespace

#endif
