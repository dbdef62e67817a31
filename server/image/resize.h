/*
 * The parameters of a STEP_RESIZE. It filters in two passes, as Pillow does. The first filters the
 * region's rows along x, which gives the intermediate: an image as wide as the result and as tall
 * as the source. The second filters that along y.
 */
#ifndef PINPIX_IMAGE_RESIZE_H
#define PINPIX_IMAGE_RESIZE_H

#include "image/taps.h"

struct resize {
    struct axis x, y;
    bool wide; /* the filters work on 16-bit samples, not on bytes; see WIDE_ONE */

    /*
     * The GPU stores the whole intermediate, at this offset in a buffer that the plan's steps
     * share. The CPU keeps only a few rows at a time, and needs neither this nor the sizes below.
     */
    size_t intermediate;
};

/* The row of the turned region at which the intermediate starts; aligned, for 16-byte loads. */
PIXEL_FN int resize_first_row(const struct resize *resize)
{
    return resize->y.first & ~15;
}

/* The intermediate's height. */
PIXEL_FN int resize_rows(const struct resize *resize)
{
    return resize->y.end - resize_first_row(resize);
}

/* The intermediate has a plane for each channel, column by column. This is a column's samples. */
PIXEL_FN size_t resize_intermediate_pitch(const struct resize *resize)
{
    return ((size_t)resize_rows(resize) + 31) & ~(size_t)31;
}

/* In bytes. */
PIXEL_FN size_t resize_intermediate_size(const struct resize *resize, int channels)
{
    return resize_intermediate_pitch(resize) * resize->x.sampling.outputs * channels *
           (resize->x.sampling.is_deep ? 4
            : resize->wide             ? 2
                                       : 1);
}

/* Whether the first pass ends with pixel_clip(). */
PIXEL_FN bool resize_clips(const struct resize *resize, int channels)
{
    return resize->wide && channels == 4 && resize->x.sampling.antialias;
}

#endif
