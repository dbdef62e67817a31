/* Reading PNG with libpng, and quick/ where it can. struct codec gives the contracts. */
#ifndef PINPIX_CODEC_PNG_DECODE_H
#define PINPIX_CODEC_PNG_DECODE_H

#include "codec/codec.h"
#include "codec/png/storage.h"

bool png_probe(struct bytes file, struct source *source, struct error *err);
bool png_decode(struct decoding *decoding, struct error *err);

/* For a file that has passed png_probe(). It fails only if memory runs out. */
bool png_read_colors(struct bytes file, const struct decode *decode, struct png_colors *colors,
                     struct error *err);

#endif
