#include "backend/backend.h"

void backend_destroy(struct backend *backend)
{
    if (!backend)
        return;
    watchdog_stop(&backend->watchdog);
    backend->ops->destroy(backend);
}

enum codec_choice backend_codec_choice(const struct backend *backend, const struct codec *codec)
{
    for (size_t i = 0; i < SOURCE_FORMAT_COUNT; i++)
        if (all_codecs[i] == codec && codec->gpu && backend_has_gpu(backend))
            return backend->codec_choices[i];
    return CODEC_ON_CPU;
}

enum memory_kind backend_upload_kind(const struct backend *backend, bool may_be_frame)
{
    bool is_for_gpu = may_be_frame && backend_has_gpu(backend);
    for (size_t i = 0; i < SOURCE_FORMAT_COUNT && !is_for_gpu; i++)
        is_for_gpu = backend_codec_choice(backend, all_codecs[i]) != CODEC_ON_CPU;
    return is_for_gpu ? MEMORY_GPU_VISIBLE : MEMORY_PLAIN;
}

static bool allocate(void *context, struct buffer *buffer, struct error *err)
{
    struct backend *backend = context;
    struct watched_call call;
    if (!watchdog_enter(&backend->watchdog, &call, err))
        return false;
    const bool ok = backend->ops->allocate(backend, buffer, err);
    watchdog_leave(&backend->watchdog, &call);
    return ok;
}

static void release(void *context, struct buffer *buffer)
{
    struct backend *backend = context;
    struct watched_call call;
    struct error ignored;
    if (!watchdog_enter(&backend->watchdog, &call, &ignored))
        return;
    backend->ops->release(backend, buffer);
    watchdog_leave(&backend->watchdog, &call);
}

struct allocator backend_allocator(struct backend *backend)
{
    return (struct allocator){allocate, release, backend, &backend->watchdog.lost};
}

void backend_register(struct backend *backend, struct buffer *buffer)
{
    struct watched_call call;
    struct error ignored;
    if (!backend->ops->register_buffer || !watchdog_enter(&backend->watchdog, &call, &ignored))
        return;
    backend->ops->register_buffer(backend, buffer);
    watchdog_leave(&backend->watchdog, &call);
}

bool backend_unregister(struct backend *backend, struct buffer *buffer)
{
    struct watched_call call;
    struct error ignored;
    if (!watchdog_enter(&backend->watchdog, &call, &ignored))
        return false;
    const bool ok = !buffer->registered || backend->ops->unregister_buffer(backend, buffer);
    watchdog_leave(&backend->watchdog, &call);
    return ok;
}

static bool refuse_export(const char *reason, struct error *err)
{
    return FAIL(err, STATUS_BAD_REQUEST,
                "this server cannot share GPU memory (%s): use a shared buffer in host memory, "
                "from pinpix_buffer_new()",
                reason);
}

bool backend_plan_export(struct backend *backend, size_t size, struct device_export *export,
                         struct error *err)
{
    struct watched_call call;
    struct error why;
    *export = (struct device_export){.size = size};
    if (!backend->ops->plan_export)
        return refuse_export("it runs on the CPU", err);
    if (!watchdog_enter(&backend->watchdog, &call, err))
        return false;
    const bool ok = backend->ops->plan_export(backend, export, &why);
    watchdog_leave(&backend->watchdog, &call);
    return ok || refuse_export(why.message, err);
}

bool backend_export(struct backend *backend, struct device_export *export, int *fd,
                    struct error *err)
{
    struct watched_call call;
    if (!watchdog_enter(&backend->watchdog, &call, err))
        return false;
    const bool ok = backend->ops->make_export(backend, export, fd, err);
    watchdog_leave(&backend->watchdog, &call);
    return ok;
}

void backend_free_export(struct backend *backend, struct device_export *export)
{
    struct watched_call call;
    struct error ignored;
    if (!export->address || !watchdog_enter(&backend->watchdog, &call, &ignored))
        return;
    backend->ops->free_export(backend, export);
    watchdog_leave(&backend->watchdog, &call);
}

size_t backend_keep_memory(struct backend *backend, unsigned workers, size_t most)
{
    const size_t kept = backend->video ? backend->ops->keep_memory(backend, workers, most) : 0;
    if (!kept)
        backend->codec_choices[SOURCE_FORMAT_heic] = CODEC_ON_CPU;
    return kept;
}

const char *backend_memory_of(const struct backend *backend, const struct buffer *buffer)
{
    if (buffer->origin == ORIGIN_DEVICE)
        return "device";
    if (buffer->origin == ORIGIN_POOL || !backend->ops->register_buffer)
        return backend->memory;
    return choice_name(memory_modes, buffer->registered ? MODE_REGISTERED : MODE_PAGEABLE);
}

void backend_measure(const struct backend *backend, struct chain *chain)
{
    backend->ops->measure(backend, chain);
}

static bool buffer_fits(const struct buffer *buffer, enum memory_kind kind, size_t size)
{
    return buffer && (buffer->origin != ORIGIN_POOL || buffer->kind == kind) &&
           buffer->capacity >= size;
}

static bool operand_fits(const struct operand *operand)
{
    const struct buffer *buffer = operand->buffer;
    return !operand->has_buffer ||
           (buffer &&
            buffer_fits(buffer, operand->is_on_device ? MEMORY_DEVICE : MEMORY_GPU_VISIBLE,
                        operand->bytes.data - buffer->data + operand->on_gpu.used.end));
}

/* A route's chains may share operands, so each is measured again when its turn has come. */
bool backend_prepare(const struct backend *backend, struct chain *chain, struct error *err)
{
    backend_measure(backend, chain);
    bool fit = buffer_fits(chain->tables, MEMORY_GPU_VISIBLE, chain->table_size) &&
               buffer_fits(chain->scratch, MEMORY_DEVICE, chain->scratch_size);
    FOR_OPERATIONS (op, chain)
        fit &= operand_fits(op->input) && operand_fits(op->output);
    return fit ? backend->ops->prepare(chain, err)
               : FAIL(err, STATUS_INTERNAL, "a chain's buffers do not fit its operations");
}

bool backend_run(struct backend *backend, unsigned stream, const struct batch *batch,
                 struct error *err)
{
    struct watched_call call;
    if (!watchdog_enter(&backend->watchdog, &call, err))
        return false;
    const bool ok = backend->ops->run(backend, stream, batch, err);
    watchdog_leave(&backend->watchdog, &call);
    return ok;
}
