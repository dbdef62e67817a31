/*
 * A lane is one worker's stream. Lanes never wait for each other, so one request's copies overlap
 * another's kernels.
 */
#ifndef PINPIX_BACKEND_CUDA_LANE_H
#define PINPIX_BACKEND_CUDA_LANE_H

#include "backend/cuda/memory.h"

struct lane {
    const struct gpu_memory *memory;
    int multiprocessors;
    cudaStream_t stream;
    /* Before and after the source's copy; then after each output's kernels, and its copy. */
    cudaEvent_t events[2 + 2 * TASK_MAX_OUTPUTS];
};

/* Call lane_close() afterwards, even on failure. */
bool lane_open(struct lane *lane, const struct gpu_memory *memory, int multiprocessors,
               struct error *err);
void lane_close(struct lane *lane);

/* The device memory that a task needs. */
size_t lane_scratch_size(const struct gpu_memory *memory, const struct task *task);

/* As backend_ops.run. */
bool lane_run(const struct lane *lane, const struct task *task, struct error *err);

#endif
