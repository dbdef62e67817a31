#ifndef PINPIX_CODEC_PNG_QUICK_PAETH_H
#define PINPIX_CODEC_PNG_QUICK_PAETH_H

#include "codec/png/quick/vector.h"

/* png_paeth_of_bytes() in method/filters.h explains this. */
static inline vector paeth(vector left, vector above, vector corner)
{
    const vector to_low = vector_excess(corner, vector_min(left, above));
    const vector to_high = vector_excess(vector_max(left, above), corner);
    const vector high_wins = (vector)(vector_excess(to_low, vector_excess(to_high, to_low)) == 0);
    const vector low_wins = (vector)(vector_excess(to_high, vector_excess(to_low, to_high)) == 0);
    return corner + (to_high & high_wins) - (to_low & low_wins);
}

#endif
