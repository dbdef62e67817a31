/* ICC colour profiles, through lcms2. A profile that is broken counts as absent, as in browsers. */
#ifndef PINPIX_CODEC_PROFILE_H
#define PINPIX_CODEC_PROFILE_H

#include "image/source.h"

/* Gives the source a copy of the profile, if it is one for pixels stored in `space`. */
void profile_attach(struct source *source, struct bytes profile, enum profile_space space);

/* Converts decoded grey or RGB pixels to sRGB in place. Alpha stays. */
void profile_apply(const struct source *source, const struct view *view);

/* Turns rows of CMYK into RGB: by the source's profile if asked and possible, else as Pillow. */
struct ink_converter {
    void *transform;
    bool inverted; /* 255 is no ink, as in JPEG */
};

struct ink_converter ink_converter_open(const struct source *source, bool to_srgb, bool inverted);
void ink_convert(const struct ink_converter *converter, const uint8_t *cmyk, uint8_t *rgb,
                 size_t count);
void ink_converter_close(struct ink_converter *converter);

#endif
