#include "backend/cuda/memory.h"

void gpu_lose(const struct gpu_memory *memory)
{
    *memory->lost = true;
    if (memory->on_lost)
        memory->on_lost();
}

bool gpu_check(const struct gpu_memory *memory, cudaError_t code, const char *call,
               struct error *err)
{
    if (cuda_error_is_sticky(code))
        gpu_lose(memory);
    return cuda_check(code, call, err);
}

static bool allocate_host(const struct gpu_memory *m, struct buffer *buffer, struct error *err)
{
    const size_t size = buffer->capacity;
    void *data = NULL;
    bool ok;

    if (m->mode == MODE_PINNED || m->mode == MODE_MAPPED) {
        /* Never write-combined: encoders read these buffers, and so do some decoders. */
        ok = GPU_CALL(m, err, cudaHostAlloc, &data, size,
                      m->in_place ? cudaHostAllocMapped : cudaHostAllocDefault);
    } else if (m->mode == MODE_MANAGED) {
        /* Attached globally, the default, it would be closed to the CPU whenever any kernel ran. */
        ok = GPU_CALL(m, err, cudaMallocManaged, &data, size, cudaMemAttachHost);
    } else {
        if (!plain_allocator.allocate(NULL, buffer, err))
            return false;
        data = buffer->data;
        ok = m->mode == MODE_PAGEABLE ||
             GPU_CALL(m, err, cudaHostRegister, data, size,
                      m->in_place ? cudaHostRegisterMapped : cudaHostRegisterDefault);
        if (!ok)
            plain_allocator.release(NULL, buffer);
    }
    buffer->data = ok ? data : NULL;
    return ok;
}

static void release(void *context, struct buffer *buffer)
{
    const struct gpu_memory *m = context;
    struct error ignored;
    GPU_CALL(m, &ignored, cudaSetDevice, m->device);

    if (buffer->kind == MEMORY_DEVICE || m->mode == MODE_MANAGED)
        GPU_CALL(m, &ignored, cudaFree,
                 buffer->kind == MEMORY_DEVICE ? buffer->device : buffer->data);
    else if (m->mode == MODE_PINNED || m->mode == MODE_MAPPED)
        GPU_CALL(m, &ignored, cudaFreeHost, buffer->data);
    else if (m->mode == MODE_PAGEABLE || GPU_CALL(m, &ignored, cudaHostUnregister, buffer->data))
        plain_allocator.release(NULL, buffer); /* pages still registered must not be reused */
    buffer->data = buffer->device = NULL;
}

/* Memory that is merely believed to be pinned still works, at a quarter of the speed. So ask. */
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

static bool allocate(void *context, struct buffer *buffer, struct error *err)
{
    const struct gpu_memory *m = context;
    void *device = NULL;
    if (!GPU_CALL(m, err, cudaSetDevice, m->device)) /* each thread has its own current device */
        return false;

    if (buffer->kind == MEMORY_DEVICE) {
        if (!GPU_CALL(m, err, cudaMalloc, &device, buffer->capacity))
            return false;
        buffer->device = device;
        return true;
    }

    if (!allocate_host(m, buffer, err))
        return false;
    /* The GPU's address for host memory need not be the CPU's. */
    const bool is_mapped = m->in_place && m->mode != MODE_MANAGED;
    if (!check_type(m, buffer->data, err) ||
        (is_mapped && !GPU_CALL(m, err, cudaHostGetDevicePointer, &device, buffer->data, 0))) {
        release(context, buffer);
        return false;
    }
    buffer->device = m->mode == MODE_MANAGED ? buffer->data : device;
    return true;
}

struct allocator gpu_allocator(struct gpu_memory *memory)
{
    return (struct allocator){allocate, release, memory};
}
