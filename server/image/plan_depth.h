/* Chooses whether a result keeps more than 8 bits of a grey source. */
#ifndef PINPIX_IMAGE_PLAN_DEPTH_H
#define PINPIX_IMAGE_PLAN_DEPTH_H

#include "image/plan_types.h"

/*
 * Sets the plan's `is_deep` and `levels`, and for a 16-bit PNG its `pixels`. Its pixels and its use
 * of a profile must have been chosen. Refuses dtype=u16 or bit_depth=16 that the source cannot
 * give.
 */
bool plan_choose_depth(struct plan *plan, const struct source *source, bool shows_alpha,
                       struct error *err);

#endif
