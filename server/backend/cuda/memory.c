#include "backend/cuda/memory.h"

bool gpu_check(const struct gpu_memory *memory, cudaError_t code, const char *call,
               struct error *err)
{
    if (cuda_error_is_sticky(code))
        watchdog_report_loss(memory->watchdog);
    return cuda_check(code, call, err);
}

/*
 * Asks the driver whether a buffer has the type that the mode needs. Memory that is wrongly
 * believed to be pinned gives no error: it only copies at a quarter of the speed.
 */
static bool check_type(const struct gpu_memory *m, const void *data, struct error *err)
{
    static const char *const names[] = {"pageable", "pinned", "device", "managed"};
    const enum cudaMemoryType expected = m->mode == MODE_PAGEABLE  ? cudaMemoryTypeUnregistered
                                         : m->mode == MODE_MANAGED ? cudaMemoryTypeManaged
                                                                   : cudaMemoryTypeHost;
    struct cudaPointerAttributes attributes;
    const cudaError_t code = cudaPointerGetAttributes(&attributes, data);
    if (code == cudaErrorInvalidValue) { /* how releases before CUDA 11 say "pageable" */
        cudaGetLastError();
        attributes.type = cudaMemoryTypeUnregistered;
    } else if (!gpu_check(m, code, "cudaPointerGetAttributes", err)) {
        return false;
    }
    return attributes.type == expected ||
           FAIL(err, STATUS_INTERNAL, "the driver says that a buffer for %s mode is %s memory",
                choice_name(memory_modes, m->mode), names[attributes.type % COUNT_OF(names)]);
}

/* Checks new host memory, and finds its address on the GPU, which need not be the CPU's. */
static bool verify(const struct gpu_memory *m, struct buffer *buffer, struct error *err)
{
    void *device = m->mode == MODE_MANAGED ? buffer->data : NULL;
    if (!check_type(m, buffer->data, err) ||
        (m->has_device_address && !device &&
         !GPU_CALL(m, err, cudaHostGetDevicePointer, &device, buffer->data, 0)))
        return false;
    buffer->device = device;
    buffer->in_place = m->in_place;
    return true;
}

/* Each thread has its own current device. */
static bool choose_device(const struct gpu_memory *m, struct error *err)
{
    return GPU_CALL(m, err, cudaSetDevice, m->device);
}

bool gpu_unregister(const struct gpu_memory *m, struct buffer *buffer)
{
    struct error ignored;
    choose_device(m, &ignored);
    buffer->device = NULL;
    buffer->in_place = false;
    return GPU_CALL(m, &ignored, cudaHostUnregister, buffer->data);
}

/* Without the read-only flag, which came with CUDA 11.1, the driver refuses read-only pages. */
static unsigned register_flags(const struct gpu_memory *m, const struct buffer *buffer)
{
    unsigned flags = m->has_device_address ? cudaHostRegisterMapped : cudaHostRegisterDefault;
#ifdef cudaHostRegisterReadOnly
    flags |= buffer->read_only ? cudaHostRegisterReadOnly : 0;
#else
    (void)buffer;
#endif
    return flags;
}

bool gpu_register(const struct gpu_memory *m, struct buffer *buffer, struct error *err)
{
    if (!choose_device(m, err) || !GPU_CALL(m, err, cudaHostRegister, buffer->data,
                                            buffer->capacity, register_flags(m, buffer)))
        return false;
    if (verify(m, buffer, err))
        return true;
    if (!gpu_unregister(m, buffer))
        watchdog_report_loss(m->watchdog);
    return false;
}

static bool is_ordinary(const struct gpu_memory *m, const struct buffer *buffer)
{
    return buffer->kind == MEMORY_GPU_VISIBLE &&
           (m->mode == MODE_REGISTERED || m->mode == MODE_PAGEABLE);
}

void gpu_release(const struct gpu_memory *m, struct buffer *buffer)
{
    struct error ignored;
    if (is_ordinary(m, buffer)) {
        if (m->mode == MODE_PAGEABLE || gpu_unregister(m, buffer))
            plain_allocator.release(NULL, buffer);
    } else {
        choose_device(m, &ignored);
        if (buffer->kind == MEMORY_DEVICE || m->mode == MODE_MANAGED)
            GPU_CALL(m, &ignored, cudaFree, buffer->data ? buffer->data : buffer->device);
        else
            GPU_CALL(m, &ignored, cudaFreeHost, buffer->data);
    }
    buffer->data = buffer->device = NULL;
}

static bool allocate_ordinary(const struct gpu_memory *m, struct buffer *buffer, struct error *err)
{
    if (!plain_allocator.allocate(NULL, buffer, err))
        return false;
    if (m->mode == MODE_PAGEABLE ? verify(m, buffer, err) : gpu_register(m, buffer, err))
        return true;
    plain_allocator.release(NULL, buffer);
    buffer->data = NULL;
    return false;
}

/* It is never write-combined, because that makes reads slow, and codecs read it. */
static bool pin(const struct gpu_memory *m, void **address, size_t size, struct error *err)
{
    return GPU_CALL(m, err, cudaHostAlloc, address, size,
                    m->has_device_address ? cudaHostAllocMapped : cudaHostAllocDefault);
}

bool gpu_allocate_pinned(const struct gpu_memory *m, size_t size, struct buffer *buffer,
                         struct error *err)
{
    buffer->capacity = size;
    return pin(m, (void **)&buffer->data, size, err) &&
           (!m->has_device_address ||
            GPU_CALL(m, err, cudaHostGetDevicePointer, (void **)&buffer->device, buffer->data, 0));
}

void gpu_free_pinned(struct buffer *buffer)
{
    if (buffer->data)
        cudaFreeHost(buffer->data);
}

bool gpu_allocate(const struct gpu_memory *m, struct buffer *buffer, struct error *err)
{
    const size_t size = buffer->capacity;
    void *address = NULL;
    if (!choose_device(m, err))
        return false;
    if (is_ordinary(m, buffer))
        return allocate_ordinary(m, buffer, err);

    if (buffer->kind == MEMORY_DEVICE) {
        if (GPU_CALL(m, err, cudaMalloc, &address, size))
            buffer->device = address;
        return buffer->device != NULL;
    }
    /*
     * Managed memory starts attached to the host. With the default, global attachment, a Jetson's
     * CPU could not touch it while any kernel runs.
     */
    const bool allocated = m->mode == MODE_MANAGED ? GPU_CALL(m, err, cudaMallocManaged, &address,
                                                              size, cudaMemAttachHost)
                                                   : pin(m, &address, size, err);
    if (!allocated)
        return false;
    buffer->data = address;
    if (verify(m, buffer, err))
        return true;
    gpu_release(m, buffer);
    return false;
}
