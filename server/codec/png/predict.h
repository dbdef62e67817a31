/*
 * PNG's row filters. A filtered row is a byte that names its filter, and then each of the row's
 * bytes less a prediction. That is made from the same byte of three pixels: the one to the left,
 * the one above, and the one in the corner between those. Outside the picture they are 0.
 */
#ifndef PINPIX_CODEC_PNG_PREDICT_H
#define PINPIX_CODEC_PNG_PREDICT_H

#include "image/pixel_format.h"

enum row_filter { ROW_NONE, ROW_SUB, ROW_UP, ROW_AVERAGE, ROW_PAETH };

/*
 * It has no branches, since the threads of a warp may have rows with different filters. With some
 * of its inputs masked to 0, Paeth's prediction is that of None, Sub or Up.
 */
PIXEL_FN int png_predict(int filter, int left, int above, int corner)
{
    left &= filter == ROW_NONE || filter == ROW_UP ? 0 : 255;
    above &= filter == ROW_NONE || filter == ROW_SUB ? 0 : 255;
    corner &= filter == ROW_PAETH ? 255 : 0;
    const int low = MIN(left, above), high = MAX(left, above), sum = left + above;
    const int threshold = 3 * corner - sum;
    const int paeth = threshold <= low ? high : threshold >= high ? low : corner;
    return filter == ROW_AVERAGE ? sum >> 1 : paeth;
}

#endif
