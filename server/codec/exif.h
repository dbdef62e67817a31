#ifndef PINPIX_CODEC_EXIF_H
#define PINPIX_CODEC_EXIF_H

#include "common/util.h"

/* The orientation, 1 to 8, in an EXIF block with or without its "Exif" prefix. 1 if in doubt. */
int exif_orientation(struct bytes exif);

#endif
