/* Tasks that share launches, and the items that the kernels are given for them. */
#ifndef PINPIX_BACKEND_CUDA_BATCH_H
#define PINPIX_BACKEND_CUDA_BATCH_H

#include "backend/cuda/kernels.h"
#include "backend/cuda/memory.h"

enum {
    BATCH_MAX_TASKS = 32,
    BATCH_MAX_OUTPUTS = 64,
    BATCH_MAX_OPS = TASK_MAX_OUTPUTS * PARAMS_MAX_CROPS, /* as one task can have */
    BATCH_ITEM_BYTES = BATCH_MAX_TASKS * sizeof(struct decode_job) +
                       BATCH_MAX_OUTPUTS * sizeof(struct encode_job) +
                       BATCH_MAX_OPS * sizeof(struct gpu_op),
};

/* Bytes that cross between a host buffer and device memory, or with size 0 do not. */
struct transfer {
    uint8_t *host, *device;
    size_t size;
};

struct batch {
    struct member {
        struct task *task;
        struct transfer tables, source;
        struct decode_job *decode;
    } members[BATCH_MAX_TASKS];

    struct member_output {
        struct member *member;
        struct task_output *output;
        struct transfer result; /* an encoded one's size is known only afterwards */
        struct encode_job *encode;
    } outputs[BATCH_MAX_OUTPUTS];

    unsigned count, output_count, op_count;

    /* Within the items, in this order. The ops are sorted by kind. */
    struct decode_job *decodes;
    struct encode_job *encodes;
    struct gpu_op *ops;
    unsigned decode_count, encode_count, ops_of_kind[OP_KINDS];
};

/* What a task needs beyond its plans' tables, and in device memory. */
size_t batch_table_size(const struct task *task);
size_t batch_scratch_size(const struct gpu_memory *memory, const struct task *task);

/* False if the batch is full. An empty one takes any task. */
bool batch_add(struct batch *batch, struct task *task);

/*
 * Writes the tasks' JPEG tables and, to BATCH_ITEM_BYTES at `items`, the kernels' items. Counts the
 * bytes that are known beforehand into the stats.
 */
void batch_prepare(struct batch *batch, const struct gpu_memory *memory, uint8_t *items);

#endif
