/* Starts the CUDA back end, and connects its parts to struct backend_ops. */
#include "backend/cuda/cuda.h"

#include <stdlib.h>
#include <string.h>

#include "backend/cuda/export.h"
#include "backend/cuda/heic/video.h"
#include "backend/cuda/scratch.h"
#include "backend/cuda/stream.h"
#include "base/log.h"

struct cuda_backend {
    struct backend base;
    struct gpu_partition partition;
    struct gpu_memory memory;
    struct gpu_memory registered; /* for clients' buffers */
    struct gpu_stream streams[MAX_STREAMS];
    struct gpu_activity activity;
};

static struct cuda_backend *cuda_of(const struct backend *backend)
{
    return CONTAINER_OF(backend, struct cuda_backend, base);
}

static void measure(const struct backend *backend, struct chain *chain)
{
    scratch_lay_out(chain, &cuda_of(backend)->memory);
}

static bool prepare(struct chain *chain, struct error *err)
{
    FOR_OPERATIONS (op, chain)
        if (!launcher_of(op)->prepare(op, chain->tables->data + op->tables, err))
            return false;
    return true;
}

static bool run(struct backend *backend, unsigned stream, const struct batch *batch,
                struct error *err)
{
    return gpu_stream_run(&cuda_of(backend)->streams[stream], batch, err);
}

static bool allocate(struct backend *backend, struct buffer *buffer, struct error *err)
{
    return gpu_allocate(&cuda_of(backend)->memory, buffer, err);
}

static void release(struct backend *backend, struct buffer *buffer)
{
    gpu_release(&cuda_of(backend)->memory, buffer);
}

static void register_buffer(struct backend *backend, struct buffer *buffer)
{
    const struct gpu_memory *memory = &cuda_of(backend)->registered;
    struct error why;
    if (memory->mode != MODE_REGISTERED)
        return;
    buffer->registered = gpu_register(memory, buffer, &why);
    if (!buffer->registered)
        log_warning("a shared buffer will be copied: %s", why.message);
}

static bool unregister_buffer(struct backend *backend, struct buffer *buffer)
{
    return gpu_unregister(&cuda_of(backend)->registered, buffer);
}

static bool plan_export(struct backend *backend, struct device_export *export, struct error *err)
{
    return gpu_plan_export(&cuda_of(backend)->memory, export, err);
}

static bool make_export(struct backend *backend, struct device_export *export, int *fd,
                        struct error *err)
{
    struct cuda_backend *cuda = cuda_of(backend);
    return gpu_export(&cuda->memory, &cuda->partition, export, fd, err);
}

static void free_export(struct backend *backend, struct device_export *export)
{
    gpu_free_export(&cuda_of(backend)->memory, export);
}

static size_t keep_memory(struct backend *backend, unsigned workers, size_t most)
{
    return video_set_limit(backend->video, workers, most);
}

static void destroy(struct backend *backend)
{
    struct cuda_backend *cuda = cuda_of(backend);
    for (unsigned i = 0; i < backend->stream_count; i++)
        gpu_stream_close(&cuda->streams[i]);
    video_close(backend->video);
    gpu_partition_close(&cuda->partition);
    free(cuda);
}

/* A driver may refuse a mode that the device's attributes allow. Find that out at start-up. */
static bool try_allocation(const struct gpu_memory *memory, struct error *err)
{
    struct buffer buffer = {.capacity = pool_class_size(1), .kind = MEMORY_GPU_VISIBLE};
    if (!gpu_allocate(memory, &buffer, err))
        return false;
    gpu_release(memory, &buffer);
    return true;
}

static struct gpu_memory memory_for(const struct device *device, enum memory_mode mode,
                                    struct backend *backend)
{
    /* Even where pixels are copied, the copier's kernel and the encoders reach the host. */
    const bool in_place = device_works_in_place(device, mode);
    const bool is_mapped = in_place || (device->can_map && mode != MODE_PAGEABLE);
    return (struct gpu_memory){device->index, mode, is_mapped, in_place, &backend->watchdog};
}

static bool load_kernels(const struct launcher *launcher, struct error *err)
{
    return !launcher || cuda_check(launcher->load(), "loading the kernels", err);
}

static bool load_all_kernels(struct error *err)
{
    bool ok = cuda_check(load_copy_kernel(), "loading the kernels", err) &&
              load_kernels(&steps_launcher, err);
    for (size_t i = 0; ok && i < SOURCE_FORMAT_COUNT; i++) {
        const struct gpu_codec *codec = all_codecs[i]->gpu;
        ok = !codec || (load_kernels(codec->decoder, err) && load_kernels(codec->encoder, err));
    }
    return ok;
}

/* The log, the status and every result's stats give this name. */
static void name_device(struct cuda_backend *cuda, const struct device *device)
{
    char *name = cuda->base.device;
    if (cuda->partition.context)
        snprintf(name, sizeof cuda->base.device, "%.80s (%d of %d multiprocessors)", device->name,
                 cuda->partition.multiprocessors, device->multiprocessors);
    else
        snprintf(name, sizeof cuda->base.device, "%s", device->name);
}

static bool start(struct cuda_backend *cuda, const struct backend_config *config, struct error *err)
{
    static const struct backend_ops ops = {
        destroy,         measure,           prepare,     run,         allocate,    release,
        register_buffer, unregister_buffer, plan_export, make_export, free_export, keep_memory};
    struct device device;
    if (!device_open(&device, config->device, err) ||
        !gpu_partition_open(&cuda->partition, &device, config->multiprocessors, err))
        return false;

    const char *reason = "--memory chose it";
    const enum memory_mode mode =
        config->memory ? (enum memory_mode)config->memory : device_best_mode(&device, &reason);
    if (!device_supports(&device, mode))
        return FAIL(err, STATUS_BAD_PARAMETER, "%s does not support --memory %s", device.name,
                    choice_name(memory_modes, mode));

    struct backend *base = &cuda->base;
    *base = (struct backend){
        .ops = &ops,
        .name = "cuda",
        .memory = choice_name(memory_modes, mode),
        .tuning = gpu_tuning_for(cuda->partition.multiprocessors, device.clock_khz),
        .locks_whole_buffers = mode == MODE_MANAGED,
        .device_memory = device.integrated ? 0 : device.memory,
    };
    name_device(cuda, &device);
    snprintf(base->reason, sizeof base->reason, "%s", reason);
    memcpy(base->codec_choices, config->codec_choices, sizeof base->codec_choices);
    cuda->memory = memory_for(&device, mode, base);
    cuda->registered =
        memory_for(&device, device.can_register ? MODE_REGISTERED : MODE_PAGEABLE, base);

    bool ok = load_all_kernels(err) && try_allocation(&cuda->memory, err);
    cuda->activity.most_polling = DIV_UP(config->workers, 2);
    for (unsigned i = 0; ok && i < MIN(config->workers + 1U, base->tuning.streams); i++)
        ok = gpu_stream_open(&cuda->streams[base->stream_count++], &cuda->memory, &cuda->partition,
                             i == PRIORITY_STREAM, &cuda->activity, err);

    struct error why;
    const int heic = base->codec_choices[SOURCE_FORMAT_heic];
    if (ok && heic != CODEC_ON_CPU && !(base->video = video_open(&cuda->memory, &why)) &&
        heic == CODEC_ON_GPU)
        log_warning("--heic-codec gpu: %s, so libde265 does it all", why.message);
    return ok;
}

bool cuda_is_present(struct error *why)
{
    /* By default, streams share 8 hardware queues, and so wait for each other's copies. */
    setenv("CUDA_DEVICE_MAX_CONNECTIONS", "32", 0);

    int driver = 0, count = 0;
    if (cudaDriverGetVersion(&driver) == cudaSuccess && !driver)
        return FAIL(why, STATUS_INTERNAL, "no NVIDIA driver is installed");
    if (!CUDA_CALL(why, cudaGetDeviceCount, &count))
        return false;
    return count > 0 || FAIL(why, STATUS_INTERNAL, "CUDA finds no GPU");
}

struct backend *cuda_create(const struct backend_config *config, struct error *err)
{
    struct cuda_backend *cuda = calloc(1, sizeof *cuda);
    if (!cuda) {
        error_set(err, STATUS_INTERNAL, "out of memory");
        return NULL;
    }
    if (start(cuda, config, err))
        return &cuda->base;
    destroy(&cuda->base);
    return NULL;
}
