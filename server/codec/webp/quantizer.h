/* How coarsely a lossy WebP was quantized, which libwebp does not tell. */
#ifndef PINPIX_CODEC_WEBP_QUANTIZER_H
#define PINPIX_CODEC_WEBP_QUANTIZER_H

#include "common/util.h"

/*
 * The largest quantizer index in a VP8 key frame, from 0 for the finest to 127. `frame` is the body
 * of a VP8 chunk. A damaged one gives any number.
 */
int vp8_coarsest_quantizer(struct bytes frame);

#endif
