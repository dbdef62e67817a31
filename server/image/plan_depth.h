/* Chooses whether a result keeps a source's own numbers, or more than 8 bits of its grey. */
#ifndef PINPIX_IMAGE_PLAN_DEPTH_H
#define PINPIX_IMAGE_PLAN_DEPTH_H

#include "image/plan_types.h"

/*
 * palette=index and dtype=u16 ask for the stored numbers, to which neither alpha nor a profile
 * applies. Tells the plan's decode so, and returns the source as it then seems.
 */
struct source plan_choose_numbers(struct plan *plan, struct source source);

/* Whether it is a 16-bit PNG, unless a profile is applied. Its pixels must have been chosen. */
bool plan_wants_deep_png(const struct plan *plan, const struct source *source);

/*
 * Sets the plan's `is_deep` and `levels`, and for a 16-bit PNG its `pixels`. Its pixels and its use
 * of a profile must have been chosen. Refuses dtype=u16 or bit_depth=16 that the source cannot
 * give.
 */
bool plan_choose_depth(struct plan *plan, const struct source *source, bool has_clear_padding,
                       struct error *err);

#endif
