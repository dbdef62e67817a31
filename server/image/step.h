/*
 * A step makes one picture from one region of a source, and is all that a back end runs. A plan is
 * a list of steps: one for a picture, one for each JPEG plane, or one for each crop or warp.
 *
 * Every kind of step has the same three stages, and only the middle one is its own:
 *
 *   read      the source's turned region, as 1, 3 or 4 channels   pixel_read()
 *   compute   the picture's pixels, in those channels             resize.h, bilinear.h, warp.h
 *   write     them in the target's format, with any padding       target_convert(), target_put()
 *
 * A STEP_DEMOSAIC reads in its own way, and a STEP_TO_YUV writes in its own way.
 *
 * Steps hold offsets, never pointers, so the same bytes serve on the host and on the device. Those
 * called tables are offsets into the block that plan_write_tables() fills.
 */
#ifndef PINPIX_IMAGE_STEP_H
#define PINPIX_IMAGE_STEP_H

#include "image/demosaic.h"
#include "image/resize.h"
#include "image/to_yuv.h"
#include "image/turn.h"
#include "image/view.h"
#include "image/warp.h"

/* No switch on this has a default, so the compiler names each place that a new kind needs. */
enum step_kind { STEP_RESIZE, STEP_BILINEAR, STEP_WARP, STEP_LENS, STEP_DEMOSAIC, STEP_TO_YUV };

struct step_source {
    struct layout layout; /* of the decoded image, or of one of its planes */
    struct rect region;   /* in stored pixels; the step reads nothing outside it */
    struct turn turn;
};

/* How a deep step's levels become its target's samples; see deep.h. */
struct deep_scale {
    int black, white; /* the levels that become 0 and 1. White may be the lower */
    float mean[MAX_CHANNELS], std[MAX_CHANNELS];
};

/* The strides describe interleaved and planar (CHW) results alike. */
struct step_target {
    enum pixel_format format;
    int channels;        /* of that format, so that kernels need not look it up */
    int width, height;   /* with the padding */
    struct rect picture; /* the part that the step computes, if any; the rest is padding */
    int sample_size;     /* 1 for bytes; 2 for words; 2 or 4 for floats */
    int top;             /* for words, the one that white becomes; else 0 */
    size_t float_table;  /* for each channel, the float or word that each byte value becomes */
    size_t offset, row_stride, pixel_stride, channel_stride; /* bytes, in the output buffer */
    struct deep_scale deep;
};

struct step {
    enum step_kind kind;
    int channels; /* between reading and writing: 1, 3 or 4 */
    bool is_deep; /* it keeps 16-bit grey; see deep.h */
    struct colors colors;
    struct step_source source;
    struct step_target target;

    /* The kind's own parameters. */
    union {
        struct resize resize; /* STEP_BILINEAR uses just the `sampling` of its axes */
        struct warp_map warp; /* also for STEP_LENS */
        struct demosaic demosaic;
        struct to_yuv to_yuv;
    };
};

/* How many of the source's planes the step reads. For one channel, it needs no chroma planes. */
PIXEL_FN int step_planes(const struct step *step)
{
    return step->channels == 1 ? 1 : format_planes(step->source.layout.format);
}

/* What it takes to read a step's source a pixel at a time, copied so that it stays in registers. */
struct pixel_reader {
    const uint8_t *planes[MAX_PLANES];
    uint32_t pitches[MAX_PLANES];
    struct rect region;
    struct turn turn;
    const struct colors *colors;
};

/* `source` points to byte `source_begin` of the decoded image. */
PIXEL_FN struct pixel_reader step_reader(const struct step *step, const uint8_t *source,
                                         size_t source_begin)
{
    struct pixel_reader r = {{0}, {0}, step->source.region, step->source.turn, &step->colors};
    for (int p = 0; p < MAX_PLANES; p++) {
        const struct plane *plane = &step->source.layout.planes[p];
        r.planes[p] = source + (ptrdiff_t)(plane->offset - source_begin);
        r.pitches[p] = (uint32_t)plane->pitch;
    }
    return r;
}

/* Pixel (x, y) of the turned region, as pixel_read() gives it. `format` must be the source's. */
PIXEL_FN struct pixel read_turned(const struct pixel_reader *r, enum pixel_format format,
                                  int channels, int x, int y)
{
    const struct point at = turn_point(r->turn, r->region, x, y);
    const uint8_t *rows[MAX_PLANES];
    for (int p = 0; p < MAX_PLANES; p++)
        rows[p] = r->planes[p] +
                  (size_t)((uint32_t)at.y >> format_cell(format, p).y_shift) * r->pitches[p];
    return pixel_read(format, channels, r->colors, rows, at.x);
}

PIXEL_FN bool step_is_padded(const struct step *step)
{
    const struct step_target *t = &step->target;
    return t->width > t->picture.width || t->height > t->picture.height;
}

/* Converts a pixel of 1, 3 or 4 channels to the target's channels. */
PIXEL_FN struct pixel target_convert(const struct step_target *t, struct pixel px, int channels,
                                     const struct colors *colors)
{
    return pixel_convert(px, channels, t->channels, t->format == PIXEL_BGR, colors);
}

/* The padding's colour, in the target's channels. */
PIXEL_FN struct pixel step_padding(const struct step *step)
{
    return target_convert(&step->target, step->colors.background, 4, &step->colors);
}

/* Writes a value of 0 to 255 to channel `c` of the target's pixel (x, y), as a byte or a float. */
PIXEL_FN void target_put(const struct step_target *t, const uint8_t *tables, uint8_t *output, int x,
                         int y, int c, int value)
{
    uint8_t *to =
        output + t->offset + y * t->row_stride + x * t->pixel_stride + c * t->channel_stride;
    const uint32_t *floats = (const uint32_t *)(tables + t->float_table);
    if (t->sample_size == 1)
        *to = (uint8_t)value;
    else if (t->sample_size == 2)
        *(uint16_t *)to = (uint16_t)floats[c * 256 + value];
    else
        *(uint32_t *)to = floats[c * 256 + value];
}

#endif
