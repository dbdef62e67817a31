/* The second half of plan_make(). */
#ifndef PINPIX_IMAGE_PLAN_OPS_H
#define PINPIX_IMAGE_PLAN_OPS_H

#include "image/shortcut.h"

/* Adds the ops that lead from the plan's decode to its output, and sizes their memory. */
bool plan_add_ops(struct plan *plan, const struct source *source, const struct shortcuts *shortcuts,
                  uint64_t max_pixels, struct error *err);

#endif
