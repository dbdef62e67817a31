/* Runs a STEP_DEMOSAIC. */
#ifndef PINPIX_BACKEND_CPU_DEMOSAIC_H
#define PINPIX_BACKEND_CPU_DEMOSAIC_H

#include "backend/cpu/rows.h"

size_t cpu_demosaic_scratch_size(const struct step *step);

void cpu_demosaic(const struct filters *filters, const struct step *step,
                  const struct step_memory *memory);

#endif
