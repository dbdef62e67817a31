/* What a decoder's kernels need to convert a matrix profile's colours to sRGB. */
#ifndef PINPIX_BACKEND_CUDA_SRGB_TABLES_H
#define PINPIX_BACKEND_CUDA_SRGB_TABLES_H

#include "base/copy.h"
#include "image/srgb.h"

struct __attribute__((aligned(16))) srgb_tables {
    struct matrix_profile profile;
    struct srgb_curve curve;
};

static inline void srgb_tables_write(uint8_t *to, const struct matrix_profile *profile,
                                     const struct srgb_curve *curve)
{
    copy_for_device(to + offsetof(struct srgb_tables, profile), (const uint8_t *)profile,
                    sizeof *profile);
    copy_for_device(to + offsetof(struct srgb_tables, curve), curve->samples, sizeof *curve);
}

#endif
