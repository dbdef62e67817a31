/* What the PNG encoder's kernels are told about one picture. encode.cu lists them. */
#ifndef PINPIX_BACKEND_CUDA_PNG_ENCODE_ITEM_H
#define PINPIX_BACKEND_CUDA_PNG_ENCODE_ITEM_H

#include "backend/cuda/kernels.h"

#ifdef __cplusplus
extern "C" {
#endif

#include "backend/cuda/work_area.h"
#include "codec/png/method/picture.h"

/* Filtered bytes. The kernels count in 32 bits, and their work area is four times as large. */
#define PNG_MAX_GPU_ENCODE (128 * MIB)

struct png_encode_item {
    struct png_picture picture; /* its pixels are at the start of the work area */
    uint8_t *out;               /* with room for png_max_compressed_size() */
    uint8_t *work;
    size_t work_size;
    uint32_t piece_count, max_block_count;

    /* Offsets of the work area's parts. */
    size_t filtered;
    size_t units;       /* each piece has room for one unit for each byte */
    size_t unit_starts; /* how many units come before each piece, and then their total */
    size_t adler_sums;  /* of each piece */
    size_t blocks;      /* a struct png_block for each */
    size_t chunk_sizes; /* of each block */

    /* Written by the kernels. */
    uint32_t adler;
    uint32_t size; /* of what they wrote to `out` */
};

/* Sets all but the addresses. */
struct png_encode_item png_encode_item_make(const struct layout *layout);

/* launcher.h gives the contracts of these two, as `launch` and `load`. */
cudaError_t launch_png_encodes(const struct png_encode_item *host, struct png_encode_item *device,
                               unsigned count, const struct launch_context *context);
cudaError_t load_png_encode_kernels(void);

#ifdef __cplusplus
}
#endif

#endif
