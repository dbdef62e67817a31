/* What the double's files share. */
#ifndef PINPIX_TESTS_DOUBLE_INSIDE_H
#define PINPIX_TESTS_DOUBLE_INSIDE_H

#include <pthread.h>

#include "double/double.h"

struct model {
    const char *key, *name;
    int count, driver, major, minor, multiprocessors;
    bool integrated, can_register, concurrent_managed;
};

/* All under `lock`. */
extern struct world {
    pthread_mutex_t lock;
    const struct model *model;
    struct double_counts counts;
    bool pins;
} world;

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

_Noreturn void breach(const char *format, ...) PRINTF_LIKE(1);

bool waits_sleep(void);
void count_live(int change);

/* Where bytes that a stream's copy or kernel uses really are. Checks range and attachment. */
uint8_t *resolve(cudaStream_t stream, const void *address, size_t size, bool by_kernel);

bool is_device_memory(const void *address);

/* Attachment, in three steps: when it is queued, when it happens, and when the CPU may know. */
void managed_close(const void *address);
void managed_attach(cudaStream_t stream, const void *address, unsigned flags);
void managed_reopen(cudaStream_t stream);

/* Counts queued kernels. While there are any, globally attached memory is closed. */
void managed_count_kernels(int change);

/* Queues run(stream, a copy of the `size` bytes at `argument`). */
void stream_queue(cudaStream_t stream, void (*run)(cudaStream_t, void *), const void *argument,
                  size_t size);

#endif
