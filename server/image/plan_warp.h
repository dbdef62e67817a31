/* Plans the steps of kinds STEP_WARP and STEP_LENS. */
#ifndef PINPIX_IMAGE_PLAN_WARP_H
#define PINPIX_IMAGE_PLAN_WARP_H

#include "image/plan_types.h"

/*
 * Makes a step the warp of number `index`. Its channels, colours, source layout and target must be
 * set. Refuses a matrix that has no inverse.
 */
bool warp_init(struct step *step, const struct plan *plan, const struct source *source,
               unsigned index, struct error *err);

/* The same for the plan's lens, whose target has the upright source's size. Reserves its mesh. */
void lens_init(struct step *step, struct plan *plan, const struct source *source);

/* The geometry of a plan of warps: the size of a result, and to_source for the first. */
bool warp_geometry(struct geometry *geometry, const struct params *params, struct error *err);

#endif
