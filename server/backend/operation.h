/*
 * The parts of a route (see pipeline/route.h). An operation reads one operand and writes another,
 * on one processor. An operand that one operation writes may be read by any number of later ones.
 */
#ifndef PINPIX_BACKEND_OPERATION_H
#define PINPIX_BACKEND_OPERATION_H

#include "base/pool.h"
#include "codec/codec.h"
#include "common/stats.h"
#include "image/plan.h"

enum processor { ON_CPU, ON_GPU };

enum operation_kind {
    OPERATION_UNPACK, /* the part of a GPU codec's decode that the CPU must do; see gpu_codec.h */
    OPERATION_DECODE,
    OPERATION_STEPS, /* all those of one pass of a plan */
    OPERATION_ENCODE,
};
enum { OPERATION_KINDS = OPERATION_ENCODE + 1 };

/* The bytes from `begin` up to `end`. */
struct byte_range {
    size_t begin, end;
};

/* A file, or pixels in the layout that the plans give. */
struct operand {
    bool has_buffer; /* false if only the GPU uses it, and it lies in a chain's scratch */
    bool gpu_uses_it;
    bool is_on_device; /* its buffer is of MEMORY_DEVICE, and `bytes` has no address */

    size_t size;           /* the most that it can hold; 0 if it comes with its buffer */
    struct buffer *buffer; /* a client's may start at any byte, and have neighbours in use */
    struct bytes bytes;    /* its place in that buffer. An encoder sets the size */

    /* The GPU back end's own. */
    struct placement {
        struct byte_range used;
        bool is_written, is_placed, is_in_place;
        size_t origin; /* where its byte 0 would be in the scratch */
    } on_gpu;
};

/* The kind of its buffer, if that comes from the pool. */
static inline enum memory_kind operand_memory(const struct operand *operand)
{
    return operand->is_on_device  ? MEMORY_DEVICE
           : operand->gpu_uses_it ? MEMORY_GPU_VISIBLE
                                  : MEMORY_PLAIN;
}

struct operation {
    enum operation_kind kind;
    enum processor processor;
    struct operand *input, *output;
    const struct plan *plan;
    const struct codec *codec; /* unless it runs steps */
    const struct source *source;
    const struct gpu_source *gpu_source; /* if a GPU codec unpacks or decodes */
    bool without_work;                   /* a codec on the CPU gets no work buffer; see codec.h */
    unsigned threads;                    /* that a decode on the CPU may use */
    struct bytes profile;                /* for an encoder to embed; may be empty */
    unsigned results;                    /* a bit for each of the file's results that needs it */

    /* Estimates of its cost: milliseconds of one core, and pixels as tuning.h counts them. */
    double cpu_ms;
    uint64_t gpu_pixels;

    /* Set by running it. If stats.fallback is set, a GPU codec gave up, and the output is void. */
    struct stats stats;
    const char *library; /* the codec's name in the stats */

    /* The GPU back end's own: where its tables and its work area lie in the scratch. */
    size_t tables, work;
    size_t first_read; /* of its input */
};

/* Consecutive operations of one route, which go to the GPU together. */
struct chain {
    struct operation *operations;
    unsigned count;

    /* backend_measure() sets these, and the caller then provides buffers that are large enough. */
    size_t table_size, scratch_size;
    struct buffer *tables;  /* MEMORY_GPU_VISIBLE */
    struct buffer *scratch; /* MEMORY_DEVICE */
};

#define FOR_OPERATIONS(op, list)                                                                   \
    for (struct operation *op = (list)->operations; op < (list)->operations + (list)->count; op++)

/* An estimate of a chain's cost: the pixels of the kind of operation that has the most. */
uint64_t chain_pixels(const struct chain *chain);

enum {
    BATCH_MAX_CHAINS = 32,
    BATCH_MAX_OPERATIONS = 96,
    BATCH_MAX_STEPS = 16 * (PARAMS_MAX_CROPS + MAX_PASSES - 1),
};

/* Chains that share one set of launches. Start with a zeroed one. */
struct batch {
    struct chain *chains[BATCH_MAX_CHAINS];
    unsigned count, operation_count, step_count;
};

/* False if the chain does not fit or suit the batch. Any route's chain fits an empty batch. */
bool batch_add(struct batch *batch, struct chain *chain);

#endif
