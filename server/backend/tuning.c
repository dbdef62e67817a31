/*
 * Everything here follows from one rough figure: the cycles that a multiprocessor of an H100 takes
 * for each pixel of a JPEG frame, to turn it into a small one. Other GPUs are assumed to take as
 * many.
 */
#include "backend/tuning.h"

#include "common/util.h"

enum {
    CYCLES_PER_PIXEL = 3,     /* of one multiprocessor */
    LEAST_CLOCK_KHZ = 300000, /* in case a driver reports none */

    /* One chain cannot fill a large GPU, as parts of its decoding are serial. */
    MOST_LONE_PIXELS_PER_MS = 10000000,

    /*
     * A batch keeps its stream until its last chain is done, so it is limited in time. That is
     * still long beside its launches, which take about a tenth of a millisecond.
     */
    SMALL_BATCH_MS = 3,
    LARGE_BATCH_MS = 6,

    /* Enough to fill any GPU. More would only make the first of a batch wait for the last. */
    MOST_SMALL_BATCH_PIXELS = 32000000,
    MOST_LARGE_BATCH_PIXELS = 64000000,

    /* A 1080p frame is small on every GPU, and a photograph is large. */
    FRAME_PIXELS = 2500000,
    PHOTO_PIXELS = 5000000,
};

/*
 * Running batches share the GPU, so each further stream makes all of them slower. It helps only
 * while multiprocessors would idle during the others' copies and serial kernels. The least is
 * three: large chains take turns on two, and one stays free for small ones.
 */
static unsigned useful_streams(int multiprocessors)
{
    return CLAMP(multiprocessors, 3, MAX_STREAMS);
}

struct gpu_tuning gpu_tuning_for(int multiprocessors, int clock_khz)
{
    const uint64_t pixels_per_ms =
        (uint64_t)multiprocessors * MAX(clock_khz, LEAST_CLOCK_KHZ) / CYCLES_PER_PIXEL;
    const uint64_t small_batch = MIN(SMALL_BATCH_MS * pixels_per_ms, MOST_SMALL_BATCH_PIXELS);
    return (struct gpu_tuning){
        /* A chain is large if two of it would not fit a small batch. */
        .large_pixels = CLAMP(small_batch / 2, FRAME_PIXELS, PHOTO_PIXELS),
        .small_batch_pixels = small_batch,
        .large_batch_pixels = MIN(LARGE_BATCH_MS * pixels_per_ms, MOST_LARGE_BATCH_PIXELS),
        .pixels_per_ms = pixels_per_ms,
        .lone_pixels_per_ms = MIN(pixels_per_ms, MOST_LONE_PIXELS_PER_MS),
        .streams = useful_streams(multiprocessors),
    };
}
