/*
 * How a PNG stores its pixels, for the two decoders that do without libpng: quick/ and the GPU's.
 * They take the same files, and both compile the functions at the end, which give libpng's pixels.
 */
#ifndef PINPIX_CODEC_PNG_STORAGE_H
#define PINPIX_CODEC_PNG_STORAGE_H

#include "codec/palette.h"
#include "codec/png/predict.h"
#include "image/source.h"

struct png_samples {
    int bits, channels; /* as stored */
    bool is_indexed;    /* a palette has their colours. So it has for greys of under 8 bits */
    int decoded_channels;
    bool as_words; /* 16-bit grey is kept. Its low and its high byte then count as two channels */
};

struct png_storage {
    uint32_t width, height;
    struct png_samples samples;
    uint32_t pixel_bytes; /* as the filters count them: at least 1 */
    uint32_t row_bytes;
    uint32_t filtered_size; /* of all rows, each with its filter's byte */
};

/* The IDAT chunks, whose bodies make one zlib stream. */
struct png_stream {
    struct bytes chunks;
    uint32_t chunk_count, size;
};

/* What the samples mean. */
struct __attribute__((aligned(16))) png_colors {
    struct palette palette;
    struct levels levels; /* of 16-bit colour samples */
    int transparent[3];   /* the colour that is, if there is alpha and the file stores none */
};

/*
 * False for what is left to libpng: interlacing, a very large picture, and a stream that is cut
 * short, padded, or not plain deflate. The file must have passed png_probe().
 */
bool png_read_storage(struct bytes file, const struct source *source, struct png_storage *storage,
                      struct png_stream *stream);

/* The same samples, for a decode to pixels of this format. */
static inline struct png_samples png_samples_as(struct png_samples s, enum pixel_format format)
{
    s.decoded_channels = format_cell(format, 0).bytes;
    s.as_words = format == PIXEL_GRAY16;
    return s;
}

/* Where pixel x is in its row, counted in pixel_bytes. */
PIXEL_FN uint32_t png_pixel_column(struct png_samples s, uint32_t x)
{
    return s.bits < 8 ? x * s.bits / 8 : x;
}

/*
 * Reads pixel x, whose unfiltered bytes begin at `sample` and are `step` apart. Grey is in c[0],
 * and alpha is always in c[3].
 */
PIXEL_FN struct pixel png_read_pixel(struct png_samples s, const struct png_colors *colors,
                                     const uint8_t *sample, size_t step, uint32_t x)
{
    struct pixel p = {{0, 0, 0, 0}};
    if (s.is_indexed) {
        const int index = *sample >> (8 - s.bits - x * s.bits % 8) & ((1 << s.bits) - 1);
        UNROLL
        for (int c = 0; c < MAX_CHANNELS; c++)
            p.c[c] = colors->palette.colors[index][c];
        return p;
    }

    if (s.as_words) {
        p.c[0] = sample[step];
        p.c[3] = sample[0];
        return p;
    }

    const int size = s.bits / 8, color_channels = s.channels < 3 ? 1 : 3;
    UNROLL
    for (int c = 0; c < 3; c++) {
        if (c < color_channels) {
            const int level = size == 2 ? sample[0] << 8 | sample[step] : sample[0];
            p.c[c] = size == 2 ? levels_to_byte(colors->levels, level) : level;
            p.c[3] |= level == colors->transparent[c] ? 0 : 255;
            sample += size * step;
        }
    }
    if (s.channels > color_channels) /* 257 levels of 16 bits make one of 8 */
        p.c[3] = size == 2 ? ((sample[0] << 8 | sample[step]) + 128) / 257 : sample[0];
    return p;
}

PIXEL_FN void png_write_pixel(struct png_samples s, struct pixel p, uint8_t *row, uint32_t x)
{
    uint8_t *to = row + (size_t)x * s.decoded_channels;
    UNROLL
    for (int c = 0; c < MAX_CHANNELS; c++)
        if (c < s.decoded_channels)
            to[c] = (uint8_t)(c == 1 && s.decoded_channels == 2 ? p.c[3] : p.c[c]);
}

#endif
