/* Runs a STEP_TO_YUV. */
#ifndef PINPIX_BACKEND_CPU_TO_YUV_H
#define PINPIX_BACKEND_CPU_TO_YUV_H

#include "backend/cpu/rows.h"

void cpu_to_yuv(const struct filters *filters, const struct step *step,
                const struct step_memory *memory);

#endif
