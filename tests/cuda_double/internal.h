/* What the double's files share. */
#ifndef PINPIX_TESTS_DOUBLE_INTERNAL_H
#define PINPIX_TESTS_DOUBLE_INTERNAL_H

#include <pthread.h>

#include "cuda_double/double.h"

struct model {
    const char *key, *name;
    int count, driver, major, minor, multiprocessors, clock_mhz;
    bool integrated, can_register, concurrent_managed, can_export;
};

/* The simulated device. `lock` guards the other members, and the lists in the double's files. */
extern struct simulation {
    pthread_mutex_t lock;
    const struct model *model;
    struct double_counts counts;
    bool pins;
} simulation;

/* Begins every runtime call: returns the error to fail it with, if any. */
cudaError_t enter(const char *call);

/* The same for calls that act on the current device, which the thread must have chosen. */
cudaError_t enter_device(const char *call);

#define ENTER(how)                                                                                 \
    do {                                                                                           \
        const cudaError_t injected = how(__func__);                                                \
        if (injected)                                                                              \
            return injected;                                                                       \
    } while (0)

_Noreturn void violation(const char *format, ...) PRINTF_LIKE(1);

int servers_device(void);
bool waits_sleep(void);
void count_live(int change);

/*
 * Translates an address that a copy or a kernel uses into one that the double can use. It checks
 * the range, and that managed memory is attached to the stream.
 */
uint8_t *resolve(cudaStream_t stream, const void *address, size_t size, bool by_kernel);

bool is_device_memory(const void *address);

/*
 * The life of a range of device addresses, in order. The range takes over `backing`, which is from
 * mmap(). Streams may use it only while it is open.
 */
void *range_reserve(size_t size);
void range_map(void *address, size_t size, uint8_t *backing);
void range_open(void *address, size_t size);
void range_unmap(void *address, size_t size);
void range_free(void *address, size_t size);

/*
 * The three stages of attaching managed memory: the call is queued, the stream reaches it, and the
 * stream is synchronised.
 */
void managed_close(const void *address);
void managed_attach(cudaStream_t stream, const void *address, unsigned flags);
void managed_reopen(cudaStream_t stream);

/* Counts queued kernels. While there are any, the CPU faults on globally attached memory. */
void managed_count_kernels(int change);

/* The multiprocessors of a green context. */
struct partition {
    int multiprocessors;
    unsigned streams;
};

/* A stream in a green context, or with NULL on the whole device. */
cudaStream_t stream_new(struct partition *partition);
int stream_multiprocessors(cudaStream_t stream);

/* Queues run(stream, a copy of the `size` bytes at `argument`). */
void stream_queue(cudaStream_t stream, void (*run)(cudaStream_t, void *), const void *argument,
                  size_t size);

/* kernels.c */

/* Items are read from device memory when the stream gets to them, so a late or short copy shows. */
struct queued {
    void (*run)(cudaStream_t stream, void *item);
    const void *items;
    size_t item_size;
    unsigned count;
};

struct launch_context;
cudaError_t queue_items(const struct launch_context *context, struct queued queued);

/* As resolve(), for what must lie in device memory. */
void *on_device(cudaStream_t stream, const void *address, size_t size);

#endif
