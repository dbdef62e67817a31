/* Fills libaom's images from pixels. The samples are those of a JPEG: BT.601, in the full range. */
#ifndef PINPIX_CODEC_HEIF_ENCODE_PLANES_H
#define PINPIX_CODEC_HEIF_ENCODE_PLANES_H

#include <aom/aom_image.h>

#include "image/view.h"

/* The image has the view's size, and is 4:2:0 or 4:4:4. Grey pixels fill only its first plane. */
void planes_from_colors(aom_image_t *image, const struct view *view);

/* Fills only the first plane. */
void planes_from_alpha(aom_image_t *image, const struct view *view);

#endif
