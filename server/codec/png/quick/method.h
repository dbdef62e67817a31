/* Chooses the quickest way to compress a picture that keeps it about as small as zlib would. */
#ifndef PINPIX_CODEC_PNG_QUICK_METHOD_H
#define PINPIX_CODEC_PNG_QUICK_METHOD_H

#include "base/bytes.h"
#include "codec/png/quick/filters.h"

enum png_method {
    METHOD_HUFFMAN, /* row filters, and Huffman codes with no matches */
    METHOD_LEVEL_1, /* row filters, and libdeflate at that level */
    METHOD_LEVEL_2,
    METHOD_DRAWING, /* see drawing.h */
};

/* Overwrites `work`, which must have room for all the filtered rows. */
enum png_method png_choose_method(const struct png_rows *rows, uint8_t *work);

/* Writes a raw deflate stream of filtered rows, `pitch` bytes apart. Returns its size, or 0. */
size_t png_deflate(enum png_method method, struct bytes in, size_t pitch, uint8_t *to,
                   size_t capacity);

#endif
