/* Decodes a picture's tiles, on several threads if it may, and writes each to its place as 8-bit
 * pixels. */
#ifndef PINPIX_CODEC_HEIF_PAINT_H
#define PINPIX_CODEC_HEIF_PAINT_H

#include "codec/codec.h"
#include "codec/heif/picture.h"

/* An upper estimate of what paint_picture() allocates for each of its threads. */
size_t paint_memory(const struct picture *picture);

/* It looks at decoding->cancelled between tiles, as the decoders cannot be stopped within one. */
bool paint_picture(const struct picture *picture, struct decoding *decoding, struct error *err);

/* The levels from black to white, in samples of so many bits. */
struct levels coded_range(int bits, bool is_limited);

#endif
