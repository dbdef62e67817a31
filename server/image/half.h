/* IEEE half precision, for the host and the kernels. */
#ifndef PINPIX_IMAGE_HALF_H
#define PINPIX_IMAGE_HALF_H

#include <string.h>

#include "image/pixel.h"

/* Rounds to nearest, and a tie to even. */
PIXEL_FN uint16_t half_from_float(float value)
{
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    const uint32_t sign = bits >> 16 & 0x8000;
    const int exponent = (int)(bits >> 23 & 255) - 127;
    if (exponent > 15 || exponent < -25)
        return (uint16_t)(sign | (exponent > 0 ? 0x7c00 : 0));

    /* The mantissa's leading bit adds 1 to the exponent, and so does any carry of the rounding. */
    const int stored = MAX(exponent, -14), dropped = 13 + stored - exponent;
    const uint32_t mantissa = (bits & 0x7fffff) | 0x800000;
    const uint32_t rounded =
        (mantissa + (1U << (dropped - 1)) - 1 + (mantissa >> dropped & 1)) >> dropped;
    return (uint16_t)(sign | (((uint32_t)(stored + 14) << 10) + rounded));
}

#endif
