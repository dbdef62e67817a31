/* How a result's file is to be written. */
#ifndef PINPIX_IMAGE_ENCODE_OPTIONS_H
#define PINPIX_IMAGE_ENCODE_OPTIONS_H

#include "image/density.h"

/* A plan sets only the flags that its format has. */
struct encode_options {
    int quality;
    bool full_chroma;       /* 4:4:4, in JPEG or AVIF. YCbCr planes never get it: they are 4:2:0 */
    bool progressive;       /* JPEG */
    bool lossless;          /* WebP */
    struct density density; /* from density_after(); JPEG and PNG store it */
};

static inline bool encode_options_equal(struct encode_options a, struct encode_options b)
{
    return a.quality == b.quality && a.full_chroma == b.full_chroma &&
           a.progressive == b.progressive && a.lossless == b.lossless &&
           a.density.x == b.density.x && a.density.y == b.density.y &&
           a.density.unit == b.density.unit;
}

#endif
