#include "backend/cuda/export.h"

#include <string.h>

#include "backend/cuda/driver.h"

static CUmemAllocationProp exportable_on(int device)
{
    return (CUmemAllocationProp){.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                 .requestedHandleTypes = CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR,
                                 .location = {.type = CU_MEM_LOCATION_TYPE_DEVICE, .id = device}};
}

static bool check_support(CUdevice device, struct error *err)
{
    int maps = 0, exports = 0;
    if (!DRIVER_CALL(err, cuDeviceGetAttribute, &maps,
                     CU_DEVICE_ATTRIBUTE_VIRTUAL_ADDRESS_MANAGEMENT_SUPPORTED, device) ||
        !DRIVER_CALL(err, cuDeviceGetAttribute, &exports,
                     CU_DEVICE_ATTRIBUTE_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR_SUPPORTED, device))
        return false;
    return (maps && exports) || FAIL(err, STATUS_INTERNAL, "its driver cannot export memory");
}

bool gpu_plan_export(const struct gpu_memory *m, struct device_export *export, struct error *err)
{
    const CUmemAllocationProp properties = exportable_on(m->device);
    CUdevice device;
    CUuuid uuid;
    size_t granularity;
    if (!GPU_CALL(m, err, cudaSetDevice, m->device) ||
        !DRIVER_CALL(err, cuDeviceGet, &device, m->device) || !check_support(device, err) ||
        !DRIVER_CALL(err, cuDeviceGetUuid, &uuid, device) ||
        !DRIVER_CALL(err, cuMemGetAllocationGranularity, &granularity, &properties,
                     CU_MEM_ALLOC_GRANULARITY_MINIMUM))
        return false;
    export->size = ROUND_UP(export->size, granularity);
    memcpy(export->gpu_uuid, uuid.bytes, sizeof export->gpu_uuid);
    return true;
}

/* Gives the memory an address. Nothing may use that before grant_access(). */
static bool map(CUmemGenericAllocationHandle handle, struct device_export *export,
                struct error *err)
{
    CUdeviceptr address;
    struct error ignored;
    if (!DRIVER_CALL(err, cuMemAddressReserve, &address, export->size, 0, 0, 0))
        return false;
    if (!DRIVER_CALL(err, cuMemMap, address, export->size, 0, handle, 0)) {
        (void)DRIVER_CALL(&ignored, cuMemAddressFree, address, export->size);
        return false;
    }
    export->address = (uint8_t *)(uintptr_t)address;
    return true;
}

static bool grant_access(CUmemLocation gpu, const struct device_export *export, struct error *err)
{
    const CUmemAccessDesc access = {gpu, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    return DRIVER_CALL(err, cuMemSetAccess, (uintptr_t) export->address, export->size, &access, 1);
}

/* The streams that run batches each belong to another thread, so this makes one of its own. */
static bool clear(const struct gpu_memory *m, const struct gpu_partition *partition,
                  const struct device_export *export, struct error *err)
{
    cudaStream_t stream;
    if (!gpu_partition_new_stream(partition, false, &stream, err))
        return false;
    const bool queued = GPU_CALL(m, err, cudaMemsetAsync, export->address, 0, export->size, stream);
    const bool done = queued && GPU_CALL(m, err, cudaStreamSynchronize, stream);
    struct error later;
    if (queued && !done && !GPU_CALL(m, &later, cudaStreamSynchronize, stream))
        watchdog_report_loss(m->watchdog);
    else
        cudaStreamDestroy(stream);
    return done;
}

bool gpu_export(const struct gpu_memory *m, const struct gpu_partition *partition,
                struct device_export *export, int *fd, struct error *err)
{
    const CUmemAllocationProp properties = exportable_on(m->device);
    CUmemGenericAllocationHandle handle;
    if (!GPU_CALL(m, err, cudaSetDevice, m->device) ||
        !DRIVER_CALL(err, cuMemCreate, &handle, export->size, &properties, 0))
        return false;

    const bool ok = map(handle, export, err) && grant_access(properties.location, export, err) &&
                    clear(m, partition, export, err) &&
                    DRIVER_CALL(err, cuMemExportToShareableHandle, fd, handle,
                                CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR, 0);
    /* From here on, the memory lives for as long as any process has a mapping or a descriptor. */
    struct error ignored;
    (void)DRIVER_CALL(&ignored, cuMemRelease, handle);
    return ok;
}

void gpu_free_export(const struct gpu_memory *m, struct device_export *export)
{
    const CUdeviceptr address = (uintptr_t) export->address;
    struct error ignored;
    GPU_CALL(m, &ignored, cudaSetDevice, m->device);
    if (DRIVER_CALL(&ignored, cuMemUnmap, address, export->size))
        (void)DRIVER_CALL(&ignored, cuMemAddressFree, address, export->size);
    export->address = NULL;
}
