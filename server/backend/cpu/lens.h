/* Runs a STEP_LENS. */
#ifndef PINPIX_BACKEND_CPU_LENS_H
#define PINPIX_BACKEND_CPU_LENS_H

#include "backend/cpu/rows.h"

size_t cpu_lens_scratch_size(const struct step *step);

void cpu_lens(const struct filters *filters, const struct step *step,
              const struct step_memory *memory);

#endif
