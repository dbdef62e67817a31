/* What the encoder is given, and the sizes that follow from it. */
#ifndef PINPIX_CODEC_PNG_METHOD_PICTURE_H
#define PINPIX_CODEC_PNG_METHOD_PICTURE_H

#include "image/pixel_format.h"

enum {
    PNG_PIECE_BYTES = 8192, /* the filtered bytes are searched for matches in pieces of this size */
    PNG_BLOCK_UNITS = 16384, /* and then coded in blocks of this many units; see units.h */
    PNG_MARGIN = 64,         /* bytes that may be read before and after the filtered bytes */
};

struct png_picture {
    const uint8_t *pixels;
    size_t pitch;
    uint32_t row_bytes, height;
    uint32_t pixel_bytes; /* 1 to 4 */
    uint32_t swap;        /* 1 for 16-bit grey, whose byte x goes to x ^ 1 in the file; else 0 */
};

PIXEL_FN size_t png_filtered_size(const struct png_picture *picture)
{
    return (1 + (size_t)picture->row_bytes) * picture->height;
}

/*
 * The most bytes that the IDAT chunks and IEND can take. No block is larger than with deflate's
 * fixed codes, which have at most 9 bits for a byte.
 */
PIXEL_FN size_t png_max_compressed_size(const struct png_picture *picture)
{
    const size_t size = png_filtered_size(picture);
    return size + size / 8 + 32 * (size / PNG_BLOCK_UNITS + 2);
}

#endif
