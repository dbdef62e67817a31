/* Runs an op with cv::resize, so that antialias=false gives the pixels that models were fed. */
#ifndef PINPIX_BACKEND_CPU_VIA_OPENCV_H
#define PINPIX_BACKEND_CPU_VIA_OPENCV_H

#include "backend/cpu/rows.h"

bool via_opencv_takes(const struct op *op);
size_t via_opencv_scratch_size(const struct op *op);
bool via_opencv(const struct op *op, const struct operands *on, struct error *err);

#endif
