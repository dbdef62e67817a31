/*
 * Makes a picture's RGB pixels from its decoded tiles.
 *
 * Chroma is interpolated across the tiles' borders, so that no seams show. For that, tiles are
 * copied to a *band*: planes as wide as the picture, which hold a row of tiles for each thread, and
 * the last rows above those. A picture that is one image needs no band.
 */
#ifndef PINPIX_CODEC_HEIF_COLORS_H
#define PINPIX_CODEC_HEIF_COLORS_H

#include <pthread.h>

#include "codec/heif/picture.h"
#include "codec/heif/planes.h"
#include "image/view.h"

/* Set the first three members and the lock, and zero the rest. */
struct color_painter {
    const struct picture *picture;
    const struct view *view;
    unsigned threads;

    pthread_mutex_t lock; /* for making the band */
    struct planes band;   /* a plane's row y is kept at y % band.height */
    uint8_t *memory;
    int rows_done; /* of the view */
};

/* The most that a painter allocates for each of its threads. */
size_t color_painter_memory(const struct picture *picture);

/* Takes a colour tile, on any thread. `planes` has chroma, and is not kept. */
bool color_painter_add(struct color_painter *painter, const struct tile *tile,
                       const struct planes *planes, struct error *err);

/* Makes the pixels, once all the tiles above row `bottom` have been added. */
void color_painter_finish_rows(struct color_painter *painter, int bottom);

void color_painter_free(struct color_painter *painter);

#endif
