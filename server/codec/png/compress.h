/* Writes a PNG's pixel data on the CPU, by the method in method/. */
#ifndef PINPIX_CODEC_PNG_COMPRESS_H
#define PINPIX_CODEC_PNG_COMPRESS_H

#include "base/cancel.h"
#include "codec/png/method/picture.h"

/* The same for any picture. */
size_t png_compress_work_size(void);

/*
 * Writes the IDAT chunks and IEND, and returns their size. `to` has room for
 * png_max_compressed_size(). The work area may be dirty.
 */
size_t png_compress(const struct png_picture *picture, void *work_area, uint8_t *to,
                    const atomic_bool *cancelled);

#endif
