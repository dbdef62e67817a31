/* Plans the step of kind STEP_DEMOSAIC. */
#ifndef PINPIX_IMAGE_PLAN_DEMOSAIC_H
#define PINPIX_IMAGE_PLAN_DEMOSAIC_H

#include "image/plan_types.h"

/* Makes a step demosaic its source, whose layout must be set. Reserves any table in the plan. */
void demosaic_init(struct step *step, struct plan *plan);

void demosaic_write_tables(const struct demosaic *demosaic, uint8_t *tables);

#endif
