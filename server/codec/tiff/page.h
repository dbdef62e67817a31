/* How a TIFF's first page is stored. */
#ifndef PINPIX_CODEC_TIFF_PAGE_H
#define PINPIX_CODEC_TIFF_PAGE_H

#include "codec/palette.h"
#include "codec/tiff/file.h"

enum tiff_colors {
    TIFF_GRAY,
    TIFF_INVERTED_GRAY,
    TIFF_PALETTE,
    TIFF_RGB,
    TIFF_CMYK,
    TIFF_LAB,
    TIFF_OTHER, /* such as YCbCr or LogLuv, which libtiff's RGBA interface converts */
};

struct tiff_page {
    uint32_t width, height;
    enum tiff_colors colors;
    struct palette palette;
    int bits;          /* in a sample */
    int samples;       /* in a pixel */
    int color_samples; /* how many of those are colour; alpha, if any, comes next */
    bool has_alpha, is_premultiplied;
    unsigned compression; /* one of libtiff's COMPRESSION_ constants */

    /* A block is the unit of reading: a tile, a strip, or a row of a large strip. */
    enum { TIFF_TILES, TIFF_STRIPS, TIFF_ROWS } blocks;
    uint32_t block_width, block_height;
    size_t block_pitch;    /* bytes in one row of a block */
    bool is_planar;        /* each channel has blocks of its own */
    bool is_in_order;      /* it has just the result's channels, interleaved as they are there */
    bool decodes_in_place; /* a decoded strip needs no conversion, so it goes into the view */
};

/* Reads the tags, and refuses what is not supported. Check the size with codec_set_size() first. */
bool tiff_read_page(const struct tiff_file *file, struct tiff_page *page, struct error *err);

#endif
