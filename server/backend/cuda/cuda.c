/* Starts the CUDA back end. */
#include "backend/cuda/cuda.h"

#include <stdlib.h>

#include "backend/cuda/jpeg/setup.h"
#include "backend/cuda/scheduler.h"
#include "base/log.h"

/* Requests in flight for each core, so that some gather while every lane is taken. */
enum { THREADS_PER_CORE = 3 };

struct cuda_backend {
    struct backend base;
    struct gpu_memory memory;
    struct gpu_memory registered; /* for clients' buffers */
    struct scheduler scheduler;
    int lane_count;
    struct lane lanes[MAX_LANES];
};

static struct task_needs needs(const struct backend *backend, const struct task *task)
{
    const struct cuda_backend *cuda = (const struct cuda_backend *)backend;
    return (struct task_needs){batch_table_size(task), batch_scratch_size(&cuda->memory, task)};
}

static bool run(struct backend *backend, struct task *task, struct error *err)
{
    return scheduler_run(&((struct cuda_backend *)backend)->scheduler, task, err);
}

static void adopt(struct backend *backend, struct buffer *buffer)
{
    const struct gpu_memory *memory = &((struct cuda_backend *)backend)->registered;
    struct error why;
    const bool registered = memory->mode == MODE_REGISTERED && gpu_register(memory, buffer, &why);
    buffer->mode = choice_name(memory_modes, registered ? MODE_REGISTERED : MODE_PAGEABLE);
    if (memory->mode == MODE_REGISTERED && !registered)
        log_warning("a shared buffer will be copied: %s", why.message);
}

static bool disown(struct backend *backend, struct buffer *buffer)
{
    return buffer->mode != choice_name(memory_modes, MODE_REGISTERED) ||
           gpu_unregister(&((struct cuda_backend *)backend)->registered, buffer);
}

static void destroy(struct backend *backend)
{
    struct cuda_backend *cuda = (struct cuda_backend *)backend;
    for (int i = 0; i < cuda->lane_count; i++)
        lane_close(&cuda->lanes[i]);
    free(cuda);
}

/* A mode that the attributes promise and the driver then denies should fail now, not later. */
static bool try_allocation(const struct allocator *allocator, struct error *err)
{
    struct buffer buffer = {.capacity = pool_class_size(1), .kind = MEMORY_SHARED};
    if (!allocator->allocate(allocator->context, &buffer, err))
        return false;
    allocator->release(allocator->context, &buffer);
    return true;
}

static struct gpu_memory memory_for(const struct device *device, enum memory_mode mode,
                                    struct backend *backend, const struct backend_config *config)
{
    return (struct gpu_memory){device->index, mode, device_works_in_place(device, mode),
                               &backend->lost, config->on_lost};
}

static bool load_all_kernels(struct error *err)
{
    static const char step[] = "loading the kernels";
    return cuda_check(load_op_kernels(), step, err) &&
           cuda_check(load_decode_kernels(), step, err) &&
           cuda_check(load_encode_kernels(), step, err);
}

static bool start(struct cuda_backend *cuda, const struct backend_config *config, struct error *err)
{
    static const struct backend_ops ops = {
        needs, run, destroy, adopt, disown, decode_is_possible, encode_is_possible};
    struct device device;
    if (!device_open(&device, config->device, err))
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
        .image_kind = MEMORY_SHARED,
        .scratch_kind = MEMORY_DEVICE,
        .allocator = gpu_allocator(&cuda->memory),
        .threads_per_core = THREADS_PER_CORE,
        .jpeg_codec = config->jpeg_codec,
        .lends_whole_buffers = mode == MODE_MANAGED,
        .device_memory = device.integrated ? 0 : device.memory,
    };
    snprintf(base->device, sizeof base->device, "%s", device.name);
    snprintf(base->reason, sizeof base->reason, "%s", reason);
    cuda->memory = memory_for(&device, mode, base, config);
    cuda->registered =
        memory_for(&device, device.can_register ? MODE_REGISTERED : MODE_PAGEABLE, base, config);

    bool ok = load_all_kernels(err) && try_allocation(&base->allocator, err);
    while (ok && cuda->lane_count < MIN(config->workers + 1, MAX_LANES))
        ok =
            lane_open(&cuda->lanes[cuda->lane_count++], &cuda->memory, device.multiprocessors, err);
    scheduler_init(&cuda->scheduler, cuda->lanes, cuda->lane_count);
    return ok;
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
