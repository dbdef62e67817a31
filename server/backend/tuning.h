/*
 * The choices that depend on a GPU's size: how fast it is, and how much to send at a time.
 * None of them changes a result's bytes. Pixels are counted as chain_pixels() counts them.
 */
#ifndef PINPIX_BACKEND_TUNING_H
#define PINPIX_BACKEND_TUNING_H

#include <stdint.h>

enum {
    MAX_STREAMS = 8,
    PRIORITY_STREAM = 0, /* its thread blocks start before those that other streams have waiting */
};

struct gpu_tuning {
    /* Chains of more pixels are large: they are batched only with each other. */
    uint64_t large_pixels;

    /* The most in a batch of small chains, and of large ones. A chain alone may have more. */
    uint64_t small_batch_pixels, large_batch_pixels;

    /* When it is kept full, and for one chain that has it to itself. Neither is ever 0. */
    uint64_t pixels_per_ms, lone_pixels_per_ms;

    unsigned streams; /* more would gain nothing; at most MAX_STREAMS */
};

/* `multiprocessors` are those in use, and `clock_khz` is their peak clock. */
struct gpu_tuning gpu_tuning_for(int multiprocessors, int clock_khz);

#endif
