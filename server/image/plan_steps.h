/* The second half of plan_make(): the steps that lead from a plan's decode to its output. */
#ifndef PINPIX_IMAGE_PLAN_STEPS_H
#define PINPIX_IMAGE_PLAN_STEPS_H

#include "image/shortcut.h"

/* Sets the members of struct plan from `previous` on. */
bool plan_add_steps(struct plan *plan, const struct source *source,
                    const struct shortcuts *shortcuts, uint64_t max_pixels, struct error *err);

#endif
