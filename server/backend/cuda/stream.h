/*
 * Runs one batch at a time on a CUDA stream: copies in, kernels, copies out, and then a wait. With
 * several streams, one's copies overlap another's kernels.
 */
#ifndef PINPIX_BACKEND_CUDA_STREAM_H
#define PINPIX_BACKEND_CUDA_STREAM_H

#include "backend/cuda/copier.h"
#include "backend/cuda/items.h"
#include "backend/cuda/memory.h"
#include "backend/cuda/partition.h"

/* What all of a GPU's streams share. */
struct gpu_activity {
    _Atomic unsigned busy_streams; /* that are running a batch */
    _Atomic double busy_since;     /* clock_ms() when last there was none */
    unsigned most_polling;         /* with more busy streams than this, their threads sleep */
};

struct gpu_stream {
    const struct gpu_memory *memory;
    int multiprocessors;
    cudaStream_t handle;
    struct gpu_activity *activity;
    double last_wait_ms;

    /* The batch under way. Its items' bytes are in pinned memory, and copied to the device. */
    const struct batch *batch;
    struct item_list list;
    struct buffer items;
    uint8_t *device_items;
    struct copier copier;

    /* An event is recorded at the batch's start, and at the end of each stage that it has. */
    struct mark {
        cudaEvent_t event;
        enum stage ends;
    } marks[6];
    unsigned mark_count;
};

/* Start with a zeroed stream. Call gpu_stream_close() even if this fails. */
bool gpu_stream_open(struct gpu_stream *stream, const struct gpu_memory *memory,
                     const struct gpu_partition *partition, bool has_priority,
                     struct gpu_activity *activity, struct error *err);
void gpu_stream_close(struct gpu_stream *stream);

/* As backend_run(). */
bool gpu_stream_run(struct gpu_stream *stream, const struct batch *batch, struct error *err);

#endif
