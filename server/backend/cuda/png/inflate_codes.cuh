/* Deflate's Huffman codes (RFC 1951): a block's header, the tables made from it, and tokens. */
#ifndef PINPIX_BACKEND_CUDA_PNG_INFLATE_CODES_CUH
#define PINPIX_BACKEND_CUDA_PNG_INFLATE_CODES_CUH

#include "backend/cuda/block.cuh"
#include "backend/cuda/png/decode_item.h"

namespace
{

static_assert(THREADS == PNG_DECODE_THREADS, "the host sizes the work by this");

enum BlockType { STORED, FIXED_CODES, DYNAMIC_CODES };

constexpr int BLOCK_TYPE_BITS = 3; /* with the flag of the final block */
constexpr int LENGTH_SYMBOLS = 288, DISTANCE_SYMBOLS = 32, END_OF_BLOCK = 256;
constexpr int LONGEST_CODE = 15;

/* The stream, or a copy of it from word number `first` on. */
struct Bits {
    const uint32_t *words;
    uint32_t first;

    /* The next 32 bits, with the earliest at the bottom. */
    __device__ __forceinline__ uint32_t at(uint32_t position) const
    {
        const uint32_t *word = words + (position / 32 - first);
        return __funnelshift_r(word[0], word[1], position);
    }
};

__device__ __forceinline__ Bits stream_of(const png_decode_item &item)
{
    return {ITEM_AT(&item, const uint32_t, stream), 0};
}

/* The small code in which a header gives its code lengths. One thread reads it. */
struct Precode {
    static constexpr int SYMBOLS = 19, LONGEST = 7;
    static constexpr uint64_t EACH_BYTE = 0x0101010101010101;

    /*
     * These have a byte for each length. One counts the values of LONGEST bits that begin with a
     * code of up to that length. The other is the place in `sorted` of its first code.
     */
    uint64_t ends, places;
    uint8_t sorted[SYMBOLS];

    /* Reads `count` lengths of 3 bits. False unless they make a complete code. */
    __device__ __forceinline__ bool read(Bits bits, uint32_t position, int count)
    {
        uint64_t lengths = 0; /* 3 bits for each symbol */
        int used = 0;
        ends = places = 0;
        for (int i = 0; i < count; i++) {
            const int symbol = i < 3 ? 16 + i : i == 3 ? 0 : i % 2 ? 9 - i / 2 : 6 + i / 2;
            const uint64_t length = bits.at(position + 3 * i) & 7;
            const int share = length ? 1 << LONGEST >> length : 0;
            lengths |= length << 3 * symbol;
            places += uint64_t(share != 0) << 8 * length;
            ends += uint64_t(share) << 8 * length;
            used += share;
        }
        ends *= EACH_BYTE; /* which adds each byte to all those above it */
        places *= EACH_BYTE << 8;

        uint64_t next = places;
        for (int symbol = 0; symbol < SYMBOLS; symbol++) {
            const int length = int(lengths >> 3 * symbol & 7);
            if (length)
                sorted[next >> 8 * length & 255] = uint8_t(symbol);
            next += uint64_t(1) << 8 * length;
        }
        return used == 1 << LONGEST;
    }

    /* Takes a code off the bottom of `next`, and adds its length to `position`. */
    __device__ __forceinline__ int decode(uint32_t &next, uint32_t &position) const
    {
        const uint32_t value = __brev(next) >> (32 - LONGEST);
        const uint64_t is_past = ((value | 0x80) * EACH_BYTE - ends) & 0x80 * EACH_BYTE;
        const int length = __popc(uint32_t(is_past)) + __popc(uint32_t(is_past >> 32));
        const uint32_t rank = (value - (ends >> 8 * (length - 1) & 255)) >> (LONGEST - length);
        next >>= length;
        position += length;
        return sorted[(places >> 8 * length & 255) + rank];
    }
};

/* Tells whether code lengths fill the space of codes exactly, as Kraft's sum does. */
struct CodeSpace {
    static constexpr uint32_t FULL = 1 << LONGEST_CODE;
    uint32_t used, codes;

    __device__ __forceinline__ void add(uint32_t length)
    {
        used += length ? FULL >> length : 0;
        codes += length != 0;
    }

    /* zlib also allows no code at all, and a single one of one bit. */
    __device__ __forceinline__ bool is_valid() const
    {
        return used == FULL || !codes || (codes == 1 && used == FULL / 2);
    }
};

/*
 * Reads the header of a block with dynamic codes, from just after its type. Returns where its
 * tokens begin, or 0 if it is invalid. Each length goes to store(index, length), where the distance
 * symbols count from LENGTH_SYMBOLS.
 */
template <typename Store>
__device__ __forceinline__ uint32_t read_header(Bits bits, uint32_t position, Store store)
{
    const uint32_t head = bits.at(position);
    const int lengths = 257 + (head & 31), distances = 1 + (head >> 5 & 31);
    const int precode_lengths = 4 + (head >> 10 & 15);
    Precode precode;
    if (lengths > 286 || distances > 30 || !precode.read(bits, position + 14, precode_lengths))
        return 0;
    position += 14 + 3 * precode_lengths;

    CodeSpace of_lengths = {}, of_distances = {};
    for (int i = 0, length = 0; i < lengths + distances;) {
        uint32_t next = bits.at(position);
        const int symbol = precode.decode(next, position);
        /* 16 repeats the last length. 17 and 18 are short and long runs of zeros. */
        const int extra_bits = symbol < 16 ? 0 : symbol < 18 ? symbol - 14 : 7;
        const int run = (symbol < 16 ? 1 : symbol < 18 ? 3 : 11) + (next & ((1 << extra_bits) - 1));
        position += extra_bits;
        length = symbol < 16 ? symbol : symbol == 16 ? length : 0;
        if ((symbol == 16 && i == 0) || i + run > lengths + distances)
            return 0;

        for (int k = i; length && k < i + run; k++) {
            k < lengths ? of_lengths.add(length) : of_distances.add(length);
            store(k < lengths ? k : k - lengths + LENGTH_SYMBOLS, length);
        }
        i += run;
        if (of_lengths.used > CodeSpace::FULL) /* most false starts end here, and soon */
            return 0;
    }
    return of_lengths.codes && of_lengths.is_valid() && of_distances.is_valid() ? position : 0;
}

__device__ __forceinline__ int fixed_code_length(int index)
{
    return index < 144 ? 8 : index < 256 ? 9 : index < 280 ? 7 : index < LENGTH_SYMBOLS ? 8 : 5;
}

/* What a code stands for. All zeros stands for a code that is too long for the look-up table. */
struct Meaning {
    enum Kind { NUMBER, LITERAL, END, INVALID };
    uint32_t packed;

    __device__ __forceinline__ static Meaning of(Kind kind, int code_bits, int base = 0,
                                                 int extra_bits = 0)
    {
        return {uint32_t(base) << 16 | kind << 12 | code_bits << 8 | (code_bits + extra_bits)};
    }

    /* A length or a distance: each doubling of it has 2^precision symbols. */
    __device__ __forceinline__ static Meaning number(int code_bits, int symbol, int precision,
                                                     int least)
    {
        const int extra_bits = MAX((symbol >> precision) - 1, 0);
        return of(NUMBER, code_bits, least + ((symbol - (extra_bits << precision)) << extra_bits),
                  extra_bits);
    }

    /* The distance symbols count from LENGTH_SYMBOLS. */
    __device__ __forceinline__ static Meaning of_symbol(int index, int code_bits)
    {
        if (index <= END_OF_BLOCK)
            return of(index < END_OF_BLOCK ? LITERAL : END, code_bits, index);
        if (index < 285)
            return number(code_bits, index - 257, 2, 3);
        if (index == 285)
            return of(NUMBER, code_bits, 258);
        if (index >= LENGTH_SYMBOLS && index < LENGTH_SYMBOLS + 30)
            return number(code_bits, index - LENGTH_SYMBOLS, 1, 1);
        return of(INVALID, code_bits);
    }

    __device__ __forceinline__ Kind kind() const { return Kind(packed >> 12 & 3); }

    /* Those of the code and its extra bits together. */
    __device__ __forceinline__ uint32_t bits() const { return packed & 31; }

    /* `next` has the code at its bottom. */
    __device__ __forceinline__ uint32_t value(uint32_t next) const
    {
        return (packed >> 16) + ((next & ((1U << bits()) - 1)) >> (packed >> 8 & 15));
    }
};

/* The canonical code for the symbols from index FIRST on. It lies in shared memory. */
template <int FIRST, int SYMBOLS, int TABLE_BITS>
struct Code {
    Meaning table[1 << TABLE_BITS];
    Meaning sorted[SYMBOLS]; /* in the order of their codes */

    /* For each length: its codes, the first one's place in `sorted`, and that code itself. */
    uint32_t counts[LONGEST_CODE + 1], places[LONGEST_CODE + 1], firsts[LONGEST_CODE + 1];

    /* Tries the lengths in turn. */
    __device__ __forceinline__ Meaning search(uint32_t next, int shortest, int longest,
                                              Meaning otherwise) const
    {
        for (int length = shortest; length <= longest; length++) {
            const uint32_t rank = (__brev(next) >> (32 - length)) - firsts[length];
            if (rank < counts[length])
                return sorted[places[length] + rank];
        }
        return otherwise;
    }

    __device__ __forceinline__ Meaning look_up(uint32_t next) const
    {
        const Meaning found = table[next % (1 << TABLE_BITS)];
        return found.packed
                   ? found
                   : search(next, TABLE_BITS + 1, LONGEST_CODE, Meaning::of(Meaning::INVALID, 1));
    }

    /* All threads call it. A barrier must come before, and follow. */
    __device__ __forceinline__ void build(const uint8_t *all_lengths)
    {
        const uint8_t *lengths = all_lengths + FIRST;
        if (threadIdx.x <= LONGEST_CODE)
            counts[threadIdx.x] = 0;
        __syncthreads();
        for (int s = threadIdx.x; s < SYMBOLS; s += THREADS)
            if (lengths[s])
                atomicAdd(&counts[lengths[s]], 1U);
        __syncthreads();
        for (uint32_t length = 1, place = 0, code = 0; !threadIdx.x && length <= LONGEST_CODE;
             length++) {
            places[length] = place;
            firsts[length] = code;
            place += counts[length];
            code = 2 * (code + counts[length]);
        }
        __syncthreads();
        for (int s = threadIdx.x; s < SYMBOLS; s += THREADS) {
            const int length = lengths[s];
            if (!length)
                continue;
            uint32_t place = places[length];
            for (int earlier = 0; earlier < s; earlier++)
                place += lengths[earlier] == length;
            sorted[place] = Meaning::of_symbol(FIRST + s, length);
        }
        __syncthreads();
        for (uint32_t next = threadIdx.x; next < 1 << TABLE_BITS; next += THREADS)
            table[next] = search(next, 1, TABLE_BITS, Meaning{0});
    }
};

/* Flags of a position, which say why decoding has stopped there. */
constexpr uint32_t BLOCK_ENDED = 1U << 30, CODE_IS_BAD = 1U << 31;
constexpr uint32_t STOPPED = BLOCK_ENDED | CODE_IS_BAD;

struct BlockCodes {
    alignas(4) uint8_t code_lengths[PNG_CODE_LENGTHS];
    Code<0, LENGTH_SYMBOLS, 11> lengths; /* and literals */
    Code<LENGTH_SYMBOLS, DISTANCE_SYMBOLS, 8> distances;

    /* All threads call it, when they have written `code_lengths`. A barrier must follow. */
    __device__ __forceinline__ void build()
    {
        __syncthreads();
        lengths.build(code_lengths);
        distances.build(code_lengths);
    }

    /*
     * Decodes the tokens that begin before `limit`, and returns the position after them. Each goes
     * to literal(byte) or to match(length, distance).
     */
    template <typename Literal, typename Match>
    __device__ __forceinline__ uint32_t decode(Bits bits, uint32_t position, uint32_t limit,
                                               Literal literal, Match match) const
    {
        while (position < limit) {
            const uint32_t next = bits.at(position);
            const Meaning first = lengths.look_up(next);
            position += first.bits();
            if (first.kind() == Meaning::LITERAL) {
                literal(first.packed >> 16);
                continue;
            }
            if (first.kind() != Meaning::NUMBER)
                return position | (first.kind() == Meaning::END ? BLOCK_ENDED : CODE_IS_BAD);

            const uint32_t after = bits.at(position);
            const Meaning distance = distances.look_up(after);
            position += distance.bits();
            if (distance.kind() != Meaning::NUMBER)
                return position | CODE_IS_BAD;
            match(first.value(next), distance.value(after));
        }
        return position;
    }
};

} // namespace

#endif
