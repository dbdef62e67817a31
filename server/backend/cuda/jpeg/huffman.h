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

PIXEL_FN uint32_t entry_index(struct lookup t, uint32_t code)
{
    const int spare = 16 - SHORT_CODE_BITS;
    const uint32_t index =
        t.first +
        (code < t.long_codes ? code >> spare : (t.long_codes >> spare) + code - t.long_codes);
    return MIN(index, t.last);
}

/* The top `size` bits as JPEG means them: those that begin with 0 are negative. */
PIXEL_FN int signed_value(uint32_t bits, int size)
{
    const int value = (int)(bits >> 1 >> (31 - size));
    return bits >> 31 ? value : value + 1 - (1 << size);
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

struct cursor {
    uint32_t position;
    int block, k; /* within the MCU, and within the block */
    uint32_t interval, limit;
    struct tally tally;

    /* While writing. */
    uint32_t mcu;
    int16_t *coefficients;
    int kept;
    enum refusal refusal;
};

PIXEL_FN int component_of(const struct decode_job *job, int block)
{
    return MAX(block + 1 - job->luma_x * job->luma_y, 0);
}

PIXEL_FN void aim_at_block(struct cursor *c, const struct decode_job *job)
{
    const int index = component_of(job, c->block);
    const struct decode_component *component = &job->component[index];
    const uint32_t block = index ? c->mcu : c->mcu * job->luma_x * job->luma_y + c->block;
    c->kept = component->kept;
    c->coefficients = (int16_t *)(job->work + component->coefficients) + (size_t)block * c->kept;
}

PIXEL_FN void take_symbol(struct cursor *c, const struct decode_job *job, uint32_t entry,
                          uint32_t bits, bool write)
{
    const int size = entry >> 5 & 15, next = c->k + (int)(entry >> 9);
    int value = signed_value(bits << (entry & 31), size);

    if (c->k == 0) {
        const int component = component_of(job, c->block);
        for (int i = 0; i < 3; i++) /* not indexed, so that the sums stay in registers */
            c->tally.dc[i] += i == component ? (uint32_t)value : 0;
        value = (int)(component == 0   ? c->tally.dc[0]
                      : component == 1 ? c->tally.dc[1]
                                       : c->tally.dc[2]);
    }
    if (write && (size || c->k == 0)) {
        if (size == BAD_SIZE || next > 64)
            c->refusal = REFUSAL_CODE;
        else if (value != (int16_t)value)
            c->refusal = REFUSAL_RANGE;
        else if (next <= c->kept)
            c->coefficients[next - 1] = (int16_t)value;
    }

    c->k = next < 64 ? next : 0;
    if (next >= 64) {
        c->tally.blocks++;
        c->block = c->block + 1 < job->mcu_blocks ? c->block + 1 : 0;
        if (write) {
            c->mcu += c->block == 0;
            aim_at_block(c, job);
        }
    }
}

/* An interval ends with up to 7 one-bits, which no code consists of, so they show as an overrun. */
PIXEL_FN void leave_interval(struct cursor *c, const struct decode_job *job, bool write)
{
    const uint32_t next_limit = interval_end(job, ++c->interval);
    if (write && c->mcu < job->mcu_count &&
        (c->block || c->k || c->limit - c->position >= 8 || next_limit <= c->limit ||
         c->mcu != c->interval * job->restart_interval))
        c->refusal = REFUSAL_COUNT;

    c->position = c->limit;
    c->limit = next_limit;
    c->block = c->k = 0;
    c->tally.blocks |= TALLY_RESTART;
    c->tally.dc[0] = c->tally.dc[1] = c->tally.dc[2] = 0;
    if (write)
        aim_at_block(c, job);
}

/*
 * Decodes the codes that begin in piece `index`. A state is the bits that overhang from the piece
 * before, the block and k; 0 is the stream's start, and as good a guess as any.
 *
 * Whatever the bits and the state, each step moves on by 1 to 31 bits, and
 * nothing is written outside the job's coefficients.
 */
PIXEL_FN struct cursor walk_piece(const struct reading *r, uint32_t index, uint32_t state,
                                  struct tally tally, bool write)
{
    const struct decode_job *job = r->job;
    const uint32_t stop = MIN((index + 1) * PIECE_BITS, job->bits);
    struct cursor c = {index * PIECE_BITS + (state >> 9),
                       (int)(state >> 6 & 7),
                       (int)(state & 63),
                       0,
                       0,
                       tally,
                       0,
                       NULL,
                       0,
                       REFUSAL_NONE};
    if (c.position >= stop)
        return c;
    c.interval = interval_at(job, c.position);
    c.limit = interval_end(job, c.interval);
    if (write) {
        c.mcu = (tally.blocks & ~TALLY_RESTART) / job->mcu_blocks;
        aim_at_block(&c, job);
    }

    uint32_t word = c.position / 32;
    uint32_t high = word_at(r, word), low = word_at(r, word + 1), ahead = word_at(r, word + 2);
    while (c.position < stop && !(write && c.mcu >= job->mcu_count)) {
        const uint32_t bits = next_32_bits(high, low, c.position);
        const struct lookup lookup = r->tables->lookups[c.block][c.k > 0];
        const uint32_t entry = r->tables->entries[entry_index(lookup, bits >> 16)];
        const uint32_t after = c.position + (entry & 31) + (entry >> 5 & 15);

        if (after <= c.limit) {
            take_symbol(&c, job, entry, bits, write);
            c.position = after;
        }
        if (after >= c.limit)
            leave_interval(&c, job, write);
        if (c.position / 32 != word) {
            high = low;
            low = ahead;
            ahead = word_at(r, ++word + 2);
        }
    }
    return c;
}

PIXEL_FN struct piece scan_piece(const struct reading *r, uint32_t index, uint32_t state)
{
    const struct tally none = {0, {0, 0, 0}};
    const struct cursor c = walk_piece(r, index, state, none, false);
    const uint32_t next = (index + 1) * PIECE_BITS;
    const struct piece piece = {
        c.tally, c.position < next ? 0 : (c.position - next) << 9 | c.block << 6 | c.k};
    return piece;
}

/* `before` is the tally of all earlier pieces. */
PIXEL_FN enum refusal write_piece(const struct reading *r, uint32_t index, uint32_t state,
                                  struct tally before)
{
    return walk_piece(r, index, state, before, true).refusal;
}

#endif
