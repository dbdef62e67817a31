/* The boxes of an AVIF file that has one coded image, and perhaps a second for its alpha. */
#ifndef PINPIX_CODEC_HEIF_ENCODE_FILE_H
#define PINPIX_CODEC_HEIF_ENCODE_FILE_H

#include <stdbool.h>

#include "common/util.h"

/* The boxes take at most this many bytes, and the profile's. */
enum { AVIF_MAX_BOXES_SIZE = 512 };

struct avif_file {
    int width, height;
    struct bytes profile; /* if it is empty, the colours are sRGB */
    unsigned image_count; /* the second is alpha */
    struct coded_image {
        size_t size;
        int profile, level; /* AV1's, as in the image's sequence header */
        bool is_gray, is_subsampled;
    } images[2];
};

/*
 * Writes all that comes before the images' data, which must follow in their order. Returns its
 * size, which does not depend on the members of `images` other than `is_gray`.
 */
size_t avif_write_boxes(const struct avif_file *file, uint8_t *out);

#endif
