/*
 * A plan is a pure function of the parameters and an image's header. It fixes the decode, the steps
 * and every buffer's size before any pixel is touched. Every back end runs the same plan.
 */
#ifndef PINPIX_IMAGE_PLAN_H
#define PINPIX_IMAGE_PLAN_H

#include "image/plan_types.h"

/* With icc=keep, an RGB profile of up to this size is never applied. */
#define SMALL_PROFILE (8 * KIB)

/*
 * `max_pixels` limits the result and the intermediate of a resize. `params` must outlive the plan.
 */
bool plan_make(struct plan *plan, const struct params *params, const struct source *source,
               uint64_t max_pixels, struct error *err);

/*
 * Adds a step that copies the pixels, if the plan has no steps. A result that is decoded or encoded
 * on the GPU needs one, because only a step reads the decoder's pixels or writes the encoder's.
 * An empty plan stays as it is.
 */
bool plan_require_steps(struct plan *plan, const struct source *source, uint64_t max_pixels,
                        struct error *err);

/* Accepts a zeroed plan, or one that plan_make() refused. */
void plan_free(struct plan *plan);

/* Whether two passes before their plans' last make the same pixels of one input. */
bool plan_same_pass(const struct plan *a, const struct plan *b);

/*
 * If a raw result has bytes between its rows, gives the plane of this number, counting through all
 * its frames. False if it has none, and after the last plane. No step writes those bytes.
 */
bool plan_padded_plane(const struct plan *plan, unsigned index, struct plane *plane);

/* The functions for the tables that are slow to compute, and so worth a cache. */
struct table_writer {
    void (*axes)(const struct axis_list *axes, uint8_t *tables);
    void (*mesh)(const struct lens *lens, const struct mesh *mesh, uint8_t *tables);
};

extern const struct table_writer uncached_tables;

/*
 * Writes all that a back end reads besides pixels, for one pass: the array of steps, and then their
 * tables. `tables` must have `table_size` bytes, aligned to 16.
 */
void plan_write_tables(const struct plan *plan, uint8_t *tables, const struct table_writer *writer);

#endif
