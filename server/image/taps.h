/*
 * Filter taps. Along one axis, each output sample is a weighted sum of a few consecutive input
 * samples, its taps. This module computes, for every output, where its taps start, how many there
 * are, and their weights. The weights are 16-bit integers that sum to exactly one in fixed point,
 * so flat areas stay flat. The loops that apply them only multiply and add, whatever the filter.
 */
#ifndef PINPIX_IMAGE_TAPS_H
#define PINPIX_IMAGE_TAPS_H

#include "common/params.h"
#include "image/pixel.h"

enum {
    /* Each output's weights are padded with zeros to a multiple of this, for vector loops. */
    TAP_GROUP = 8,
    /* A deep axis's weights have this many more bits, in the second half of each output's. */
    FINE_TAP_BITS = 8,
    /*
     * At any ratio, the taps of output i end at most TAP_OVERLAP inputs after those of output i +
     * TAP_RUNNING_SUMS begin. So a kernel can filter a line in one pass with only that many
     * unfinished sums, if it keeps that many past inputs.
     */
    TAP_RUNNING_SUMS = 8,
    TAP_OVERLAP = 16,
    /* An axis's tables start on a cache line, as whole lines are the fastest to copy. */
    TAP_TABLE_ALIGNMENT = 64,
};

/*
 * How one axis is resampled. Positions count inputs: input i covers i to i + 1. With clip=false,
 * the crop that is scaled may reach past the inputs, but the centre of each output is among them.
 */
struct sampling {
    double begin, end; /* the picture's edges; it may cover a shrunk pixel only in part */
    double origin;     /* where the scaled crop begins; a whole number if antialias is false */
    double length;     /* the crop's */
    double ratio;      /* inputs for each output */
    int64_t scaled;    /* length of the whole scaled picture */
    int64_t cut;       /* samples of that which come before output 0 */
    int outputs;       /* samples to compute */
    int inputs;        /* samples that the filter may read */
    enum filter filter;
    bool antialias; /* Pillow's filters if set, else OpenCV's */
    bool enlarging; /* on either axis: OpenCV's area filter then interpolates on both */
    bool is_deep;   /* for a deep step */
};

/* The inputs of one output. `first` never decreases from one output to the next. */
struct span {
    int32_t first, count;
};

struct axis {
    struct sampling sampling;
    int first, end;        /* no output reads an input outside these */
    int stride;            /* weights for each output */
    int shift;             /* each output's weights sum to exactly 1 << shift */
    size_t spans, weights; /* offsets into the plan's tables */
};

/* The axes of a plan that have tables of their own. */
struct axis_list {
    unsigned count;
    const struct axis *at[2 * PARAMS_MAX_CROPS];
};

/* Whether both have the same taps. */
bool sampling_equal(const struct sampling *a, const struct sampling *b);

/* Sizes an axis. It reserves its tables from offset *table_size on, and moves that past them. */
struct axis axis_make(const struct sampling *sampling, size_t *table_size);

/* Computes the axis's spans and weights, and writes them at its offsets in `tables`. */
void axis_write(const struct axis *axis, uint8_t *tables);
void axes_write(const struct axis_list *axes, uint8_t *tables);

/* The ratio as OpenCV computes it, which may differ from `ratio` in its last bit. */
double opencv_ratio(const struct sampling *sampling);

/* Whether each output is simply one of the inputs, in their order. */
bool axis_is_copy(const struct axis *axis);

/* The offset just past the axis's tables, which begin at `spans`. */
PIXEL_FN size_t axis_table_end(const struct axis *axis)
{
    return axis->weights + (size_t)axis->sampling.outputs * axis->stride * sizeof(int16_t);
}

PIXEL_FN const struct span *axis_spans(const struct axis *axis, const uint8_t *tables)
{
    return (const struct span *)(tables + axis->spans);
}

/* 16-byte aligned, if the tables are. */
PIXEL_FN const int16_t *axis_weights(const struct axis *axis, const uint8_t *tables, int output)
{
    return (const int16_t *)(tables + axis->weights) + (size_t)output * axis->stride;
}

#endif
