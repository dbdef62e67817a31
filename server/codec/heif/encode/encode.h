/*
 * Writes AVIF. planes.c makes Y, Cb, Cr and alpha planes, libaom.c has each image coded as AV1, and
 * file.c puts the boxes around them. libavif would do the same, but Debian's brings three more AV1
 * libraries, and its version 0.11 ends the process whenever an allocation fails.
 */
#ifndef PINPIX_CODEC_HEIF_ENCODE_ENCODE_H
#define PINPIX_CODEC_HEIF_ENCODE_ENCODE_H

#include "codec/codec.h"

/* False in a build without libaom. avif_encode() then fails, and says so. */
bool avif_can_encode(void);

struct encode_needs avif_encode_needs(const struct layout *layout, struct encode_options options,
                                      size_t profile_size);
bool avif_encode(struct encoding *encoding, struct error *err);

#endif
