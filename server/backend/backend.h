/*
 * A back end is the machine that the server works on: its CPU, and perhaps a GPU. select.h creates
 * one. The functions here are for the GPU; cpu/operations.h has the CPU's.
 *
 * To run a chain, call backend_measure(), and take its tables and scratch from the pool. Then call
 * backend_prepare(), and pass it to backend_run() in a batch.
 */
#ifndef PINPIX_BACKEND_BACKEND_H
#define PINPIX_BACKEND_BACKEND_H

#include <stdio.h>

#include "backend/operation.h"
#include "backend/options.h"
#include "backend/tuning.h"
#include "backend/watchdog.h"

/* Memory on the GPU that a client maps too. */
struct device_export {
    size_t size;
    uint8_t gpu_uuid[16]; /* processes may number the GPUs differently */
    uint8_t *address;     /* NULL while there is no memory */
};

struct backend {
    const struct backend_ops *ops;
    const char *name;   /* "cuda" or "cpu" */
    const char *memory; /* the mode in use, or "host" */
    char device[128];
    char reason[320]; /* why this back end and this mode */

    size_t device_memory; /* bytes on a discrete card; 0 where the GPU shares the host's */

    unsigned stream_count;    /* how many batches can be on the GPU at once; 0 without a GPU */
    struct gpu_tuning tuning; /* all zeros without a GPU */

    int codec_choices[SOURCE_FORMAT_COUNT]; /* as in struct backend_config */
    bool locks_whole_buffers; /* while a chain runs, the CPU may touch no part of its buffers */
    struct video *video;      /* its video decoder, or NULL; see cuda/heic/video.h */
    struct watchdog watchdog;
};

/*
 * What a back end implements. Each member is documented at the backend_*() function that calls it.
 * A back end without a GPU leaves those after `destroy` NULL.
 */
struct backend_ops {
    void (*destroy)(struct backend *backend);

    void (*measure)(const struct backend *backend, struct chain *chain);
    bool (*prepare)(struct chain *chain, struct error *err);
    bool (*run)(struct backend *backend, unsigned stream, const struct batch *batch,
                struct error *err);
    bool (*allocate)(struct backend *backend, struct buffer *buffer, struct error *err);
    void (*release)(struct backend *backend, struct buffer *buffer);
    void (*register_buffer)(struct backend *backend, struct buffer *buffer);
    bool (*unregister_buffer)(struct backend *backend, struct buffer *buffer);
    bool (*plan_export)(struct backend *backend, struct device_export *export, struct error *err);
    bool (*make_export)(struct backend *backend, struct device_export *export, int *fd,
                        struct error *err);
    void (*free_export)(struct backend *backend, struct device_export *export);
    size_t (*keep_memory)(struct backend *backend, unsigned workers, size_t most);
};

/* Destroy the pool first: its buffers come from the back end's allocator. Accepts NULL. */
void backend_destroy(struct backend *backend);

static inline bool backend_has_gpu(const struct backend *backend)
{
    return backend->stream_count > 0;
}

/* Where a codec is to run. CODEC_ON_CPU if it has no functions for the GPU, or there is no GPU. */
enum codec_choice backend_codec_choice(const struct backend *backend, const struct codec *codec);

/* The memory for an upload: the GPU's own kind, if the GPU may come to read it there. */
enum memory_kind backend_upload_kind(const struct backend *backend, bool may_be_frame);

/* The pool's allocator for GPU-visible and device memory. */
struct allocator backend_allocator(struct backend *backend);

/* Whether the GPU has failed for good; see watchdog.h. */
static inline bool backend_is_lost(const struct backend *backend)
{
    return backend->watchdog.lost;
}

/*
 * Registers a client's page-aligned buffer with the GPU, if that is possible. If it is not, chains
 * can still use the buffer, through copies.
 */
void backend_register(struct backend *backend, struct buffer *buffer);

/* False if the GPU may still reach the buffer, which must then stay mapped. */
bool backend_unregister(struct backend *backend, struct buffer *buffer);

/*
 * Describes an export of `size` bytes, rounded up to what the driver would allocate. If this back
 * end cannot export memory, the error tells a client what to use instead.
 */
bool backend_plan_export(struct backend *backend, size_t size, struct device_export *export,
                         struct error *err);

/*
 * Allocates a planned export, zeroed, and gives a descriptor for it, which the caller must close.
 * Call backend_free_export() even if this fails.
 */
bool backend_export(struct backend *backend, struct device_export *export, int *fd,
                    struct error *err);

/* No chain may be using it. The memory itself stays until the client has let go of it too. */
void backend_free_export(struct backend *backend, struct device_export *export);

/*
 * Call it once, before any work. It may keep up to `most` bytes of device memory outside the pool,
 * for video decoders. Returns how many it will.
 */
size_t backend_keep_memory(struct backend *backend, unsigned workers, size_t most);

/* The memory mode in which the back end reads this buffer, as the stats name it. */
const char *backend_memory_of(const struct backend *backend, const struct buffer *buffer);

/* Sets a chain's sizes. Operands' pool buffers may be yet to come, but a client's must be set. */
void backend_measure(const struct backend *backend, struct chain *chain);

/* Checks the chain's buffers, and writes its tables. It uses only the CPU. */
bool backend_prepare(const struct backend *backend, struct chain *chain, struct error *err);

/*
 * Runs prepared chains, which succeed or fail together. It returns once nothing uses their buffers,
 * unless the GPU is lost. One thread at a time may use each stream.
 */
bool backend_run(struct backend *backend, unsigned stream, const struct batch *batch,
                 struct error *err);

#endif
