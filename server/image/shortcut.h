/*
 * The shortcuts that exact=false allows. Each skips work, and changes the result a little:
 *
 *   shrink   The JPEG decoder reduces by 2, 4 or 8, by dropping high frequencies. The filter
 *            does the rest.
 *   luma     A grey result is made from the source's luma, without any chroma.
 *   planes   The Y, Cb and Cr planes of a JPEG or a lossy WebP are resized straight into those of
 *            a JPEG result, with no upsampling and no conversion to RGB and back.
 *   blocks   The WebP decoder skips its deblocking filter, which smooths the edges of blocks.
 *
 * The error of each is hidden when the filter then averages several pixels, so most need a large
 * enough reduction. They are part of the plan, so every back end takes the same ones.
 */
#ifndef PINPIX_IMAGE_SHORTCUT_H
#define PINPIX_IMAGE_SHORTCUT_H

#include "image/plan_types.h"

struct shortcuts {
    int shrink; /* 1, 2, 4 or 8 */
    bool luma;
    bool planes;
    bool blocks;
    int chroma_x, chroma_y; /* decoded luma samples for each decoded chroma sample */
};

/* Needs the plan's output format, pixels, geometry, encode and decode.to_srgb. */
struct shortcuts shortcuts_choose(const struct plan *plan, const struct source *source);

#endif
