/*
 * A quicker way through a PNG's pixel data than libpng's: libdeflate, and vector row filters.
 * libdeflate does not stream, so all the filtered rows lie in the work buffer at once.
 *
 * libpng still reads and writes every chunk before the pixel data. These functions never report an
 * error. They return false for whatever they do not take, and libpng then does the rest as well.
 */
#ifndef PINPIX_CODEC_PNG_QUICK_QUICK_H
#define PINPIX_CODEC_PNG_QUICK_QUICK_H

#include "codec/codec.h"
#include "codec/png/storage.h"

/* An upper estimate of what libdeflate allocates at a time, in any version. */
#define QUICK_DECODE_MEMORY (64 * KIB)
#define QUICK_ENCODE_MEMORY (1280 * KIB)

enum { ZLIB_HEADER_SIZE = 2, ZLIB_TRAILER_SIZE = 4 };

/* The sizes of the work buffers. 0 for a picture that is left to libpng. */
size_t png_quick_decode_work(struct bytes file, const struct source *source,
                             const struct decode *decode);
size_t png_quick_encode_work(const struct layout *layout);

/* Fills the view. */
bool png_quick_decode(struct decoding *decoding, const struct png_colors *colors);

/* Appends the pixel data and the last chunk to the encoding->size bytes that are written. */
bool png_quick_encode(struct encoding *encoding);

#endif
