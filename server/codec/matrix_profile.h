/* Matrix profiles. lcms2 only parses them, and image/srgb.h converts the colours. */
#ifndef PINPIX_CODEC_MATRIX_PROFILE_H
#define PINPIX_CODEC_MATRIX_PROFILE_H

#include "base/cancel.h"
#include "image/source.h"

/*
 * Sets the source's `matrix_profile`, if its profile is of that kind. A profile that only says sRGB
 * is removed instead, since a picture without one is sRGB too. Unless it `may_be_applied`, it does
 * only the latter, which is quicker. Fails only if memory runs out.
 */
bool matrix_profile_read(struct source *source, bool may_be_applied, struct error *err);

/* Converts RGB or RGBA pixels to sRGB in place. */
void matrix_profile_apply(const struct matrix_profile *profile, const struct view *view,
                          const atomic_bool *cancelled);

/* It is computed by the first call. */
const struct srgb_curve *srgb_curve(void);

#endif
