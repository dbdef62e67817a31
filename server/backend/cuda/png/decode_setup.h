/* The host's preparation of a PNG for the decoder's kernels. It makes no CUDA calls. */
#ifndef PINPIX_BACKEND_CUDA_PNG_DECODE_SETUP_H
#define PINPIX_BACKEND_CUDA_PNG_DECODE_SETUP_H

#include "backend/cuda/png/decode_item.h"

struct png_header {
    struct png_storage storage;
    struct png_stream stream;
};

/* False if the kernels do not take this file. */
bool png_read_gpu_header(struct bytes file, const struct source *source, struct png_header *header);

/* Sets all of the item but its addresses. */
struct png_decode_item png_decode_item_make(const struct png_header *header,
                                            const struct decode *decode);

/* Writes what the item's `chunk_ends` must point to. */
void png_write_chunk_ends(const struct png_stream *stream, uint32_t *ends);

#endif
