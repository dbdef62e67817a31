/*
 * Huffman decoding that can start anywhere (Weißenberger and Schmidt, arXiv 2111.09219).
 *
 * The stream is cut into pieces of equal length, and each is decoded from a guessed state. A wrong
 * decoder soon falls into step with the true one, so a piece's end state is often right although
 * its start was not. Each piece is then decoded again from the end state of the one before, for as
 * long as that changes anything. Prefix sums of the tallies give every piece its first block and
 * DC values, and a last decode writes the coefficients.
 */
#ifndef PINPIX_BACKEND_CUDA_JPEG_HUFFMAN_H
#define PINPIX_BACKEND_CUDA_JPEG_HUFFMAN_H

#include "backend/cuda/jpeg/jobs.h"

enum byte_role { BYTE_DATA, BYTE_DROPPED, BYTE_RESTART, BYTE_END };

/* For the file's last byte, `next` must be 0xff. */
PIXEL_FN enum byte_role byte_role(int previous, int byte, int next)
{
    if (byte != 0xff)
        return previous == 0xff ? BYTE_DROPPED : BYTE_DATA;
    return next == 0 ? BYTE_DATA : (next & 0xf8) == 0xd0 ? BYTE_RESTART : BYTE_END;
}

/* Notes restart marker number `index`, at `at` in the file, with `offset` bytes of stream before.
 */
PIXEL_FN enum refusal note_restart(const struct decode_job *job, uint32_t index, uint32_t at,
                                   uint32_t offset)
{
    const uint8_t *marker = JOB_AT(job, const uint8_t, file) + at;
    const bool follows_another =
        index && at >= job->begin + 2 && byte_role(0, marker[-2], marker[-1]) == BYTE_RESTART;
    if (index >= job->restart_count || marker[1] % 8 != index % 8 || !offset || follows_another)
        return REFUSAL_MARKER;
    JOB_AT(job, uint32_t, restarts)[index] = offset * 8;
    return REFUSAL_NONE;
}

PIXEL_FN enum refusal check_scan(const struct decode_job *job, uint32_t bytes, uint32_t restarts)
{
    return !bytes ? REFUSAL_COUNT : restarts != job->restart_count ? REFUSAL_MARKER : REFUSAL_NONE;
}

#define TALLY_RESTART 0x80000000U

PIXEL_FN struct tally tally_then(struct tally a, struct tally b)
{
    for (int c = 0; c < 3; c++)
        b.dc[c] += b.blocks & TALLY_RESTART ? 0 : a.dc[c];
    b.blocks = (b.blocks + (a.blocks & ~TALLY_RESTART)) | (a.blocks & TALLY_RESTART);
    return b;
}

/* What a thread decodes from. In shared memory, a spare word after each piece parts the banks. */
struct reading {
    const struct decode_job *job;
    const struct decode_tables *tables;
    const uint32_t *words;
    uint32_t first_word;
    bool spaced;
};

/* A piece's last code may overhang it, and the decoder looks two words ahead. */
enum { READ_AHEAD_WORDS = 4 };

PIXEL_FN uint32_t word_at(const struct reading *r, uint32_t index)
{
    index -= r->first_word;
    return r->words[r->spaced ? index + index / PIECE_WORDS : index];
}

PIXEL_FN uint32_t next_32_bits(uint32_t high, uint32_t low, uint32_t position)
{
#ifdef __CUDA_ARCH__
    return __funnelshift_l(low, high, position);
#else
    return (uint32_t)(((uint64_t)high << 32 | low) << position % 32 >> 32);
#endif
}

/* Restarts cut the stream into intervals. This is the one that holds `position`. */
PIXEL_FN uint32_t interval_at(const struct decode_job *job, uint32_t position)
{
    uint32_t low = 0;
    for (uint32_t high = job->restart_count; low < high;) {
        const uint32_t middle = (low + high) / 2;
        if (JOB_AT(job, const uint32_t, restarts)[middle] <= position)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

PIXEL_FN uint32_t interval_end(const struct decode_job *job, uint32_t interval)
{
    return interval < job->restart_count ? JOB_AT(job, const uint32_t, restarts)[interval]
                                         : job->bits;
}

/*
 * Each kind of walk does what the one before does, and more. A chain of pieces is walked by one
 * thread, instruction after instruction, so the first must do as little as it can.
 */
enum walk { WALK_STATE, WALK_TALLY, WALK_WRITE };

struct cursor {
    uint32_t position;
    int block4, k; /* four times the block within the MCU, and the place within the block */
    struct tally tally;

    /* While writing. */
    uint32_t mcu;
    enum refusal refusal;
};

/* What the inner loop needs of the job, in registers. */
struct shape {
    uint32_t dc_tables, ac_tables, mcu_count;
    int luma4, mcu4; /* four times the luma blocks, and all the blocks, of an MCU */
};

PIXEL_FN void take_value(struct cursor *c, const struct decode_job *job, struct shape shape,
                         uint32_t entry, uint32_t bits, enum walk walk)
{
    const int size = entry >> 5 & 15, next = c->k + (int)(entry >> 9);
    const bool is[3] = {c->block4<shape.luma4, c->block4 == shape.luma4, c->block4> shape.luma4};
    int value = signed_value(bits << ((entry & 31) - size), size);

    for (int i = 0; i < 3; i++) /* not indexed, so that the sums stay in registers */
        c->tally.dc[i] += c->k == 0 && is[i] ? (uint32_t)value : 0;
    if (walk != WALK_WRITE)
        return;

    const uint32_t dc = is[0] ? c->tally.dc[0] : is[1] ? c->tally.dc[1] : c->tally.dc[2];
    const struct decode_component *component = &job->component[is[1] + 2 * is[2]];
    const uint32_t block = is[0] ? (c->mcu * shape.luma4 + c->block4) / 4 : c->mcu;
    const int kept = component->kept;
    value = c->k ? value : (int)dc;

    c->refusal = size == BAD_SIZE || (size && next > 64) ? REFUSAL_CODE
                 : value != (int16_t)value               ? REFUSAL_RANGE
                                                         : c->refusal;
    if (value && next <= kept)
        ((int16_t *)(job->work + component->coefficients))[(size_t)block * kept + next - 1] =
            (int16_t)value;
}

/* Takes the codes that begin before `stop`. False if the last of them would run past `limit`. */
PIXEL_FN bool walk_codes(struct cursor *c, const struct reading *r, struct shape shape,
                         uint32_t stop, uint32_t limit, enum walk walk)
{
    uint32_t word = c->position / 32;
    uint32_t high = word_at(r, word), low = word_at(r, word + 1);
    uint32_t table = (c->k ? shape.ac_tables : shape.dc_tables) >> c->block4 & 15;

    while (c->position < stop && (walk != WALK_WRITE || c->mcu < shape.mcu_count)) {
        /* All that can be is worked out while the entry is on its way. */
        const uint32_t bits = next_32_bits(high, low, c->position), ahead = word_at(r, word + 2);
        const int next_block4 = c->block4 + 4 < shape.mcu4 ? c->block4 + 4 : 0;
        const uint32_t ac = shape.ac_tables >> c->block4 & 15,
                       dc = shape.dc_tables >> next_block4 & 15;
        const uint32_t entry = find_entry(&r->tables->codes, table, bits),
                       after = c->position + (entry & 31);
        if (after > limit)
            return false;
        if (walk != WALK_STATE)
            take_value(c, r->job, shape, entry, bits, walk);

        const int next = c->k + (int)(entry >> 9);
        const bool ends_block = next >= 64, ends_word = after / 32 != word;
        table = ends_block ? dc : ac;
        c->k = ends_block ? 0 : next;
        c->block4 = ends_block ? next_block4 : c->block4;
        c->tally.blocks += ends_block;
        c->mcu += ends_block && !next_block4;
        c->position = after;
        high = ends_word ? low : high;
        low = ends_word ? ahead : low;
        word = after / 32;
    }
    return true;
}

/* An interval ends with up to 7 one-bits, which no code consists of, so they show as an overrun. */
PIXEL_FN void leave_interval(struct cursor *c, const struct decode_job *job, uint32_t interval,
                             uint32_t limit)
{
    if (c->mcu < job->mcu_count && (c->block4 || c->k || limit - c->position >= 8 ||
                                    interval_end(job, interval + 1) <= limit ||
                                    c->mcu != (interval + 1) * job->restart_interval))
        c->refusal = REFUSAL_COUNT;

    c->position = limit;
    c->block4 = c->k = 0;
    c->tally.blocks |= TALLY_RESTART;
    c->tally.dc[0] = c->tally.dc[1] = c->tally.dc[2] = 0;
}

/*
 * Decodes the codes that begin in piece `index`. A state is the bits that overhang from the piece
 * before, the block and k; 0 is the stream's start, and as good a guess as any.
 *
 * Whatever the bits and the state, each step moves on, and nothing is written outside the job's
 * coefficients.
 */
PIXEL_FN struct cursor walk_piece(const struct reading *r, uint32_t index, uint32_t state,
                                  struct tally tally, enum walk walk)
{
    const struct decode_job *job = r->job;
    const struct shape shape = {job->dc_tables, job->ac_tables, job->mcu_count,
                                4 * job->luma_x * job->luma_y, 4 * job->mcu_blocks};
    const uint32_t stop = MIN((index + 1) * PIECE_BITS, job->bits);
    struct cursor c = {index * PIECE_BITS + (state >> 11),
                       (int)(state >> 6 & 31),
                       (int)(state & 63),
                       tally,
                       (tally.blocks & ~TALLY_RESTART) / job->mcu_blocks,
                       REFUSAL_NONE};

    for (uint32_t interval = interval_at(job, c.position); c.position < stop; interval++) {
        const uint32_t limit = interval_end(job, interval);
        const bool within = walk_codes(&c, r, shape, MIN(stop, limit), limit, walk);
        /* Bits after the last block do no harm, unless a whole interval is among them. */
        if (c.mcu >= shape.mcu_count && interval < job->restart_count)
            c.refusal = REFUSAL_COUNT;
        if (within && c.position < limit)
            break;
        leave_interval(&c, job, interval, limit);
    }
    return c;
}

/* Without WALK_TALLY, only the end state means anything. */
PIXEL_FN struct piece scan_piece(const struct reading *r, uint32_t index, uint32_t state,
                                 enum walk walk)
{
    const struct tally none = {0, {0, 0, 0}};
    const struct cursor c = walk_piece(r, index, state, none, walk);
    const uint32_t next = (index + 1) * PIECE_BITS;
    const struct piece piece = {
        c.tally, c.position < next ? 0 : (c.position - next) << 11 | c.block4 << 6 | c.k};
    return piece;
}

/* `before` is the tally of all earlier pieces. */
PIXEL_FN enum refusal write_piece(const struct reading *r, uint32_t index, uint32_t state,
                                  struct tally before)
{
    return walk_piece(r, index, state, before, WALK_WRITE).refusal;
}

#endif
