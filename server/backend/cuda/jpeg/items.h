/*
 * What the JPEG kernels are told about one image. A launch takes an array of these items, one for
 * each image in its batch, and the kernels write their outcome back into them.
 *
 * In this folder, a block is JPEG's 8x8 samples, and CUDA's is called a thread block. The .h files
 * are plain C, so that tests can run the same code on the host.
 */
#ifndef PINPIX_BACKEND_CUDA_JPEG_ITEMS_H
#define PINPIX_BACKEND_CUDA_JPEG_ITEMS_H

#include "backend/cuda/srgb_tables.h"
#include "backend/cuda/work_area.h"
#include "image/jpeg_codes.h"
#include "image/view.h"

enum {
    JPEG_THREADS = 256,             /* in every thread block */
    JPEG_CHUNK = 16 * JPEG_THREADS, /* bytes that a thread block stuffs or unstuffs */
    MAX_MCU_BLOCKS = 6,
    RUN_PIXELS = 16, /* that a thread turns into RGB */

    /* A thread decodes one subsequence, and a thread block one sequence; see huffman.h. */
    SUBSEQUENCE_WORDS = 16,
    SUBSEQUENCE_BITS = 32 * SUBSEQUENCE_WORDS,
    SEQUENCE_OVERLAP = 32, /* subsequences before its sequence that a thread block also decodes */
    SEQUENCE_LENGTH = JPEG_THREADS - SEQUENCE_OVERLAP,
    MAX_FLAT_PERIOD = 64,

    /*
     * A thread encodes one block, and a thread block a group of them. It also transforms the MCU
     * before its group, whose DC values it needs as predictors.
     */
    GROUP_BLOCKS = JPEG_THREADS / MAX_MCU_BLOCKS * MAX_MCU_BLOCKS - MAX_MCU_BLOCKS,
    STREAM_BYTES_PER_BLOCK = 128, /* noise at quality 100 takes about 100 */
};

/* Why libjpeg-turbo must do the item instead. The stats report it as `fallback`. */
enum fallback {
    FALLBACK_NONE,
    FALLBACK_RESTART_MARKERS, /* restart markers missing, extra or out of order */
    FALLBACK_BAD_CODE,        /* a code that is not in its table, or a run past the block's end */
    FALLBACK_BLOCK_COUNT,     /* too few blocks, or the wrong number between restarts */
    FALLBACK_OUT_OF_RANGE,    /* values so large that libjpeg's own C and SIMD code would differ */
    FALLBACK_SLOW_TO_SYNC,    /* synchronising the subsequences took too long */
    FALLBACK_OUTPUT_SIZE,     /* the encoded stream outgrew its buffer */
};

/* A subsequence of empty MCUs that begins at one bit of such an MCU; see flat.h. */
struct flat_phase {
    uint64_t bits;   /* its first 64 */
    uint32_t state;  /* of a decoder at its start */
    uint16_t blocks; /* that end in it */
    uint16_t next;   /* the phase of the subsequence after it */
};

struct flat_table {
    uint32_t period; /* the bits in an empty MCU; 0 if the tables allow none that is short enough */
    struct flat_phase phases[MAX_FLAT_PERIOD];
};

struct __attribute__((aligned(16))) decode_tables {
    struct code_tables codes;
    int steps[3][64]; /* aligned to 16 */
    struct flat_table flat;
};

/*
 * What a part of the stream adds up to: its blocks, and each component's DC differences. A restart
 * marker resets the DC values, so after one they are absolute, and earlier parts do not add to
 * them.
 */
struct totals {
    uint32_t blocks; /* that end in it; the top bit is set if it holds a restart */
    uint32_t dc[3];  /* unsigned, because a wrong guess may overflow them */
};

struct subsequence {
    struct totals totals;
    uint32_t end; /* the decoder's state at its end */
};

struct sequence {
    struct totals totals; /* its own at first; later those of all sequences before it */
    uint32_t start;       /* the state that its first subsequence was decoded from */
};

/* What a chunk of the file holds. */
struct chunk {
    uint32_t data_bytes, restarts, ends_scan;
};

struct decode_component {
    size_t coefficients; /* offset in `unpacked`; MCU by MCU, in zigzag order */
    int side;            /* of a decoded block: 8, or less when shrinking */
    int columns, blocks; /* that cover the plane */
    struct plane plane;  /* in the work area, padded to whole blocks */
};

/* All that it takes to decode one block of the stream without the others. */
struct __attribute__((aligned(8))) block_start {
    uint32_t position; /* of its first AC code, in bits */
    int32_t dc;
};

/* In a launch's array, the items with a scan to decode come before the unpacked ones. */
struct decode_item {
    const uint8_t *host_file; /* aligned to 16, if kernels must fetch `file` from it; else NULL */
    const uint8_t *unpacked;  /* the coefficients, aligned to 16, if the CPU made them; else NULL */
    const struct decode_tables *tables;
    const struct srgb_tables *srgb; /* NULL unless RGB is to be converted to sRGB */
    uint8_t *work;
    size_t work_size, unpacked_size;

    uint32_t begin, end; /* the entropy-coded data in `file`; the scan may end sooner */
    uint32_t chunk_count, sequence_count;
    uint32_t mcu_columns, mcu_count, restart_interval, restart_count;
    uint32_t entry_count;
    uint32_t dc_tables, ac_tables; /* four bits for each block of an MCU */
    int luma_x, luma_y, mcu_blocks;
    struct decode_component component[3];

    /* The result, in rows of whole runs. Unless it is RGB, the components' planes lie in it. */
    struct layout layout;
    int chroma_x, chroma_y; /* what remains to be upsampled */
    bool smooth;            /* upsample with libjpeg's "fancy" filter, not by repeating */

    /* Offsets of the work area's parts. */
    size_t file;         /* a copy of the scan, as it is in the file */
    size_t stream;       /* the same without stuffed bytes and markers; see stream_byte() */
    size_t chunks;       /* a struct chunk for each JPEG_CHUNK bytes of `file` */
    size_t restarts;     /* for each restart marker, its position in `stream`, in bits */
    size_t subsequences; /* a struct subsequence for each */
    size_t flat_runs;    /* a byte for each: if a run of flat ones starts there, its length */
    size_t sequences;    /* a struct sequence for each */
    size_t block_starts; /* a struct block_start for each block, in the stream's order */
    size_t pixels;       /* the result */

    /* Written by the kernels. They must start as 0. */
    uint32_t bits;     /* in the unstuffed stream */
    uint32_t fallback; /* an enum fallback */
};

struct encode_table {
    uint32_t dc[16], ac[256]; /* code << 5 | length */
    uint32_t reciprocals[64]; /* of 8 times each step, with 32 fraction bits */
    uint8_t steps[64];
};

struct encode_tables {
    struct encode_table of[2]; /* luma, chroma */
};

struct encode_item {
    const struct encode_tables *tables;
    uint8_t *work;
    size_t work_size;
    uint8_t *out;      /* any alignment */
    uint32_t capacity; /* of `out` */

    struct layout layout;             /* grey, RGB or planes, from offset `pixels` */
    uint32_t mcu_blocks, luma_blocks; /* 1 and 1 for grey, 3 and 1 for 4:4:4, 6 and 4 for 4:2:0 */
    uint32_t mcu_columns, block_count, group_count;

    /* Offsets of the work area's parts. */
    size_t pixels;       /* the input */
    size_t coefficients; /* quantised, group by group */
    size_t blocks;       /* a struct coded_block for each thread */
    size_t group_bits;   /* the bits that each group takes */
    size_t stream;       /* the codes, before stuffing; see stream_byte() */
    size_t chunks;       /* the number of 0xff bytes in each JPEG_CHUNK of `stream` */

    /* Written by the kernels. They must start as 0. */
    uint32_t bytes;    /* before stuffing */
    uint32_t size;     /* written to `out` */
    uint32_t fallback; /* an enum fallback */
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

/*
 * A stream is stored as little-endian 32-bit words, with its earliest bit at the top of each. This
 * gives the offset at which its byte number `index` is stored.
 */
PIXEL_FN size_t stream_byte(size_t index)
{
    return index ^ 3;
}

#endif
