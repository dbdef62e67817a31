/* A plan's data, for plan.c and for the files that it calls. All others include plan.h. */
#ifndef PINPIX_IMAGE_PLAN_TYPES_H
#define PINPIX_IMAGE_PLAN_TYPES_H

#include "image/encode_options.h"
#include "image/geometry.h"
#include "image/step.h"
#include "image/tensor.h"

struct plan {
    const struct params *params; /* borrowed */
    struct geometry geometry;    /* of the first crop */
    struct decode decode;

    enum format format;       /* a row of format_table.h */
    enum pixel_format pixels; /* of the result */
    struct encode_options encode;
    bool keeps_profile;
    struct tensor tensor; /* for raw and npy */
    uint64_t pixel_count; /* over all the crops */

    /* The layout of the output buffer. For a tensor, only `size` and the first offset are valid. */
    struct layout output;

    /* With no steps, the decoded pixels are the result, and there is no output buffer. */
    struct step *steps;
    unsigned step_count;
    size_t source_begin, source_end; /* the decoded bytes that the steps read */
    size_t table_size;               /* see plan_write_tables(); a multiple of 16 */
    uint64_t filtered_pixels;        /* the steps' cost: each one's largest stage, summed */
    size_t intermediate_size;        /* bytes, for all the steps together */
};

/* An empty stack needs no decode and has no steps. Its output is at most a .npy header. */
static inline bool plan_is_empty(const struct plan *plan)
{
    return !plan->pixel_count;
}

/* The cost of its steps on a GPU: the pixels that they read, or those that they write. */
static inline uint64_t plan_step_pixels(const struct plan *plan)
{
    return MAX(plan->filtered_pixels, plan->pixel_count);
}

/* Where the result's pixels begin in the output buffer, after any .npy header. */
static inline size_t plan_output_begin(const struct plan *plan)
{
    return plan->output.planes[0].offset;
}

#endif
