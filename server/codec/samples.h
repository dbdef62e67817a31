/* Packed samples and palettes, for the formats that have no library to unpack them. */
#ifndef PINPIX_CODEC_SAMPLES_H
#define PINPIX_CODEC_SAMPLES_H

#include <stdbool.h>

#include "image/turn.h"
#include "image/view.h"

/* Samples in a row that is packed from each byte's top bit down. */
struct samples {
    const uint8_t *row;
    int bits;           /* 1 to 16 */
    unsigned white;     /* the value that becomes 255. 255 leaves palette indices as they are */
    bool host_order;    /* of 16-bit samples; else they are big-endian */
    bool is_signed;     /* then 0 is read as the middle of the range */
    size_t first, step; /* counted in samples */
};

/* As stored. */
unsigned samples_get(const struct samples *from, size_t index);

/* Scales to 8 bits, rounding to nearest. A sample above `white` is white. */
void samples_read(const struct samples *from, uint8_t *to, size_t to_step, size_t count);

static inline uint8_t sample_scale(unsigned value, unsigned white)
{
    return (uint8_t)((MIN(value, white) * 255 + white / 2) / white);
}

struct palette {
    uint8_t colors[256][4]; /* RGBA */
};

/* All opaque black, which is what an index past a file's colours shows. */
void palette_init(struct palette *palette);

bool palette_is_gray(const struct palette *palette);

/* Writes 1, 3 or 4 channels a pixel. The indices may lie in the last `count` bytes of `to`. */
void palette_expand(const struct palette *palette, const uint8_t *indices, uint8_t *to,
                    int channels, size_t count);

void pixels_fill(uint8_t *to, const uint8_t *color, int channels, size_t count);

/* Fills all of a view that lies outside `kept`. */
void pixels_fill_around(const struct view *view, struct rect kept, const uint8_t *color);

#endif
