/* Runs a deep step of any kind. */
#ifndef PINPIX_BACKEND_CPU_DEEP_H
#define PINPIX_BACKEND_CPU_DEEP_H

#include "backend/cpu/rows.h"

size_t cpu_deep_scratch_size(const struct step *step);

void cpu_deep(const struct filters *filters, const struct step *step,
              const struct step_memory *memory);

#endif
