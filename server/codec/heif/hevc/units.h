/* Finds the NAL units of an HEVC image, which lie in its "hvcC" box and then in its data. */
#ifndef PINPIX_CODEC_HEIF_HEVC_UNITS_H
#define PINPIX_CODEC_HEIF_HEVC_UNITS_H

#include "codec/heif/item.h"

enum nal_type { NAL_IDR = 19, NAL_IDR_ALONE = 20, NAL_VPS = 32, NAL_SPS, NAL_PPS, NAL_IGNORED };

struct nal_reader {
    struct cursor config, data;
    unsigned arrays_left, units_left; /* of the configuration, and of its present array */
    unsigned length_size;             /* the bytes before each unit of the data */
};

/* `item` has a valid configuration. */
struct nal_reader nal_reader_for(const struct item *item, struct bytes data);

/* Returns false when none is left. A unit that is cut short is given as empty. */
bool nal_next(struct nal_reader *reader, struct bytes *unit);

/* Types below NAL_VPS are slices. A unit that the base layer's pixels do not need is NAL_IGNORED.
 */
unsigned nal_type(struct bytes unit);

/* No unit holds two zeros and then a 0, 1 or 2. A 1 would start a unit that was not checked. */
bool nal_is_well_formed(struct bytes unit);

#endif
