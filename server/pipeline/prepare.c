/* Before a pixel is touched: the plans, who codes the JPEGs, and the memory. */
#include <inttypes.h>

#include "pipeline/work.h"

/* Below these, libjpeg-turbo is done before the GPU's kernels would have been launched. */
enum { LEAST_GPU_DECODE = 256 * 256, LEAST_GPU_ENCODE = 128 * 128 };

bool work_probe(struct bytes file, const struct params *params, struct source *source,
                const struct codec **decoder, struct error *err)
{
    *decoder = NULL;
    if (!file.size)
        return FAIL(err, STATUS_BAD_REQUEST, "the file is empty");
    if (!params->src_format)
        return (*decoder = codec_probe(file, source, err)) != NULL;
    if (!source_from_params(source, params, err))
        return false;
    if (file.size < source->frame.size)
        return FAIL(err, STATUS_BAD_IMAGE, "a %dx%d %s frame needs %zu bytes, and the body has %zu",
                    source->width, source->height, source->format, source->frame.size, file.size);
    return true;
}

static bool prefers_gpu(const struct work *w, uint64_t pixels, uint64_t least)
{
    return w->jpeg_codec == JPEG_ON_GPU || (w->jpeg_codec == JPEG_AUTO && pixels >= least);
}

/*
 * No block takes more than 256 bytes, so the rest is not the picture's: a phone's video, say,
 * which would never fall into step.
 */
static struct bytes scan_of(const struct work *w)
{
    const struct jpeg_header *h = &w->header;
    const size_t mcus = (size_t)DIV_UP(h->width, 8 * h->luma_x) * DIV_UP(h->height, 8 * h->luma_y);
    const size_t most = mcus * (h->luma_x * h->luma_y + h->components - 1) * 256;
    return (struct bytes){w->file.data + h->size, MIN(w->file.size - h->size, most)};
}

static bool gpu_can_decode(struct work *w)
{
    const uint64_t pixels = (uint64_t)w->source.width * w->source.height;
    if (w->decoder != &jpeg_codec || !prefers_gpu(w, pixels, LEAST_GPU_DECODE))
        return false;
    if (jpeg_read_baseline(w->file, &w->source, &w->header) &&
        w->place->backend->ops->can_decode(&w->header, scan_of(w).size))
        return true;
    w->stats.fallback = "other_kind";
    return false;
}

static bool plan_output(struct work *w, struct output *o, bool gpu_decodes, struct error *err)
{
    const uint64_t limit = w->place->max_pixels;
    struct plan *plan = &o->plan;
    if (!plan_make(plan, &w->job->outputs[o - w->outputs], &w->source, limit, err))
        return false;

    /* Profiles are applied on the CPU. And for encoding alone, the trip is not worth it unasked. */
    o->gpu_decodes = gpu_decodes && !plan->decode.to_srgb;
    o->gpu_encodes = plan->format == FORMAT_JPEG &&
                     prefers_gpu(w, plan->pixel_count, LEAST_GPU_ENCODE) &&
                     (plan->op_count || o->gpu_decodes || w->jpeg_codec == JPEG_ON_GPU) &&
                     w->place->backend->ops->can_encode(&plan->output);
    if ((o->gpu_decodes || o->gpu_encodes) && !plan_require_ops(plan, &w->source, limit, err))
        return false;

    const struct buffer *target = w->job->target;
    if (target && plan->output.size > target->capacity)
        return FAIL(err, STATUS_BAD_REQUEST,
                    "the result has %zu bytes, and its shared buffer only %zu", plan->output.size,
                    target->capacity);

    o->encoder = codec_for_output(plan->format);
    o->leader = o;
    for (struct output *other = w->outputs; other < o && o->leader == o; other++)
        if (other->leader && decode_equal(&other->plan.decode, &plan->decode))
            o->leader = other;
    return true;
}

bool work_plan(struct work *w, struct error *err)
{
    const uint64_t limit = w->place->max_pixels;
    if (!work_probe(w->file, &w->job->outputs[0], &w->source, &w->decoder, err) ||
        !source_check_size(&w->source, limit, err))
        return false;
    w->file.size -= w->source.filler;

    const bool gpu_decodes = gpu_can_decode(w);
    uint64_t pixels = 0, effort = 0;
    FOR_OUTPUTS (o, w) {
        if (plan_output(w, o, gpu_decodes, &o->result->error)) {
            pixels += o->plan.pixel_count;
            effort += o->plan.effort;
        }
    }
    /* What the most outputs can need without stacks, whose crops may overlap 256 times over. */
    if (effort > 2 * limit * JOB_MAX_OUTPUTS)
        return FAIL(err, STATUS_TOO_MANY_PIXELS,
                    "the crops together cover %" PRIu64 " pixels, which is over %d times the limit "
                    "of %" PRIu64 " (--max-pixels)",
                    effort, 2 * JOB_MAX_OUTPUTS, limit);
    if (pixels > limit)
        return FAIL(err, STATUS_TOO_MANY_PIXELS,
                    "the outputs together would have %" PRIu64 " pixels, which is over the limit "
                    "of %" PRIu64 " (--max-pixels)",
                    pixels, limit);
    return true;
}

struct task work_task(struct work *w, const struct output *leader)
{
    struct task task = {.source_buffer = w->job->frame, .tables = w->tables, .scratch = w->scratch};
    if (leader->gpu_decodes) {
        task.jpeg = &w->header;
        task.scan = scan_of(w);
        task.source_buffer = w->job->upload;
    }
    FOR_OUTPUTS (o, w) {
        if (o->leader == leader && o->plan.op_count)
            task.outputs[task.count++] = (struct task_output){
                .plan = &o->plan,
                .buffer = o->gpu_encodes ? o->encoded : work_pixels(w, o),
                .stats = &o->result->stats,
                .encodes = o->gpu_encodes,
                .jpeg = &o->header,
            };
    }
    return task;
}

struct output *work_keeper(struct work *w, const struct output *leader)
{
    FOR_OUTPUTS (o, w)
        if (o->leader == leader && !o->plan.op_count && !o->encoder)
            return o;
    return NULL;
}

/* A batch keeps its results to the end, and its other files may add to them during the wait. */
static bool acquire(const struct work *w, const struct claim *claims, size_t count, double deadline,
                    struct error *err)
{
    const struct job *job = w->job;
    const size_t input = (job->upload ? job->upload : job->frame)->capacity;
    struct error refusal;
    size_t kept;
    do {
        kept = job->kept_bytes;
        if (pool_acquire(w->place->pool, claims, count, input + kept, deadline, &refusal))
            return true;
    } while (refusal.status == STATUS_BUSY && kept != job->kept_bytes);

    if (refusal.status == STATUS_TOO_MANY_PIXELS && kept)
        error_prefix(&refusal, "with what the batch holds");
    *err = refusal;
    return false;
}

bool work_reserve(struct work *w, double deadline, struct error *err)
{
    const struct backend *backend = w->place->backend;
    enum { DECODED, TABLES, SCRATCH, CODEC_ROOM, SHARED_CLAIMS };
    struct claim claims[SHARED_CLAIMS + 2 * JOB_MAX_OUTPUTS] = {
        [DECODED] = {backend->image_kind, 0, &w->decoded},
        [TABLES] = {backend->image_kind, 0, &w->tables},
        [SCRATCH] = {backend->scratch_kind, 0, &w->scratch},
        [CODEC_ROOM] = {MEMORY_OUTSIDE, 0, &w->codec_room},
    };
    size_t count = SHARED_CLAIMS;

    FOR_OUTPUTS (o, w) {
        if (!o->leader)
            continue;
        const struct output *keeper = work_keeper(w, o->leader);
        const struct encode_needs encoder =
            o->encoder ? o->encoder->encode_needs(&o->plan.output, work_profile(w, o).size)
                       : (struct encode_needs){0};
        const bool has_pixels =
            (o->plan.op_count || o == keeper) && !w->job->target && !o->gpu_encodes;
        claims[count++] =
            (struct claim){backend->image_kind, has_pixels ? o->plan.output.size : 0, &o->pixels};
        claims[count++] = (struct claim){o->gpu_encodes ? backend->image_kind : MEMORY_PLAIN,
                                         encoder.output, &o->encoded};

        const struct task task = work_task(w, o);
        const struct task_needs needs =
            task.count ? backend_needs(backend, &task) : (struct task_needs){0};
        const bool cpu_decodes = w->decoder && !o->gpu_decodes;
        const size_t shared[SHARED_CLAIMS] = {
            [DECODED] = cpu_decodes && !keeper ? o->plan.decode.layout.size : 0,
            [TABLES] = needs.tables,
            [SCRATCH] = needs.scratch,
            [CODEC_ROOM] = MAX(encoder.memory, cpu_decodes ? w->source.decode_memory : 0),
        };
        for (int i = 0; i < SHARED_CLAIMS; i++)
            claims[i].size = MAX(claims[i].size, shared[i]);
    }

    const struct buffer *upload = w->job->upload;
    if (!acquire(w, claims, count, deadline, err))
        return false;
    w->stats.pool_hit &= !upload || !upload->fresh;
    for (size_t i = 0; i < count; i++)
        w->stats.pool_hit &= !*claims[i].buffer || !(*claims[i].buffer)->fresh;
    return true;
}
