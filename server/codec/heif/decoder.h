/*
 * The decoders, in hevc/ and av1/, turn one coded image into planes of samples. Each call works on
 * the calling thread and shares nothing with another, so a grid's tiles can be decoded at once.
 *
 * A decoder library allocates for whatever its data says, so a file of a few kilobytes could take
 * gigabytes. Memory and time are booked from the container, and decode() holds the data to that.
 */
#ifndef PINPIX_CODEC_HEIF_DECODER_H
#define PINPIX_CODEC_HEIF_DECODER_H

#include "base/cancel.h"
#include "codec/heif/item.h"
#include "codec/heif/planes.h"
#include "common/status.h"
#include "image/turn.h"

/* Encoders pad an image to whole blocks, so its data may be larger by this many pixels each way. */
enum { MAX_PADDING = 128 };

/* The arguments of one decode. */
struct image_job {
    const struct item *item;
    struct bytes data; /* the item's extents, joined */
    const char *title; /* "HEIC" or "AVIF" */
    unsigned max_slices;
    bool is_ycbcr; /* its planes are luma and colour differences, and not alpha, grey or RGB */
    const atomic_bool *cancelled;
    struct point shown_end; /* the picture uses no pixels from this column or row on */
};

struct decoded_image {
    struct planes planes;
    bool is_limited_alpha; /* as alpha, it would have the limited range */
    void *owner;           /* of the planes; may be NULL */
};

struct decoder {
    const char *library;

    /* The functions are NULL in a build without the library. */

    /* What the coded data says of its colours. */
    struct nclx (*read_colors)(const struct item *item);

    /* An upper estimate of what decode() allocates. */
    size_t (*memory)(const struct item *item);

    /* Call release() with the image's owner afterwards, even on failure, unless that is NULL. */
    bool (*decode)(const struct image_job *job, struct decoded_image *image, struct error *err);
    void (*release)(void *owner);
};

extern const struct decoder hevc_decoder, av1_decoder;

static inline const struct decoder *decoder_for(const struct item *item)
{
    return item_coding(item) == CODING_AV1 ? &av1_decoder : &hevc_decoder;
}

/* The most pixels that an item's data may hold. */
static inline size_t decoder_max_pixels(const struct item *item)
{
    return ((size_t)item->width + MAX_PADDING) * (item->height + MAX_PADDING);
}

/* Fails if the data is larger or deeper than the container says. */
bool decoder_check_claim(const struct image_job *job, uint32_t width, uint32_t height, int bits,
                         struct error *err);

/* Fails with 422, for data that the library could not decode. */
bool decoder_fail(const struct image_job *job, struct error *err);

#endif
