#include "codec/palette.h"

#include <string.h>

void palette_init(struct palette *palette)
{
    static const uint8_t black[4] = {0, 0, 0, 255};
    for (size_t i = 0; i < COUNT_OF(palette->colors); i++)
        memcpy(palette->colors[i], black, sizeof black);
}

void palette_use_indices(struct palette *palette)
{
    for (size_t i = 0; i < COUNT_OF(palette->colors); i++)
        memcpy(palette->colors[i], (uint8_t[]){i, i, i, 255}, 4);
}

bool palette_is_gray(const struct palette *palette)
{
    for (size_t i = 0; i < COUNT_OF(palette->colors); i++) {
        const uint8_t *color = palette->colors[i];
        if (color[0] != color[1] || color[0] != color[2])
            return false;
    }
    return true;
}

static inline void expand(const struct palette *palette, const uint8_t *indices, uint8_t *to,
                          int channels, size_t count)
{
    /* One store of 4 bytes is quicker than two of 3. The next pixel replaces the extra byte. */
    size_t i = 0;
    for (; channels == 3 && i + 1 < count; i++)
        memcpy(to + i * 3, palette->colors[indices[i]], 4);
    for (; i < count; i++)
        memcpy(to + i * channels, palette->colors[indices[i]], channels);
}

/* The channel count is passed as a constant, so that the compiler can inline memcpy(). */
void palette_expand(const struct palette *palette, const uint8_t *indices, uint8_t *to,
                    int channels, size_t count)
{
    if (channels == 1)
        expand(palette, indices, to, 1, count);
    else if (channels == 3)
        expand(palette, indices, to, 3, count);
    else
        expand(palette, indices, to, 4, count);
}
