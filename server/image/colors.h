/* The colour constants that a request's parameters select. */
#ifndef PINPIX_IMAGE_COLORS_H
#define PINPIX_IMAGE_COLORS_H

#include "common/params.h"
#include "image/to_yuv.h"

struct colors colors_make(const struct params *params);

/* From the pixels that steps make with those colours to an nv12 or i420 result. */
struct rgb_matrix colors_to_yuv(const struct params *params);

/* Whether pixel_read() gives the same with both. */
bool colors_equal(const struct colors *a, const struct colors *b);

/* The levels that src_window names, or all those of 16 bits. */
struct levels colors_window(const struct params *params);

#endif
