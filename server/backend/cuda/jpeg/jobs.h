/*
 * What the JPEG kernels are told about one image. A launch takes an array of jobs, one for each
 * request in its batch, and the kernels write their verdicts into them.
 *
 * This file and the other .h files here are plain C: tests run the same code on the host.
 */
#ifndef PINPIX_BACKEND_CUDA_JPEG_JOBS_H
#define PINPIX_BACKEND_CUDA_JPEG_JOBS_H

#include "image/jpeg_codes.h"
#include "image/view.h"

#ifdef __CUDA_ARCH__
#define UNROLL _Pragma("unroll")
#else
#define UNROLL
#endif

enum {
    JPEG_THREADS = 256,             /* in every block */
    JPEG_CHUNK = 16 * JPEG_THREADS, /* bytes that a block stuffs or unstuffs */
    MAX_MCU_BLOCKS = 6,

    /* One thread decodes a piece of the stream, and a block a group of them. */
    PIECE_WORDS = 16,
    PIECE_BITS = 32 * PIECE_WORDS,
    WARM_UP_PIECES = 32, /* before a group, so that its first piece very likely starts right */
    GROUP_PIECES = JPEG_THREADS - WARM_UP_PIECES,

    /* One thread encodes a block. A group also redoes the MCU before it, for its DC values. */
    GROUP_BLOCKS = JPEG_THREADS / MAX_MCU_BLOCKS * MAX_MCU_BLOCKS - MAX_MCU_BLOCKS,
    BLOCK_ROOM = 128, /* bytes of stream for each block; noise at quality 100 takes some 100 */
};

/* Why libjpeg-turbo must do the job instead. */
enum refusal {
    REFUSAL_NONE,
    REFUSAL_MARKER, /* restart markers missing, extra or out of order */
    REFUSAL_CODE,   /* a code that is not in its table, or a run past the block's end */
    REFUSAL_COUNT,  /* too few blocks, or the wrong number between restarts */
    REFUSAL_RANGE,  /* values so large that libjpeg's own C and SIMD code would differ */
    REFUSAL_SYNC,   /* the pieces were slow to fall into step */
    REFUSAL_ROOM,   /* the encoded stream outgrew its buffer */
};

/* The part of a job's work area at one of its offsets. */
#define JOB_AT(job, type, field) ((type *)((job)->work + (job)->field))

struct decode_tables {
    struct code_tables codes;
    uint8_t steps[3][64];
};

/* What a stretch of the stream adds up to. A restart within it makes its DC values absolute. */
struct tally {
    uint32_t blocks; /* finished; the top bit marks a restart */
    uint32_t dc[3];  /* unsigned, since sums of nonsense may wrap */
};

struct piece {
    struct tally tally;
    uint32_t end; /* the decoder's state on leaving it */
};

struct group {
    struct tally tally; /* its own, and then that of all before it */
    uint32_t start;     /* the state that its first piece was decoded from */
};

struct chunk {
    uint32_t kept, restarts, ends_scan;
};

struct decode_component {
    size_t coefficients; /* offset; MCU by MCU, each block in zigzag order */
    int kept;            /* coefficients a block: 64, 1 for the DC alone, or 0 */
    int side;            /* samples that a block's side becomes */
    int columns, blocks; /* that cover the plane */
    struct plane plane;  /* in the work area, padded to whole blocks */
};

struct decode_job {
    const uint8_t *upload; /* aligned to 16, if kernels must fetch `file` from it; else NULL */
    const struct decode_tables *tables;
    uint8_t *work;
    size_t work_size;

    uint32_t begin, end; /* the entropy-coded data in `file`; the scan may end sooner */
    uint32_t chunk_count, group_count;
    uint32_t mcu_columns, mcu_count, restart_interval, restart_count;
    uint32_t entry_count;
    uint32_t dc_tables, ac_tables; /* four bits for each block of an MCU */
    int luma_x, luma_y, mcu_blocks;
    struct decode_component component[3];

    /* Unless it is of planes, the last kernel makes this from the planes. */
    struct layout layout;
    int chroma_x, chroma_y; /* what remains to be upsampled */
    bool smooth;            /* by libjpeg's "fancy" filter, not by repeating */

    size_t file, stream, chunks, restarts, pieces, groups, coefficients, coefficient_size, pixels;

    /* The kernels' own, from 0. */
    uint32_t bits; /* in the unstuffed stream */
    uint32_t refusal;
};

struct encode_table {
    uint32_t dc[16], ac[256]; /* code << 5 | length */
    uint32_t reciprocals[64]; /* of 8 times each step, with 32 fraction bits */
    uint8_t steps[64];
};

struct encode_tables {
    struct encode_table of[2]; /* luma, chroma */
};

struct encode_job {
    const struct encode_tables *tables;
    uint8_t *work;
    size_t work_size;
    uint8_t *out;      /* any alignment */
    uint32_t capacity; /* of `out` */

    struct layout layout; /* grey, RGB or planes, from offset `pixels` */
    uint32_t mcu_columns, mcu_blocks, block_count, group_count;
    size_t pixels, coefficients, blocks, group_bits, stream, chunks;

    /* The kernels' own, from 0. */
    uint32_t bytes; /* before stuffing */
    uint32_t size;  /* written to `out` */
    uint32_t refusal;
};

struct coded_block {
    uint64_t nonzero; /* a bit for each AC coefficient */
    uint32_t offset;  /* of its first bit within its group's */
    uint32_t bits;
};

PIXEL_FN int lowest_bit(uint64_t value)
{
#ifdef __CUDA_ARCH__
    return __ffsll(value) - 1;
#else
    return __builtin_ctzll(value);
#endif
}

/* Streams are kept as 32-bit words whose top bit comes first. This is where a byte lies. */
PIXEL_FN size_t stream_byte(size_t index)
{
    return index ^ 3;
}

#endif
