/* A lane runs one batch at a time on its own stream, so its copies overlap other lanes' kernels. */
#ifndef PINPIX_BACKEND_CUDA_LANE_H
#define PINPIX_BACKEND_CUDA_LANE_H

#include "backend/cuda/batch.h"

/* Events, in the order in which a batch passes them. */
enum mark {
    MARK_START,
    MARK_UPLOADED,
    MARK_DECODED,
    MARK_FILTERED,
    MARK_ENCODED,
    MARK_DOWNLOADED,
    MARK_SIZES_KNOWN,
    MARK_STREAMS_DOWNLOADED,
    MARK_COUNT,
};

struct lane {
    const struct gpu_memory *memory;
    int multiprocessors;
    cudaStream_t stream;
    cudaEvent_t events[MARK_COUNT];
    uint8_t *items, *device_items; /* the first is pinned */
    struct batch batch;
};

/* Call lane_close() afterwards, even on failure. */
bool lane_open(struct lane *lane, const struct gpu_memory *memory, int multiprocessors,
               struct error *err);
void lane_close(struct lane *lane);

/* Runs lane->batch. As backend_ops.run, for all its tasks together. */
bool lane_run(struct lane *lane, struct error *err);

#endif
