/* A plan's data, for plan.c and for the files that it calls. All others include plan.h. */
#ifndef PINPIX_IMAGE_PLAN_TYPES_H
#define PINPIX_IMAGE_PLAN_TYPES_H

#include "image/encode_options.h"
#include "image/geometry.h"
#include "image/lens.h"
#include "image/step.h"
#include "image/tensor.h"

struct plan {
    const struct params *params; /* borrowed */
    struct geometry geometry;    /* of the first crop */
    struct decode decode;
    struct lens lens; /* with `undistort` */

    enum format format;       /* a row of format_table.h */
    enum pixel_format pixels; /* of the result */
    struct encode_options encode;
    bool keeps_profile;
    bool is_deep;              /* its steps are; see deep.h */
    struct gray_levels levels; /* of the source, for those steps and for dtype=u16 */
    struct tensor tensor;      /* for raw and npy */
    uint64_t pixel_count;      /* over all the crops */

    /* The layout of the output buffer. For a tensor, only `size` and the first offset are valid. */
    struct layout output;

    /*
     * A plan's steps all read the same pixels, its `input`. Those are the decoded ones, or else the
     * output of an earlier *pass*: a plan that this one owns, and of which only the members from
     * `lens` on count. The passes are demosaicing, the lens, the pictures, and the change to YUV.
     */
    struct plan *previous;
    struct layout input;

    /* With no steps, the decoded pixels are the result, and there is no output buffer. */
    struct step *steps;
    unsigned step_count;
    size_t source_begin, source_end; /* the input's bytes that the steps read */
    size_t table_size;               /* see plan_write_tables(); a multiple of 16 */
    uint64_t filtered_pixels;        /* the steps' cost: each one's largest stage, summed */
    size_t intermediate_size;        /* bytes, for all the steps together */
};

enum { MAX_PASSES = 4 };

/* Returns the offset of a new table, which starts on a cache line. */
static inline size_t plan_reserve_table(struct plan *plan, size_t size)
{
    const size_t offset = ROUND_UP(plan->table_size, TAP_TABLE_ALIGNMENT);
    plan->table_size = offset + ROUND_UP(size, 16);
    return offset;
}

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
