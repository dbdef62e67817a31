/*
 * What the PNG decoder's kernels are told about one file, and what they keep in its work area.
 * decode.cu gives the method. In this folder, a block is deflate's, and CUDA's is called a thread
 * block. Positions in the zlib stream count bits.
 */
#ifndef PINPIX_BACKEND_CUDA_PNG_DECODE_ITEM_H
#define PINPIX_BACKEND_CUDA_PNG_DECODE_ITEM_H

#include "backend/cuda/kernels.h"

#ifdef __cplusplus
extern "C" {
#endif

#include "backend/cuda/srgb_tables.h"
#include "backend/cuda/work_area.h"
#include "codec/png/storage.h"

enum {
    PNG_DECODE_THREADS = 256,  /* in every thread block */
    PNG_STRETCH_SIZE = 4096,   /* bytes of the stream, in which at most one segment starts */
    PNG_STREAM_PADDING = 1024, /* zeros after the stream; more than the longest header */
    PNG_TILE_SIZE = 16384,     /* inflated bytes whose matches one thread block resolves */
    PNG_CELL_BYTES = 3,        /* that a thread unfilters in one step */
    PNG_STEP_GROUP = 4,        /* steps whose cells are loaded ahead */
    PNG_CODE_LENGTHS = 288 + 32,
};

/* Why the CPU must decode the file instead. */
enum png_fallback {
    PNG_FALLBACK_NONE,
    PNG_FALLBACK_BAD_FILTER,
    PNG_FALLBACK_CHECKSUM,
    PNG_FALLBACK_STREAM_SIZE, /* too much or too little comes out, or more follows the checksum */
    PNG_FALLBACK_BAD_CODE,    /* a header, a code or a distance that zlib would refuse */
    PNG_FALLBACK_BLOCK_COUNT, /* no room for another sequence */
    PNG_FALLBACK_SLOW_TO_SYNC,
};

/* The blocks from one that find_blocks has found, up to the next such. */
struct png_segment {
    uint32_t start; /* 0 if its stretch has none */
    uint32_t end;
    uint32_t size;     /* of its inflated bytes */
    uint32_t offset;   /* of those; PNG_FALSE_START unless the stream really leads to `start` */
    uint32_t is_last;  /* it ends with the final block */
    uint32_t fallback; /* why it could not be decoded, which matters only if its start is true */
};

#define PNG_FALSE_START UINT32_MAX

/* A part of one block, with all that a thread block needs to decode it in a single pass. */
struct png_sequence {
    uint32_t segment, offset; /* of its inflated bytes within the segment's */
    uint32_t start;
    uint32_t subsequence_bits; /* 0 in a stored block */
    uint32_t count;            /* of its subsequences, or of the stored bytes */
    uint8_t code_lengths[PNG_CODE_LENGTHS];
    struct {
        uint32_t skipped_bits : 6; /* before its first token */
        uint32_t offset : 26;      /* within the sequence's inflated bytes */
    } subsequences[PNG_DECODE_THREADS];
};

struct png_decode_item {
    const uint8_t *file; /* from the first IDAT chunk on; read in aligned 16 bytes */
    uint32_t file_size;  /* up to the last one's end */
    uint32_t chunk_count;
    const uint32_t *chunk_ends; /* where each chunk's body ends in the stream */

    struct png_storage storage;
    const struct png_colors *colors;
    const struct srgb_tables *srgb; /* NULL unless RGB is to be converted to sRGB */
    uint8_t *pixels;
    size_t pixel_pitch;

    uint8_t *work;
    size_t work_size;
    uint32_t stream_size, stretch_count, sequence_capacity;
    uint32_t tile_count, group_tiles;
    uint32_t cells_in_row, steps;
    uint32_t period; /* the steps from a row's start to that of its thread's next row */

    /* Offsets of the work area's parts. */
    size_t stream;    /* the chunks' bodies, joined */
    size_t segments;  /* one for each stretch */
    size_t sequences; /* in no order */
    size_t entries;   /* 16 bits for each inflated byte; see matches.cuh */
    size_t cells;     /* the same bytes again; see unfilter.cuh */

    /* Written by the kernels. They must start as 0. */
    uint32_t sequence_count, scan_cost;
    uint32_t adler_sums[2];
    uint32_t fallback;
};

/* launcher.h gives the contracts of these two, as `launch` and `load`. */
cudaError_t launch_png_decodes(const struct png_decode_item *host, struct png_decode_item *device,
                               unsigned count, const struct launch_context *context);
cudaError_t load_png_decode_kernels(void);

#ifdef __cplusplus
}
#endif

#endif
