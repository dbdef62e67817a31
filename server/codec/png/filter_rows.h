/* Filters a picture's rows on the CPU, some bytes at a time, as method/filters.h chooses. */
#ifndef PINPIX_CODEC_PNG_FILTER_ROWS_H
#define PINPIX_CODEC_PNG_FILTER_ROWS_H

#include "codec/png/method/filters.h"

/* It starts with only `picture` set. */
struct row_filterer {
    const struct png_picture *picture;
    uint32_t x, y; /* of the next byte */
    enum row_filter filter;
    bool is_drawing;
};

enum { MAX_FILTERED_SPAN = 4096 };

/* Writes the next filtered bytes of one row, and returns how many. Some must be left. */
size_t png_filter_span(struct row_filterer *filterer, uint8_t *to);

#endif
