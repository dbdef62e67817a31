#include "backend/cuda/partition.h"

/* Green contexts came with CUDA 12.4, and cuGreenCtxStreamCreate() with 12.5. */
#define GREEN_VERSION 12050

#if CUDART_VERSION >= GREEN_VERSION

#include "backend/cuda/driver.h"

static bool create_context(struct gpu_partition *partition, int index, int wanted,
                           struct error *err)
{
    int driver = 0;
    cudaDriverGetVersion(&driver);
    if (driver < GREEN_VERSION)
        return FAIL(err, STATUS_BAD_PARAMETER,
                    "it needs CUDA 12.5 or later, and the driver supports only %d.%d",
                    driver / 1000, driver % 1000 / 10);

    CUdevice device;
    CUdevResource whole = {0}, part = {0};
    unsigned parts = 1;
    if (!DRIVER_CALL(err, cuDeviceGet, &device, index) ||
        !DRIVER_CALL(err, cuDeviceGetDevResource, device, &whole, CU_DEV_RESOURCE_TYPE_SM) ||
        !DRIVER_CALL(err, cuDevSmResourceSplitByCount, &part, &parts, &whole, NULL, 0, wanted))
        return false;
    if (!parts)
        return FAIL(err, STATUS_BAD_PARAMETER, "the driver cannot set so many apart");

    CUdevResourceDesc description; /* CUDA has no call that frees one */
    partition->multiprocessors = (int)part.sm.smCount;
    return DRIVER_CALL(err, cuDevResourceGenerateDesc, &description, &part, 1) &&
           DRIVER_CALL(err, cuGreenCtxCreate, &partition->context, description, device,
                       CU_GREEN_CTX_DEFAULT_STREAM);
}

#else

#define DRIVER_CALL(err, ...) ((void)(err), false) /* not reached: there is never a context */

static bool create_context(struct gpu_partition *partition, int index, int wanted,
                           struct error *err)
{
    (void)partition, (void)index, (void)wanted;
    return FAIL(err, STATUS_BAD_PARAMETER,
                "it needs CUDA 12.5 or later, and this pinpixd was built with %d.%d",
                CUDART_VERSION / 1000, CUDART_VERSION % 1000 / 10);
}

#endif

bool gpu_partition_open(struct gpu_partition *partition, const struct device *device, int wanted,
                        struct error *err)
{
    *partition = (struct gpu_partition){.multiprocessors = device->multiprocessors};
    if (wanted > device->multiprocessors)
        return FAIL(err, STATUS_BAD_PARAMETER, "--multiprocessors %d is too many: %s has %d",
                    wanted, device->name, device->multiprocessors);
    if (!wanted || wanted == device->multiprocessors ||
        create_context(partition, device->index, wanted, err))
        return true;
    error_prefix(err, "cannot use --multiprocessors %d", wanted);
    return false;
}

void gpu_partition_close(struct gpu_partition *partition)
{
    struct error ignored;
    if (partition->context)
        (void)DRIVER_CALL(&ignored, cuGreenCtxDestroy, partition->context);
}

bool gpu_partition_new_stream(const struct gpu_partition *partition, bool has_priority,
                              cudaStream_t *stream, struct error *err)
{
    const int priority = has_priority ? -1 : 0; /* in CUDA, the lower number goes first */

    /* A blocking stream would wait for whatever any library put on the default one. */
    if (partition->context)
        return DRIVER_CALL(err, cuGreenCtxStreamCreate, stream, partition->context,
                           CU_STREAM_NON_BLOCKING, priority);
    return CUDA_CALL(err, cudaStreamCreateWithPriority, stream, cudaStreamNonBlocking, priority);
}
