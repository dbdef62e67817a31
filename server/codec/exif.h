#ifndef PINPIX_CODEC_EXIF_H
#define PINPIX_CODEC_EXIF_H

#include "common/util.h"

/* The orientation, 1 to 8, in an EXIF block with or without its "Exif" prefix. 1 if in doubt. */
int exif_orientation(struct bytes exif);

/* A tag's one number, from the first directory of an EXIF block or a TIFF (but not a BigTIFF). */
uint32_t exif_number(struct bytes exif, unsigned tag, uint32_t if_absent);

#endif
