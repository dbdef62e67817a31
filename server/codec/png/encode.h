/* Writing PNG: libpng writes the chunks before the pixel data. struct codec gives the contracts. */
#ifndef PINPIX_CODEC_PNG_ENCODE_H
#define PINPIX_CODEC_PNG_ENCODE_H

#include "codec/codec.h"
#include "codec/png/method/picture.h"

struct encode_needs png_encode_needs(const struct layout *layout, struct encode_options options,
                                     size_t profile_size);
bool png_encode(struct encoding *encoding, struct error *err);

/* Writes only the chunks before the pixel data, for which the view needs no `data`. */
bool png_encode_header(struct encoding *encoding, struct error *err);

/* `data` is a view's, or NULL if only the sizes matter. */
struct png_picture png_picture_of(const struct layout *layout, const uint8_t *data);

#endif
