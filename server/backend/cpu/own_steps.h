/* Runs a step with our own loops, and without OpenCV. It takes a STEP_WARP only if deep. */
#ifndef PINPIX_BACKEND_CPU_OWN_STEPS_H
#define PINPIX_BACKEND_CPU_OWN_STEPS_H

#include "backend/cpu/rows.h"

size_t own_step_scratch_size(const struct step *step);

void own_step_run(const struct filters *filters, const struct step *step,
                  const struct step_memory *memory);

#endif
