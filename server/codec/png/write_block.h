/* Writes deflate blocks on the CPU, as method/codes.h plans them. */
#ifndef PINPIX_CODEC_PNG_WRITE_BLOCK_H
#define PINPIX_CODEC_PNG_WRITE_BLOCK_H

#include <stdbool.h>

#include "common/util.h"

struct unit_block {
    const uint16_t *units;
    size_t count;
    uint16_t *work; /* for `count` more */
    bool is_first, is_last;
    uint32_t adler; /* for the last block */
};

/* Writes the block's IDAT chunk, and returns its end. */
uint8_t *png_write_block(const struct unit_block *block, uint8_t *to);

#endif
