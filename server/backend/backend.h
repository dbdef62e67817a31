/* What runs a plan's ops: the GPU or the CPU, behind one interface. */
#ifndef PINPIX_BACKEND_BACKEND_H
#define PINPIX_BACKEND_BACKEND_H

#include <stdio.h>

#include "base/pool.h"
#include "common/stats.h"
#include "image/jpeg_header.h"
#include "image/plan.h"

enum backend_kind { BACKEND_AUTO, BACKEND_CUDA, BACKEND_CPU };

enum memory_mode {
    MODE_AUTO,
    MODE_PINNED,
    MODE_MAPPED,
    MODE_MANAGED,
    MODE_REGISTERED,
    MODE_PAGEABLE,
    MODE_COUNT,
};

enum jpeg_side { JPEG_AUTO, JPEG_ON_CPU, JPEG_ON_GPU };

extern const struct choice backend_kinds[], memory_modes[], jpeg_sides[];

struct backend_config {
    int kind;   /* enum backend_kind */
    int memory; /* enum memory_mode */
    int device;
    int jpeg_codec;        /* enum jpeg_side */
    int workers;           /* cores that will feed it */
    void (*on_lost)(void); /* may be NULL; called on whichever thread sets backend.lost */
};

enum { TASK_MAX_OUTPUTS = 16 };

/* Plans that read one source, which then crosses the bus once. Each plan has at least one op. */
struct task {
    struct task_output {
        const struct plan *plan;
        struct buffer *buffer;
        struct stats *stats; /* run() adds its times and bytes */

        /* The back end also encodes it. The buffer holds `jpeg`, and gets `encoded` bytes more. */
        bool encodes;
        const struct jpeg_header *jpeg;
        size_t encoded;
    } outputs[TASK_MAX_OUTPUTS];
    unsigned count;

    /* Pixels; or if `jpeg` is set, the bytes after that header, for the back end to decode. */
    struct view source;
    const struct jpeg_header *jpeg;
    struct bytes scan;

    struct buffer *source_buffer; /* in which those lie, at any alignment */
    struct buffer *tables;        /* every plan's, in order, then the back end's own */
    struct buffer *scratch;

    /* Set by a run that found the JPEG work irregular. No output is valid; libjpeg must decide. */
    const char *refusal;
};

struct task_needs {
    size_t tables, scratch;
};

struct backend {
    const struct backend_ops *ops;
    const char *name;   /* "cuda" or "cpu" */
    const char *memory; /* the mode in use, or "host" */
    char device[128];
    char reason[320]; /* why this back end and this mode */

    enum memory_kind image_kind; /* of sources, outputs and tables */
    enum memory_kind scratch_kind;
    struct allocator allocator; /* for shared and device memory */
    unsigned threads_per_core;  /* over 1 if run() mostly sleeps */
    enum jpeg_side jpeg_codec;  /* JPEG_ON_CPU if the back end has no codec */
    bool lends_whole_buffers;   /* while a task runs, the CPU may touch no part of its buffers */
    size_t device_memory;       /* a discrete card's; 0 if there is no memory but the host's */

    /* The GPU may still touch buffers that it was given. Never reuse them; restart the process. */
    _Atomic bool lost;
};

struct backend_ops {
    /* The back end's own. Of the task's buffers, only a client's need be there yet. */
    struct task_needs (*needs)(const struct backend *backend, const struct task *task);

    /* Returns once nothing uses the task's buffers, even on error, unless it sets `lost`. */
    bool (*run)(struct backend *backend, struct task *task, struct error *err);

    void (*destroy)(struct backend *backend);

    /* See backend_adopt(). NULL if the back end can use any memory as it is. */
    void (*adopt)(struct backend *backend, struct buffer *buffer);
    bool (*disown)(struct backend *backend, struct buffer *buffer);

    /* The limits of its JPEG codec, if it has one. */
    bool (*can_decode)(const struct jpeg_header *header, size_t scan_size);
    bool (*can_encode)(const struct layout *layout);
};

/* Chooses and starts a back end, or fails if the one asked for cannot run. */
struct backend *backend_create(const struct backend_config *config, struct error *err);

/* Destroy the pool first: its buffers come from the back end's allocator. Accepts NULL. */
void backend_destroy(struct backend *backend);

/*
 * Readies a client's page-aligned buffer, of kind MEMORY_OUTSIDE, for tasks: registers it with the
 * GPU if that is possible, and else leaves it to be copied. Sets its `mode` to say which.
 */
void backend_adopt(struct backend *backend, struct buffer *buffer);

/* False if the GPU may still reach the buffer, which must then stay mapped. */
bool backend_disown(struct backend *backend, struct buffer *buffer);

size_t task_plan_table_size(const struct task *task);

/* The sizes of a task's `tables` and `scratch`. */
struct task_needs backend_needs(const struct backend *backend, const struct task *task);

/* Checks the buffers against the plans, writes the tables, and runs. Thread-safe. */
bool backend_run(struct backend *backend, struct task *task, struct error *err);

/* Prints the machine's abilities and each memory mode's measured speed. */
bool backend_probe(const struct backend_config *config, FILE *out, struct error *err);

#endif
