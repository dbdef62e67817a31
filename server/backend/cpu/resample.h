/* Runs an op with our own filters, a strip of rows at a time, so that its work stays in cache. */
#ifndef PINPIX_BACKEND_CPU_RESAMPLE_H
#define PINPIX_BACKEND_CPU_RESAMPLE_H

#include "backend/cpu/filters.h"
#include "backend/cpu/rows.h"

size_t resample_scratch_size(const struct op *op);
void resample(const struct filters *filters, const struct op *op, const struct operands *on);

#endif
