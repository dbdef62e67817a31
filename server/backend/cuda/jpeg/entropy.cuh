/* The kernels that find the blocks in an unstuffed stream. huffman.h explains the method. */
#ifndef PINPIX_BACKEND_CUDA_JPEG_ENTROPY_CUH
#define PINPIX_BACKEND_CUDA_JPEG_ENTROPY_CUH

#include "backend/cuda/jpeg/flat.h"
#include "backend/cuda/jpeg/unstuff.cuh"

namespace
{

/*
 * How many subsequences a thread block may decode again before it gives up. A round counts as at
 * least a warp's worth. The bits of an exactly repeated texture may never synchronise; these
 * budgets limit its delay to its batch to a few milliseconds.
 */
constexpr int WITHIN_SEQUENCE_BUDGET = THREADS * WARP_SIZE;
constexpr int BETWEEN_SEQUENCES_BUDGET = 600 * WARP_SIZE;

constexpr int INPUT_WORDS = THREADS * SUBSEQUENCE_WORDS + READ_AHEAD_WORDS;

/* A thread block's copy, in shared memory, of the tables and of its part of the stream. */
struct SharedInput {
    alignas(16) code_tables codes;
    uint32_t words[INPUT_WORDS + INPUT_WORDS / SUBSEQUENCE_WORDS + 1];
};

__device__ __forceinline__ void copy_codes(code_tables &codes, const decode_item &item)
{
    block_copy<uint4>(&codes, &item.tables->codes,
                      offsetof(code_tables, entries) + item.entry_count * sizeof(uint16_t));
}

/* A barrier must follow. */
__device__ __forceinline__ bit_source copy_input(SharedInput &s, const decode_item &item,
                                                 uint32_t first_subsequence, uint32_t subsequences)
{
    const uint32_t first = first_subsequence * SUBSEQUENCE_WORDS;
    const uint4 *from = reinterpret_cast<const uint4 *>(ITEM_AT(&item, uint32_t, stream) + first);
    copy_codes(s.codes, item);
    for (uint32_t i = threadIdx.x; i < (subsequences * SUBSEQUENCE_WORDS + READ_AHEAD_WORDS) / 4;
         i += THREADS) {
        const uint4 four = from[i];
        uint32_t *to = &s.words[4 * i + 4 * i / SUBSEQUENCE_WORDS];
        to[0] = four.x;
        to[1] = four.y;
        to[2] = four.z;
        to[3] = four.w;
    }
    return {&item, &s.codes, s.words, first, true, s.codes.entries};
}

/* Only AC tables have skips. Those that DC tables would have are never read, and lie in `input`. */
struct SkippingInput {
    SharedInput input;
    uint16_t ac_skips[MAX_CODE_TABLES / 2 * SHORT_ENTRIES];
};

/* Returns a bit_source's `skips`. Making them here is quicker than having the host send them. */
__device__ __forceinline__ const uint16_t *make_skips(SkippingInput &s, const decode_item &item)
{
    const uint32_t first = (item.ac_tables & 15) * SHORT_ENTRIES;
    const uint32_t end = ((item.ac_tables >> 4 * (item.mcu_blocks - 1)) + 1) * SHORT_ENTRIES;
    for (uint32_t i = first + threadIdx.x; i < end; i += THREADS)
        s.ac_skips[i - first] =
            make_skip(&s.input.codes.entries[i - i % SHORT_ENTRIES], i % SHORT_ENTRIES);
    __syncthreads();
    return s.ac_skips - first;
}

__device__ __forceinline__ uint32_t subsequence_count(const decode_item &item)
{
    return DIV_UP(item.bits, uint32_t(SUBSEQUENCE_BITS));
}

/* A subsequence to decode again, because the one before it now ends in this state. */
struct Chain {
    uint32_t index, state;
};

/*
 * Each active thread starts a chain: it decodes one subsequence after another, each from the end
 * state of the last, until an end state does not change or it reaches subsequence `end`. Every
 * chain advances by one in each round, so no two are ever on the same subsequence. For that, a run
 * of flat subsequences within a sequence counts as one.
 *
 * After each round, the remaining chains are packed into the first threads. Otherwise one long
 * chain in each warp would keep all the warps busy.
 *
 * decode_again(chain) decodes a subsequence, moves the chain past it, and tells whether its end
 * state has changed. Returns what is left of the budget, or -1 if it ran out.
 */
template <typename DecodeAgain>
__device__ __forceinline__ int synchronise(uint32_t end, bool is_active, Chain chain, int budget,
                                           DecodeAgain decode_again)
{
    __shared__ Chain chains[THREADS];
    __shared__ uint32_t count;

    for (;;) {
        if (threadIdx.x == 0)
            count = 0;
        __syncthreads();
        if (is_active && chain.index < end)
            chains[atomicAdd(&count, 1U)] = chain;
        __syncthreads();
        const uint32_t active = count;
        is_active = threadIdx.x < active;
        if (is_active)
            chain = chains[threadIdx.x];
        __syncthreads();
        if (!active)
            return budget;
        if ((budget -= MAX(int(active), WARP_SIZE)) < 0)
            return -1;

        is_active = is_active && decode_again(chain);
    }
}

/* As scan_subsequence(), but a flat one takes only a look-up. */
__device__ __forceinline__ subsequence scan(const bit_source &r, uint32_t index, uint32_t state,
                                            bool is_flat, decode_mode mode)
{
    if (!is_flat)
        return scan_subsequence(&r, index, state, mode);
    const flat_phase *phase = find_phase(&r, index, state);
    return skip_flat(r.item, &phase);
}

/*
 * Moves a chain past one subsequence, or past a run of `flat_run` flat ones. It passes each result
 * to store(index, result), which returns the end state that it replaces. True if the last changed.
 */
template <typename Store>
__device__ __forceinline__ bool advance(const bit_source &r, Chain &chain, uint32_t flat_run,
                                        decode_mode mode, Store store)
{
    const uint32_t last = chain.index + MAX(flat_run, 1U) - 1;
    const flat_phase *phase = flat_run ? find_phase(&r, chain.index, chain.state) : nullptr;
    for (; chain.index < last; chain.index++)
        store(chain.index, skip_flat(r.item, &phase));

    const subsequence result =
        flat_run ? skip_flat(r.item, &phase) : scan_subsequence(&r, last, chain.state, mode);
    chain = {last + 1, result.end};
    return store(last, result) != result.end;
}

template <typename T>
__device__ __forceinline__ T exchange(T &place, T value)
{
    const T old = place;
    place = value;
    return old;
}

__device__ __forceinline__ Prefix<totals> prefix_totals(totals own)
{
    return block_scan(own, [](totals a, totals b) { return totals_append(a, b); });
}

/*
 * One thread block for each sequence. It also decodes the last subsequences of the previous
 * sequence, so that it has very likely synchronised by the time that its own begin.
 */
__global__ void __launch_bounds__(THREADS) sync_within_sequences(decode_item *items)
{
    __shared__ SkippingInput shared;
    __shared__ uint32_t ends[THREADS];
    __shared__ bool flat[THREADS];
    const decode_item &item = load_shared(&items[blockIdx.y]);
    const uint32_t own = blockIdx.x * SEQUENCE_LENGTH,
                   first = own - MIN(own, uint32_t(SEQUENCE_OVERLAP));
    const uint32_t end = MIN(own + SEQUENCE_LENGTH, subsequence_count(item)),
                   index = first + threadIdx.x;
    if (item.fallback || own >= end)
        return;

    bit_source r = copy_input(shared.input, item, first, end - first);
    __syncthreads();
    r.skips = make_skips(shared, item);
    const bool is_own = index >= own && index < end;
    const bool is_in_run = flat[threadIdx.x] = index > first && index < end && is_flat(&r, index);
    const uint32_t guess = index < end ? guess_state(&r, index) : 0;
    ends[threadIdx.x] = index < end ? scan(r, index, guess, is_in_run, FIND_END_STATE).end : 0;
    __syncthreads();

    const auto flat_run = [&](uint32_t from) {
        uint32_t to = from;
        while (to < end && flat[to - first])
            to++;
        return to - from;
    };
    const auto decode_again = [&](Chain &chain) {
        return advance(
            r, chain, flat_run(chain.index), FIND_END_STATE,
            [&](uint32_t i, subsequence result) { return exchange(ends[i - first], result.end); });
    };
    /* In a run, the guesses may each fit the bits and still not fit each other. */
    const Chain chain = {index, threadIdx.x ? ends[threadIdx.x - 1] : guess};
    const bool starts_run = is_in_run && !flat[threadIdx.x - 1];
    if (synchronise(end, is_in_run ? starts_run : chain.state != guess, chain,
                    WITHIN_SEQUENCE_BUDGET, decode_again) < 0) {
        set_fallback(&items[blockIdx.y], FALLBACK_SLOW_TO_SYNC);
        return;
    }

    const uint32_t start = threadIdx.x ? ends[threadIdx.x - 1] : 0;
    const subsequence result =
        is_own ? scan(r, index, start, is_in_run, FIND_TOTALS) : subsequence{};
    const totals total = prefix_totals(result.totals).total;
    if (is_own) {
        ITEM_AT(&item, subsequence, subsequences)[index] = result;
        ITEM_AT(&item, uint8_t, flat_runs)
        [index] = starts_run || index == own ? flat_run(index) : 0;
    }
    if (index == own)
        ITEM_AT(&item, sequence, sequences)[blockIdx.x] = {total, start};
}

/* The totals of this thread's subsequence in a sequence, or zeros if it has none. */
__device__ __forceinline__ totals own_totals(const decode_item &item, uint32_t sequence)
{
    const uint32_t index = sequence * SEQUENCE_LENGTH + threadIdx.x;
    return threadIdx.x < SEQUENCE_LENGTH && index < subsequence_count(item)
               ? ITEM_AT(&item, const subsequence, subsequences)[index].totals
               : totals{};
}

/*
 * One thread block for each item. It starts a chain at each sequence that was decoded from another
 * state than the previous sequence ends in. Thanks to SEQUENCE_OVERLAP, there is usually none.
 */
__global__ void __launch_bounds__(THREADS) sync_between_sequences(decode_item *items)
{
    alignas(16) __shared__ code_tables codes;
    __shared__ uint32_t first_changed, last_changed;
    const decode_item &item = load_shared(&items[blockIdx.y]);
    if (item.fallback)
        return;

    const uint32_t count = DIV_UP(subsequence_count(item), uint32_t(SEQUENCE_LENGTH));
    const bit_source r = {&item, &codes, ITEM_AT(&item, const uint32_t, stream),
                          0,     false,  codes.entries};
    subsequence *subsequences = ITEM_AT(&item, subsequence, subsequences);
    sequence *sequences = ITEM_AT(&item, sequence, sequences);
    copy_codes(codes, item);
    if (threadIdx.x == 0) {
        first_changed = UINT32_MAX;
        last_changed = 0;
    }

    const auto decode_again = [&](Chain &chain) {
        atomicMin(&first_changed, chain.index / SEQUENCE_LENGTH);
        atomicMax(&last_changed, chain.index / SEQUENCE_LENGTH);
        return advance(
            r, chain, ITEM_AT(&item, const uint8_t, flat_runs)[chain.index], FIND_TOTALS,
            [&](uint32_t i, subsequence result) { return exchange(subsequences[i], result).end; });
    };
    int budget = BETWEEN_SEQUENCES_BUDGET;
    for (uint32_t base = 1; base < count && budget >= 0; base += THREADS) {
        const uint32_t s = base + threadIdx.x;
        const uint32_t state = s < count ? subsequences[s * SEQUENCE_LENGTH - 1].end : 0;
        budget = synchronise(subsequence_count(item), s < count && state != sequences[s].start,
                             {s * SEQUENCE_LENGTH, state}, budget, decode_again);
    }
    if (budget < 0) {
        set_fallback(&items[blockIdx.y], FALLBACK_SLOW_TO_SYNC);
        return;
    }
    __syncthreads();

    /* Sum the changed sequences again. Then give each the totals of all sequences before it. */
    for (uint32_t s = first_changed; s <= last_changed; s++) {
        const totals total = prefix_totals(own_totals(item, s)).total;
        if (threadIdx.x == s % THREADS) /* the thread that reads it below */
            sequences[s].totals = total;
    }
    totals before = {};
    for (uint32_t s = threadIdx.x; s - threadIdx.x < count; s += THREADS) {
        const Prefix<totals> sums = prefix_totals(s < count ? sequences[s].totals : totals{});
        if (s < count)
            sequences[s].totals = totals_append(before, sums.before);
        before = totals_append(before, sums.total);
    }
}

__global__ void __launch_bounds__(THREADS) find_block_starts(decode_item *items)
{
    __shared__ SkippingInput shared;
    const decode_item &item = load_shared(&items[blockIdx.y]);
    const uint32_t first = blockIdx.x * SEQUENCE_LENGTH, index = first + threadIdx.x;
    const uint32_t end = MIN(first + SEQUENCE_LENGTH, subsequence_count(item));
    if (item.fallback || first >= end)
        return;

    bit_source r = copy_input(shared.input, item, first, end - first);
    const totals before =
        totals_append(ITEM_AT(&item, const sequence, sequences)[blockIdx.x].totals,
                      prefix_totals(own_totals(item, blockIdx.x)).before);
    r.skips = make_skips(shared, item);
    if (index < end) {
        const uint32_t state =
            index ? ITEM_AT(&item, const subsequence, subsequences)[index - 1].end : 0;
        /* Bits that only look like empty MCUs were skipped wrongly. No real picture has them. */
        const bool was_misread = ITEM_AT(&item, const uint8_t, flat_runs)[index] &&
                                 find_phase(&r, index, state)->state != state;
        set_fallback(&items[blockIdx.y], was_misread ? FALLBACK_SLOW_TO_SYNC
                                                     : find_blocks_in(&r, index, state, before));
    }
}

} // namespace

#endif
