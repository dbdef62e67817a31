/* The self-test's requests. They need no files: their pictures are computed. */
#ifndef PINPIX_SELF_TEST_TRIALS_H
#define PINPIX_SELF_TEST_TRIALS_H

#include "self_test/trial.h"

/* The places of the trials that have a further use. */
enum {
    TRIAL_CAMERA_JPEG,  /* these two are timed */
    TRIAL_CAMERA_FRAME, /* its result is the frame that TRIAL_READ_BACK takes */
    TIMED_TRIALS,
    TRIAL_READ_BACK = TIMED_TRIALS,
    TRIAL_COUNT = 18,
};

struct trials {
    struct trial at[TRIAL_COUNT];
    size_t largest_input;
};

/* Makes the inputs and the expected results, on the CPU back end's engine. NULL on failure. */
struct trials *trials_make(struct engine *cpu, struct error *err);

/* Accepts NULL. */
void trials_free(struct trials *trials);

#endif
