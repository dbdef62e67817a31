/*
 * A quicker way to read a PNG's pixel data than libpng's: libdeflate, and vector row filters.
 * libdeflate does not stream, so all the filtered rows lie in the work buffer at once.
 *
 * libpng still reads every chunk before the pixel data. This code never reports an error. It
 * returns false for whatever it does not take, and libpng then does the rest as well.
 */
#ifndef PINPIX_CODEC_PNG_QUICK_QUICK_H
#define PINPIX_CODEC_PNG_QUICK_QUICK_H

#include "codec/codec.h"
#include "codec/png/storage.h"

/* An upper estimate of what libdeflate allocates at a time, in any version. */
#define QUICK_DECODE_MEMORY (64 * KIB)

enum { ZLIB_HEADER_SIZE = 2, ZLIB_TRAILER_SIZE = 4 };

/* The size of the work buffer. 0 for a picture that is left to libpng. */
size_t png_quick_decode_work(struct bytes file, const struct source *source,
                             const struct decode *decode);

/* Fills the view. */
bool png_quick_decode(struct decoding *decoding, const struct png_colors *colors);

#endif
