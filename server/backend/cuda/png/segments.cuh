/*
 * Finds out where each token begins, and where its bytes belong.
 *
 * A thread block takes one segment, and goes through its blocks a *sequence* at a time. That is cut
 * into a *subsequence* for each thread. Only the first thread knows where its first token begins,
 * and the others guess. A wrong guess soon falls into step with the true tokens, so it mostly ends
 * at the right place, and that is where the next thread starts in a second round. The rounds go on
 * until each thread has started where the one before has ended.
 */
#ifndef PINPIX_BACKEND_CUDA_PNG_SEGMENTS_CUH
#define PINPIX_BACKEND_CUDA_PNG_SEGMENTS_CUH

#include "backend/cuda/png/find_blocks.cuh"

namespace
{

/* A subsequence has an odd number of words, so that neighbouring threads read different banks. */
constexpr uint32_t FEWEST_WORDS = 5, MOST_WORDS = 17;

/*
 * Time is counted in bits that one thread decodes, of which an H100 does about 100,000 in a
 * millisecond. Codes of equal length never fall into step, and a file can plant false starts. So
 * there are limits for one segment, and for a file's segments together.
 */
constexpr uint32_t HEADER_COST = 2048, MOST_SEGMENT_COST = 3000000;

__device__ __forceinline__ uint32_t most_file_cost(const png_decode_item &item)
{
    return item.stream_size + 2 * HEADER_COST * item.sequence_capacity;
}

/* What a thread block has of a sequence in shared memory. */
struct SequenceInput {
    BlockCodes codes;
    uint32_t words[THREADS * MOST_WORDS + 4]; /* the last token may reach into two more */

    /* A barrier must follow. */
    __device__ __forceinline__ Bits load(const png_decode_item &item, uint32_t start, uint32_t bits)
    {
        block_copy<uint32_t>(words, stream_of(item).words + start / 32, 4 * (bits / 32 + 4));
        return {words, start / 32};
    }
};

/* A thread block's way through its segment. All its threads have the same copy. */
struct Scan {
    png_decode_item *outcome;
    const png_decode_item &item;
    SequenceInput &input;
    uint32_t position, size, cost, fallback;

    __device__ __forceinline__ const png_segment &segment_at(uint32_t stretch) const
    {
        return ITEM_AT(&item, const png_segment, segments)[stretch];
    }

    /* Returns the sequence's record, with its first members set. NULL after a fallback. */
    __device__ __forceinline__ png_sequence *add_sequence(uint32_t subsequence_bits, uint32_t count,
                                                          uint32_t its_size, uint32_t its_cost)
    {
        __shared__ uint32_t index, file_cost;
        __syncthreads();
        if (threadIdx.x == 0) {
            index = atomicAdd(&outcome->sequence_count, 1U);
            file_cost = atomicAdd(&outcome->scan_cost, its_cost);
        }
        __syncthreads();
        if (index >= item.sequence_capacity) {
            fallback = PNG_FALLBACK_BLOCK_COUNT;
            return nullptr;
        }

        png_sequence *sequence = ITEM_AT(&item, png_sequence, sequences) + index;
        if (threadIdx.x == 0) {
            sequence->segment = blockIdx.x;
            sequence->offset = size;
            sequence->start = position;
            sequence->subsequence_bits = subsequence_bits;
            sequence->count = count;
        }
        size += its_size;
        cost += its_cost;
        if (size > item.storage.filtered_size)
            fallback = PNG_FALLBACK_STREAM_SIZE;
        else if (cost > MOST_SEGMENT_COST || file_cost > most_file_cost(item))
            fallback = PNG_FALLBACK_SLOW_TO_SYNC;
        return fallback ? nullptr : sequence;
    }

    /* The block probably ends by the next start that was found. A sequence need not go further. */
    __device__ __forceinline__ uint32_t expected_bits() const
    {
        const uint32_t reach = MIN(position + THREADS * MOST_WORDS * 32, 8 * item.stream_size);
        for (uint32_t s = position / STRETCH_BITS; s * STRETCH_BITS < reach; s++)
            if (segment_at(s).start > position)
                return MIN(segment_at(s).start, reach) - position;
        return reach - position;
    }

    /* True if the block goes on after it. */
    __device__ __forceinline__ bool scan_sequence(uint32_t other_cost)
    {
        __shared__ uint32_t ends[THREADS], first_event;
        const uint32_t expected = expected_bits(), t = threadIdx.x;
        const uint32_t bits = 32 * (MAX(DIV_UP(expected, 32U * THREADS), FEWEST_WORDS) | 1);
        const uint32_t count = DIV_UP(expected, bits), guess = position + t * bits;
        const Bits copy = input.load(item, position, count * bits);

        /* An event is 2t if thread t must decode again, or else 2t + 1 if it is the last. */
        uint32_t start = guess, end = 0, own_size = 0, event = 0, rounds = 0;
        for (bool is_stale = t < count; event % 2 == 0; rounds++) {
            __syncthreads();
            if (is_stale) {
                own_size = 0;
                ends[t] = end = input.codes.decode(
                    copy, start, guess + bits, [&](uint32_t) { own_size++; },
                    [&](uint32_t length, uint32_t) { own_size += length; });
            }
            if (t == 0)
                first_event = UINT32_MAX;
            __syncthreads();
            is_stale = t > 0 && t < count && ends[t - 1] != start && !(ends[t - 1] & STOPPED);
            if (is_stale)
                start = ends[t - 1];
            if (is_stale || end & STOPPED || t == count - 1)
                atomicMin(&first_event, 2 * t + !is_stale);
            __syncthreads();
            event = first_event;
        }

        const uint32_t last = event / 2, outcome = ends[last];
        const Prefix<uint32_t> sizes = prefix_sum(t <= last ? own_size : 0);
        png_sequence *sequence =
            add_sequence(bits, last + 1, sizes.total, other_cost + rounds * bits);
        if (!sequence)
            return false;
        block_copy<uint32_t>(sequence->code_lengths, input.codes.code_lengths, PNG_CODE_LENGTHS);
        if (t <= last)
            sequence->subsequences[t] = {start - guess, sizes.before};
        position = outcome & ~STOPPED;
        if (outcome & CODE_IS_BAD)
            fallback = PNG_FALLBACK_BAD_CODE;
        return !(outcome & STOPPED);
    }

    /* The Adler-32 must still follow. */
    __device__ __forceinline__ bool is_within_stream()
    {
        if (!fallback && position + 32 > 8 * item.stream_size)
            fallback = PNG_FALLBACK_STREAM_SIZE;
        return !fallback;
    }

    __device__ __forceinline__ void scan_coded_block(bool is_fixed)
    {
        __shared__ uint32_t first_token;
        uint8_t *lengths = input.codes.code_lengths;
        __syncthreads();
        for (int i = threadIdx.x; i < PNG_CODE_LENGTHS; i += THREADS)
            lengths[i] = is_fixed ? fixed_code_length(i) : 0;
        __syncthreads();
        if (threadIdx.x == 0)
            first_token = is_fixed ? position
                                   : read_header(stream_of(item), position, [&](int i, int length) {
                                         lengths[i] = uint8_t(length);
                                     });
        __syncthreads();
        if (!(position = first_token)) {
            fallback = PNG_FALLBACK_BAD_CODE;
            return;
        }
        input.codes.build();
        for (uint32_t other_cost = HEADER_COST; is_within_stream() && scan_sequence(other_cost);)
            other_cost = 0;
    }

    __device__ __forceinline__ void scan_stored_block()
    {
        position = ROUND_UP(position, 8U) + 32;
        const uint32_t head = stream_of(item).at(position - 32), length = head & 0xffff;
        if (length != ~head >> 16)
            fallback = PNG_FALLBACK_BAD_CODE;
        else if (add_sequence(0, length, length, HEADER_COST / 8))
            position += 8 * length;
    }

    /* Goes on to the final block, or to one at which another segment starts. */
    __device__ __forceinline__ png_segment scan_segment()
    {
        const uint32_t start = position;
        bool is_last = false;
        do {
            const uint32_t head = stream_of(item).at(position), type = head >> 1 & 3;
            is_last = head & 1;
            position += BLOCK_TYPE_BITS;
            if (type == STORED)
                scan_stored_block();
            else if (type <= DYNAMIC_CODES)
                scan_coded_block(type == FIXED_CODES);
            else
                fallback = PNG_FALLBACK_BAD_CODE;
        } while (is_within_stream() && !is_last &&
                 segment_at(position / STRETCH_BITS).start != position);
        return {start, position, size, PNG_FALSE_START, is_last, fallback};
    }
};

__global__ void __launch_bounds__(THREADS) scan_segments(png_decode_item *items)
{
    __shared__ SequenceInput input;
    const png_decode_item &item = load_shared(&items[blockIdx.y]);
    if (blockIdx.x >= item.stretch_count)
        return;
    png_segment &own = ITEM_AT(&item, png_segment, segments)[blockIdx.x];
    if (!own.start)
        return;
    const png_segment scanned =
        Scan{&items[blockIdx.y], item, input, own.start, 0, 0, 0}.scan_segment();
    if (threadIdx.x == 0)
        own = scanned;
}

/* A start is true if the stream's first segment leads to it. One thread follows that chain. */
__global__ void __launch_bounds__(THREADS) link_segments(png_decode_item *items)
{
    png_decode_item &item = items[blockIdx.y];
    if (threadIdx.x > 0)
        return;
    png_segment *const segments = ITEM_AT(&item, png_segment, segments);
    png_segment last = {};
    uint32_t size = 0;
    do {
        png_segment &next = segments[last.end / STRETCH_BITS];
        last = next;
        next.offset = size;
        size += last.size;
    } while (!last.fallback && !last.is_last && size <= item.storage.filtered_size);

    const bool is_exact = last.is_last && size == item.storage.filtered_size &&
                          DIV_UP(last.end, 8U) + 4 == item.stream_size;
    item.fallback = last.fallback ? last.fallback
                    : is_exact    ? 0
                                  : uint32_t(PNG_FALLBACK_STREAM_SIZE);
}

} // namespace

#endif
