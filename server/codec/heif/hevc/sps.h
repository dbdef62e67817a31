/*
 * Reads HEVC's sequence parameter set (SPS). libde265 tells of it only once it has decoded the
 * picture, and drops colour numbers that it does not know, such as Display P3's and HLG's.
 */
#ifndef PINPIX_CODEC_HEIF_HEVC_SPS_H
#define PINPIX_CODEC_HEIF_HEVC_SPS_H

#include "codec/heif/item.h"

struct sps {
    uint32_t width, height; /* as coded, before the conformance window crops them */
    bool crops_top_left;
    int bits, chroma_bits;
    bool is_420, has_separate_planes;
    unsigned max_references; /* no slice can name more other pictures than this */
    struct nclx nclx;
};

/* `unit` is a NAL unit. Damaged data gives arbitrary numbers. */
struct sps sps_read(struct bytes unit);

#endif
