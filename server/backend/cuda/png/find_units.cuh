/*
 * Turns one piece of the filtered bytes into units. Where the CPU goes from token to token, this
 * finds the best match at every position, and only then which of them begin tokens.
 */
#ifndef PINPIX_BACKEND_CUDA_PNG_FIND_UNITS_CUH
#define PINPIX_BACKEND_CUDA_PNG_FIND_UNITS_CUH

#include "backend/cuda/png/team.cuh"
#include "codec/png/method/survey.h"

namespace
{

/* Numbers the pixels that may be anchors, so that each thread can take one. */
struct Pixels {
    uint32_t first, column, width, step, end;

    __device__ __forceinline__ explicit Pixels(const png_piece &piece)
        : first(png_next_pixel(&piece, piece.first)),
          column(((piece.column + first) % piece.pitch - 1) / piece.pixel_bytes),
          width((piece.pitch - 1) / piece.pixel_bytes), step(piece.pixel_bytes),
          end(png_anchors_end(&piece))
    {
    }

    __device__ __forceinline__ uint32_t position(uint32_t number) const
    {
        return first + number * step + (column + number) / width;
    }
};

struct Hashing {
    png_hash_tables tables;
    uint32_t keys[THREADS], links[PNG_HASHES][THREADS];
};

/* An earlier piece only has to leave its last anchors in the tables, so order does not matter. */
__device__ __forceinline__ void hash_history(Hashing &h, const png_piece &piece)
{
    const Pixels pixels(piece);
    for (uint32_t n = threadIdx.x, at; (at = pixels.position(n)) < pixels.end; n += THREADS) {
        const uint64_t bytes = load_8_bytes(piece.bytes + at);
        if (!png_is_in_run(&piece, at))
            for (int hash = 0; hash < PNG_HASHES; hash++)
                atomicMax(png_slot(&h.tables, &piece, bytes, hash), png_key(&piece, at));
    }
}

/*
 * Hashes one pixel for each thread, with the same outcome as if they took turns, and returns this
 * one's distances. The threads that meet at a slot link themselves into a list, which ends in the
 * slot's old key. Each then looks in the list for the last thread before itself.
 */
__device__ __forceinline__ uint32_t hash_in_order(Hashing &h, const png_piece &piece, uint32_t at,
                                                  bool exists)
{
    constexpr uint32_t A_THREAD = 1U << 31; /* plus its number; no key is as large */
    const bool is_anchor = exists && !png_is_in_run(&piece, at);
    const uint64_t bytes = exists ? load_8_bytes(piece.bytes + at) : 0;
    const uint32_t self = A_THREAD + threadIdx.x, key = png_key(&piece, at);
    uint32_t *slots[PNG_HASHES], distances = 0;
    bool is_last[PNG_HASHES] = {};
    h.keys[threadIdx.x] = key;
#pragma unroll
    for (int hash = 0; hash < PNG_HASHES; hash++) {
        slots[hash] = png_slot(&h.tables, &piece, bytes, hash);
        if (is_anchor)
            h.links[hash][threadIdx.x] = atomicExch(slots[hash], self);
    }
    __syncthreads();

#pragma unroll
    for (int hash = 0; hash < PNG_HASHES && is_anchor; hash++) {
        uint32_t link = *slots[hash], before = 0, last = 0;
        for (; link >= A_THREAD; link = h.links[hash][link - A_THREAD]) {
            before = link < self ? MAX(before, link) : before;
            last = MAX(last, link);
        }
        is_last[hash] = last == self;
        distances |=
            png_hashed_distance(&piece, key, before ? h.keys[before - A_THREAD] : link, hash);
    }
    __syncthreads();

#pragma unroll
    for (int hash = 0; hash < PNG_HASHES; hash++)
        if (is_last[hash])
            *slots[hash] = key;
    __syncthreads();
    return is_anchor ? distances : png_nothing_hashed(&piece);
}

/* Each thread has a *strip* of the piece. Its odd size puts neighbouring threads in other banks. */
constexpr uint32_t STRIP = PNG_PIECE_BYTES / THREADS + 1;

struct Parsing {
    png_hashed hashed; /* a position's distances, and then its token */

    /*
     * First a bit for each candidate that has a long match. Then, if a token began here, where in
     * the strip the last token would begin.
     */
    union {
        uint8_t long_ones[PNG_PIECE_BYTES], last_tokens[PNG_PIECE_BYTES];
    };
    uint16_t first_tokens[THREADS]; /* where each strip's first token does begin, if any does */
};

union UnitsWork {
    png_survey survey;
    Hashing hashing;
    Parsing parsing;
};

/* Leaves each position's distances in work.parsing. */
__device__ __forceinline__ void hash_piece(UnitsWork &work, const png_picture &picture,
                                           const png_piece &piece)
{
    TEAM_FOR (i, 1U << PNG_HASH_BITS)
        for (auto &keys : work.hashing.tables.keys)
            keys[i] = 0;
    __syncthreads();
    for (uint32_t back = piece.history; back; back -= PNG_PIECE_BYTES)
        hash_history(work.hashing, png_piece_at(&picture, piece.start - back, piece.bytes - back));
    __syncthreads();

    const Pixels pixels(piece);
    uint32_t distances[PNG_PIECE_BYTES / THREADS], rounds = 0;
    for (; pixels.position(rounds * THREADS) < pixels.end; rounds++) {
        const uint32_t at = pixels.position(rounds * THREADS + threadIdx.x);
        distances[rounds] = hash_in_order(work.hashing, piece, at, at < pixels.end);
    }

    TEAM_FOR (at, piece.size)
        PNG_HASHED(&work.parsing.hashed)[at] = png_nothing_hashed(&piece);
    __syncthreads();
    for (uint32_t round = 0; round < rounds; round++) {
        const uint32_t at = pixels.position(round * THREADS + threadIdx.x);
        if (at < pixels.end)
            png_share_distances(&work.parsing.hashed, &piece, at, distances[round]);
    }
    __syncthreads();
}

/* As png_match_length(), with fewer loads. The 3 bytes before `here` must match too. */
__device__ __forceinline__ uint32_t long_match_length(const uint8_t *here, uint32_t distance,
                                                      uint32_t limit)
{
    constexpr uint32_t WORDS = 8;
    const uint32_t before = uintptr_t(here) % 4;
    const uint8_t *there = here - before - distance;
    const uint32_t *own = reinterpret_cast<const uint32_t *>(here - before);
    const uint32_t *other = reinterpret_cast<const uint32_t *>(there - uintptr_t(there) % 4);
    for (uint32_t done = 0; done < before + limit;
         done += 4 * WORDS, own += WORDS, other += WORDS) {
        uint32_t first_differences = 0, place = 0;
#pragma unroll
        for (int i = WORDS - 1; i >= 0; i--) {
            const uint32_t differences =
                __ldg(own + i) ^ __funnelshift_r(__ldg(other + i), __ldg(other + i + 1),
                                                 8 * uint32_t(uintptr_t(there)));
            first_differences = differences ? differences : first_differences;
            place = differences ? done + 4 * i : place;
        }
        if (first_differences)
            return MIN(place + lowest_set_bit(first_differences) / 8 - before, limit);
    }
    return limit;
}

/* Settles the tokens that have no long match. Neighbouring threads read neighbouring bytes. */
__device__ __forceinline__ void match_short(Parsing &p, const png_piece &piece)
{
    TEAM_FOR (at, piece.size) {
        const uint32_t hashed = PNG_HASHED(&p.hashed)[at];
        uint32_t best = 0, long_ones = 0;
#pragma unroll
        for (int i = 0; i < PNG_CANDIDATES; i++) {
            const uint32_t distance = png_candidate(&piece, at, hashed, i);
            const uint32_t limit = at < piece.first ? 0 : piece.size - at;
            const uint32_t length = png_short_match_length(piece.bytes + at, distance, limit);
            best = MAX(best, png_match(length, distance));
            long_ones |= uint32_t(length == PNG_SHORT_MATCH) << i;
        }
        p.long_ones[at] = uint8_t(long_ones);
        PNG_HASHED(&p.hashed)[at] = long_ones ? hashed : png_token(&piece, at, best);
    }
    __syncthreads();
}

/* The long matches at a position, or 0 for the other candidates. */
struct LongMatches {
    uint32_t of[PNG_CANDIDATES];

    /* 0 unless one of them has this distance. */
    __device__ __forceinline__ uint32_t length_at(uint32_t distance) const
    {
        uint32_t length = 0;
        for (const uint32_t match : of)
            length = png_distance_of(match) == distance ? png_length_of(match) : length;
        return length;
    }
};

/* A match is measured only if neither this position nor the next has one at the same distance. */
__device__ __forceinline__ LongMatches match_long(const Parsing &p, const png_piece &piece,
                                                  uint32_t at, const LongMatches &next)
{
    const uint32_t limit = MIN(piece.size - at, uint32_t(PNG_MAX_MATCH));
    const uint32_t hashed = PNG_HASHED(&p.hashed)[at], long_ones = p.long_ones[at];
    LongMatches own = {};
#pragma unroll
    for (int i = 0; i < PNG_CANDIDATES; i++) {
        if (!(long_ones >> i & 1))
            continue;
        const uint32_t distance = png_candidate(&piece, at, hashed, i);
        const uint32_t after = next.length_at(distance);
        uint32_t length = after ? MIN(after + 1, limit) : own.length_at(distance);
        if (!length)
            length = 4 + long_match_length(piece.bytes + at + 4, distance, limit - 4);
        own.of[i] = png_match(length, distance);
    }
    return own;
}

/* Settles the other tokens. It goes backwards, so that a match can grow a byte at a time. */
__device__ __forceinline__ void match_strip(Parsing &p, const png_piece &piece, uint32_t begin,
                                            uint32_t end)
{
    uint32_t *tokens = PNG_HASHED(&p.hashed);
    LongMatches matches = {};
    for (uint32_t at = end; at-- > begin;) {
        matches = match_long(p, piece, at, matches);
        uint32_t best = 0;
        for (const uint32_t match : matches.of)
            best = MAX(best, match);
        if (best)
            tokens[at] = png_token(&piece, at, best);

        const uint32_t next = at + png_length_of(tokens[at]);
        p.last_tokens[at] = next < end ? p.last_tokens[next] : uint8_t(at - begin);
    }
}

/* Returns the number of units. */
__device__ __forceinline__ uint32_t write_tokens(Parsing &p, const png_piece &piece,
                                                 uint16_t *units)
{
    const uint32_t *tokens = PNG_HASHED(&p.hashed);
    const uint32_t begin = threadIdx.x * STRIP, end = MIN(begin + STRIP, piece.size);
    match_short(p, piece);
    match_strip(p, piece, begin, end);
    p.first_tokens[threadIdx.x] = PNG_PIECE_BYTES;
    __syncthreads();

    for (uint32_t at = 0; team_leads() && at < piece.size;) {
        p.first_tokens[at / STRIP] = uint16_t(at);
        at = at / STRIP * STRIP + p.last_tokens[at];
        at += png_length_of(tokens[at]);
    }
    __syncthreads();

    uint32_t count = 0;
    for (uint32_t at = p.first_tokens[threadIdx.x], length; at < end; at += length) {
        length = png_length_of(tokens[at]);
        count += length == 1 ? 1 : 2;
    }
    const Prefix<uint32_t> counts = prefix_sum(count);
    units += counts.before;
    for (uint32_t at = p.first_tokens[threadIdx.x]; at < end; at += png_length_of(tokens[at]))
        units = png_write_token(&piece, at, tokens[at], units);
    return counts.total;
}

/* Returns their number. */
__device__ __forceinline__ uint32_t write_units(const png_picture &picture, png_piece piece,
                                                uint16_t *units)
{
    __shared__ UnitsWork work;
    if (png_matches_pay(&picture, &piece, &work.survey)) {
        hash_piece(work, picture, piece);
        return write_tokens(work.parsing, piece, units);
    }
#pragma unroll 8
    TEAM_FOR (at, piece.size)
        units[at] = __ldg(piece.bytes + at);
    return piece.size;
}

} // namespace

#endif
