/*
 * Colour spaces that a file gives by number and not as a profile. The numbers are the code points
 * of ITU-T H.273 (CICP), which HEIF's "nclx" box, AV1's header and PNG's cICP chunk all use.
 */
#ifndef PINPIX_CODEC_CICP_H
#define PINPIX_CODEC_CICP_H

#include "codec/color_space.h"

enum { CICP_UNSPECIFIED = 2, PRIMARIES_SRGB = 1, MATRIX_JPEG = 6 };
enum { TRANSFER_SRGB = 13, TRANSFER_PQ = 16, TRANSFER_HLG = 18 };

static inline bool cicp_is_hdr(unsigned transfer)
{
    return transfer == TRANSFER_PQ || transfer == TRANSFER_HLG;
}

bool cicp_is_known_sdr(unsigned primaries, unsigned transfer);

/* sRGB's, if the number is unknown. */
const struct gamut *cicp_gamut(unsigned primaries);

/*
 * Gives the source an ICC profile for these numbers, grey or RGB to suit its `pixels`. It does
 * nothing if the source has a profile, or if the numbers mean sRGB. Unknown numbers, and the HDR
 * transfers, count as sRGB's.
 */
void cicp_attach_profile(struct source *source, unsigned primaries, unsigned transfer);

#endif
