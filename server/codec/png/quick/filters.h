/* Undoes PNG's row filters on whole rows, with vectors. */
#ifndef PINPIX_CODEC_PNG_QUICK_FILTERS_H
#define PINPIX_CODEC_PNG_QUICK_FILTERS_H

#include "codec/png/predict.h"

/* Rows that are not filtered. */
struct png_rows {
    uint8_t *data;
    size_t pitch, row_bytes;
    int height;
    int pixel_bytes; /* 1 to 8. A pixel of under 8 bits counts as 1 */
};

/* Fills all the rows. Returns false if a filter is unknown. */
bool png_unfilter(const struct png_rows *rows, const uint8_t *filtered);

#endif
