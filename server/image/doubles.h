/* Floating-point arithmetic that gives the same bits on the CPU and on the GPU. */
#ifndef PINPIX_IMAGE_DOUBLES_H
#define PINPIX_IMAGE_DOUBLES_H

#include <math.h>

#include "image/pixel.h"

/* A product that is rounded before anything is added to it. nvcc would fuse the two. */
PIXEL_FN double rounded_product(double a, double b)
{
#ifdef __CUDA_ARCH__
    return __dmul_rn(a, b);
#else
    return a * b;
#endif
}

PIXEL_FN float rounded_float_product(float a, float b)
{
#ifdef __CUDA_ARCH__
    return __fmul_rn(a, b);
#else
    return a * b;
#endif
}

/* Clamps to plus or minus `limit`, so that the result converts to an integer. NaN gives -limit. */
PIXEL_FN double clamp_double(double value, double limit)
{
    return value > limit ? limit : value > -limit ? value : -limit;
}

#endif
