/* /v1/info and /v1/status. */
#include "base/clock.h"
#include "common/version.h"
#include "http/endpoints.h"

#define BIG(number) ((json_int_t)(number))

bool describe_open(struct job *job)
{
    if (!form_open(job))
        return false;
    const struct route_request file = {
        .file = job->files[0], .input = job->upload, .outputs = job->outputs};
    struct route route;
    route_probe(&route, &file, &job->error);
    CONTAINER_OF(job, struct request, job)->source = route.source;
    return false;
}

mhd_result describe_source(struct request *r)
{
    const struct source *source = &r->source;
    const struct point upright = geometry_upright_size(source);
    /* clang-format off */
    return reply_json(r, json_pack("{ss si si si si sb si sb sb sI}",
        "format", source->format,
        "width", upright.x,
        "height", upright.y,
        "channels", format_channels(source->pixels),
        "orientation", source->orientation,
        "alpha", format_has_alpha(source->pixels),
        "bit_depth", source->bit_depth,
        "icc", source->profile != NULL,
        "animated", source->has_more_frames,
        "bytes", BIG(r->job.files[0].size)));
    /* clang-format on */
}

static json_t *pool(const struct pool_usage *usage)
{
    return json_pack("{sI sI sI sI}", "capacity_bytes", BIG(usage->capacity), "allocated_bytes",
                     BIG(usage->allocated), "in_use_bytes", BIG(usage->in_use), "allocations",
                     BIG(usage->allocations));
}

static json_t *work(const struct scheduler_load *load, unsigned files)
{
    const unsigned *waiting = load->tasks[TASK_WAITING], *running = load->tasks[TASK_RUNNING];
    /* clang-format off */
    return json_pack("{si s{si si si} s{si si}}",
        "files", files,
        "waiting", "cpu", waiting[NEEDS_CPU], "gpu", waiting[NEEDS_GPU], "memory", waiting[NEEDS_MEMORY],
        "running", "cpu", running[NEEDS_CPU], "gpu", running[NEEDS_GPU]);
    /* clang-format on */
}

static json_t *formats(void)
{
    const struct source_formats sources = codec_source_formats();
    json_t *names = json_array();
    for (size_t i = 0; i < sources.count; i++)
        json_array_append_new(names, json_string(sources.names[i]));
    return names;
}

mhd_result describe_server(struct request *r)
{
    const struct engine *engine = r->server->engine;
    const struct engine_config *config = &engine->config;
    const struct backend *backend = engine->backend;
    const struct pool_usage host = pool_usage(engine->pool, BUDGET_HOST);
    const struct pool_usage device = pool_usage(engine->pool, BUDGET_DEVICE);
    const struct scheduler_load load = scheduler_load(engine->scheduler);

    /* clang-format off */
    json_t *json = json_pack("{ss ss ss ss ss so sI si si si so s{sI sI si si si si si} so}",
        "version", PINPIX_VERSION,
        "backend", backend->name,
        "device", backend->device,
        "memory", backend->memory,
        "reason", backend->reason,
        "formats", formats(),
        "uptime_seconds", BIG((clock_ms() - r->server->started) / 1e3),
        "workers", config->workers,
        "queued", load.groups[TASK_WAITING],
        "running", load.groups[TASK_RUNNING],
        "work", work(&load, engine->files),
        "limits",
            "max_body", BIG(config->max_body),
            "max_pixels", BIG(config->max_pixels),
            "timeout", config->timeout,
            "queue_size", config->queue_size,
            "max_files", JOB_MAX_FILES,
            "max_outputs", JOB_MAX_OUTPUTS,
            "max_crops", PARAMS_MAX_CROPS,
        "pool", pool(&host));
    /* clang-format on */
    if (device.capacity)
        json_object_set_new(json, "device_pool", pool(&device));
    return reply_json(r, json);
}
