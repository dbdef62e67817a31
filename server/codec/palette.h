/* Colour tables of up to 256 entries, as in GIF, BMP and TIFF. */
#ifndef PINPIX_CODEC_PALETTE_H
#define PINPIX_CODEC_PALETTE_H

#include <stdbool.h>

#include "common/util.h"

struct palette {
    uint8_t colors[256][4]; /* RGBA */
};

/* Makes every entry opaque black, the colour of an index that the file's table does not reach. */
void palette_init(struct palette *palette);

/* Makes every entry the grey of its own index. */
void palette_use_indices(struct palette *palette);

bool palette_is_gray(const struct palette *palette);

/*
 * Looks up `count` indices, and writes 1, 3 or 4 channels for each. It can work in place: the
 * indices may lie in the last `count` bytes of the output.
 */
void palette_expand(const struct palette *palette, const uint8_t *indices, uint8_t *to,
                    int channels, size_t count);

#endif
