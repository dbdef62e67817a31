/* Compares the GPU's PNG decoder with libpng, for check-png-decode and for its fuzz target. */
#ifndef PINPIX_TESTS_KERNELS_PNG_DECODING_H
#define PINPIX_TESTS_KERNELS_PNG_DECODING_H

#include "backend/cuda/png/decode_setup.h"

struct png_trial {
    struct bytes file;

    uint32_t fallback; /* an enum png_fallback */
    bool was_taken;    /* false if the kernels never saw it */
    bool is_right; /* libpng accepts it and gives the same pixels; after a fallback, all are 0 */
};

enum { MOST_PNG_TRIALS = 4 };

/* Decodes the files in one batch. It leaves out any of more pixels than `most_pixels`. */
void png_run_trials(struct png_trial *trials, unsigned count, uint64_t most_pixels);

#endif
