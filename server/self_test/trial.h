/* A trial is one made-up request, with the result that the CPU back end gave for it. */
#ifndef PINPIX_SELF_TEST_TRIAL_H
#define PINPIX_SELF_TEST_TRIAL_H

#include "pipeline/job.h"

struct trial {
    const char *name;
    struct params params;
    int tolerance;                /* by how much a byte of the result may differ */
    const struct codec *decoder;  /* NULL if its input is a frame */
    struct bytes input, expected; /* both allocated */
};

/* Where a trial runs from and to. */
struct trial_buffers {
    struct buffer *input;  /* holds the trial's input */
    struct buffer *target; /* NULL for a result from the pool */
};

/* Runs a request through the pipeline, and waits. Returns a copy of its result in `body`. */
bool trial_process(struct engine *engine, const struct params *params, struct bytes input,
                   struct bytes *body, struct error *err);

/* Runs a trial, and compares its result, unless that is in GPU memory. */
bool trial_check(struct engine *engine, const struct trial *trial, struct trial_buffers buffers,
                 struct stats *stats, struct error *err);

#endif
