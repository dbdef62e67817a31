#include "pipeline/process.h"

#include <inttypes.h>
#include <string.h>

#include "base/clock.h"
#include "codec/codec.h"

struct output {
    struct plan plan;
    struct result *result;
    const struct codec *encoder; /* NULL for a tensor, whose pixels are its body */
    struct output *leader;       /* the first output with the same decode; NULL if it failed */
    struct buffer *pixels, *encoded;
};

struct work {
    const struct workplace *place;
    int lane;
    struct job *job;
    struct bytes file;
    struct source source;
    const struct codec *decoder; /* NULL for a raw frame */
    struct output outputs[JOB_MAX_OUTPUTS];
    unsigned count;
    struct stats stats; /* what the outputs have in common */

    /* Each decode uses these in turn. */
    struct buffer *decoded, *tables, *scratch, *codec_room;
};

#define FOR_OUTPUTS(o, w) for (struct output *o = (w)->outputs; o < (w)->outputs + (w)->count; o++)

static bool probe(struct bytes file, const struct params *params, struct source *source,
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

bool process_probe(struct job *job)
{
    const struct codec *decoder;
    return probe(job->files[0], &job->outputs[0], &job->source, &decoder, &job->error);
}

/* An output that cannot be planned fails alone. */
static bool plan_outputs(struct work *w, struct error *err)
{
    const uint64_t limit = w->place->max_pixels;
    const struct buffer *target = w->job->target;
    uint64_t pixels = 0;
    FOR_OUTPUTS (o, w) {
        const struct params *params = &w->job->outputs[o - w->outputs];
        if (!plan_make(&o->plan, params, &w->source, limit, &o->result->error))
            continue;
        o->encoder = codec_for_output(o->plan.format);
        o->leader = o;
        for (struct output *other = w->outputs; other < o && o->leader == o; other++)
            if (other->leader && decode_equal(&other->plan.decode, &o->plan.decode))
                o->leader = other;
        pixels += o->plan.pixel_count;
        if (target && o->plan.output.size > target->capacity)
            return FAIL(err, STATUS_BAD_REQUEST,
                        "the result has %zu bytes, and its shared buffer only %zu",
                        o->plan.output.size, target->capacity);
    }
    if (pixels > limit)
        return FAIL(err, STATUS_TOO_MANY_PIXELS,
                    "the outputs together would have %" PRIu64 " pixels, which is over the limit "
                    "of %" PRIu64 " (--max-pixels)",
                    pixels, limit);
    return true;
}

static struct buffer *pixels_of(const struct work *w, const struct output *o)
{
    return w->job->target ? w->job->target : o->pixels;
}

/* The outputs of one decode that have ops to run. */
static struct task task_for(struct work *w, const struct output *leader)
{
    struct task task = {.source_buffer = w->job->frame, .tables = w->tables, .scratch = w->scratch};
    FOR_OUTPUTS (o, w)
        if (o->leader == leader && o->plan.op_count)
            task.outputs[task.count++] =
                (struct task_output){&o->plan, pixels_of(w, o), &o->result->stats};
    return task;
}

/* A tensor that is the decode itself is decoded straight into its reply. */
static struct output *decode_keeper(struct work *w, const struct output *leader)
{
    FOR_OUTPUTS (o, w)
        if (o->leader == leader && !o->plan.op_count && !o->encoder)
            return o;
    return NULL;
}

static struct bytes profile_for(const struct work *w, const struct output *o)
{
    return (struct bytes){w->source.profile, o->plan.keeps_profile ? w->source.profile_size : 0};
}

/* Takes all the file's memory in one step. */
static bool reserve(struct work *w, double deadline, struct error *err)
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
        const struct output *keeper = decode_keeper(w, o->leader);
        const struct encode_needs needs =
            o->encoder ? o->encoder->encode_needs(&o->plan.output, profile_for(w, o).size)
                       : (struct encode_needs){0};
        const bool has_pixels = (o->plan.op_count || o == keeper) && !w->job->target;
        const size_t pixels = has_pixels ? o->plan.output.size : 0;
        claims[count++] = (struct claim){backend->image_kind, pixels, &o->pixels};
        claims[count++] = (struct claim){MEMORY_PLAIN, needs.output, &o->encoded};

        const struct task task = task_for(w, o);
        const size_t shared[SHARED_CLAIMS] = {
            [DECODED] = keeper || !w->decoder ? 0 : o->plan.decode.layout.size,
            [TABLES] = task_table_size(&task),
            [SCRATCH] = task.count ? backend->ops->scratch_size(backend, &task) : 0,
            [CODEC_ROOM] = MAX(needs.memory, w->source.decode_memory),
        };
        for (int i = 0; i < SHARED_CLAIMS; i++)
            claims[i].size = MAX(claims[i].size, shared[i]);
    }

    const struct buffer *upload = w->job->upload;
    const size_t held = (upload ? upload : w->job->frame)->capacity;
    if (!pool_acquire(w->place->pool, claims, count, held, deadline, err))
        return false;
    w->stats.pool_hit = !upload || !upload->fresh;
    for (size_t i = 0; i < count; i++)
        w->stats.pool_hit &= !*claims[i].buffer || !(*claims[i].buffer)->fresh;
    return true;
}

/* Gives the task its source: the upload itself for a raw frame, else a pool buffer. */
static bool decode(struct work *w, const struct output *leader, struct task *task,
                   struct stats *stats, struct error *err)
{
    const struct decode *decode = &leader->plan.decode;
    if (!w->decoder) {
        task->source_buffer = w->job->frame ? w->job->frame : w->job->upload;
        return view_init(&task->source, (uint8_t *)w->file.data, w->file.size, &decode->layout,
                         err);
    }

    const struct output *keeper = decode_keeper(w, leader);
    struct buffer *buffer = task->source_buffer = keeper ? keeper->pixels : w->decoded;
    if (!view_init(&task->source, buffer->data, buffer->capacity, &decode->layout, err))
        return false;

    const double start = clock_ms();
    struct decoding decoding = {w->file, &w->source, decode, task->source, 0};
    const bool ok = codec_decode(w->decoder, &decoding, err);
    stats->ms[STAGE_DECODE] += clock_ms() - start;
    stats->host_copied += decoding.host_copied;
    return ok;
}

static bool encode(struct work *w, struct output *o, struct view view, struct error *err)
{
    struct result *result = o->result;
    if (!o->encoder) { /* what follows the header is not a picture, so it has no view */
        const size_t header = o->plan.format == FORMAT_NPY ? NPY_HEADER_SIZE : 0;
        const size_t begin = plan_output_begin(&o->plan) - header;
        uint8_t *body = (o->plan.op_count ? pixels_of(w, o)->data : view.data) + begin;
        if (header)
            tensor_write_npy_header(&o->plan.tensor, body);
        result->body = (struct bytes){body, o->plan.output.size - begin};
        return true;
    }
    if (o->plan.op_count &&
        !view_init(&view, o->pixels->data, o->pixels->capacity, &o->plan.output, err))
        return false;

    const double start = clock_ms();
    struct encoding encoding = {
        view, o->plan.params->quality, profile_for(w, o), o->encoded->data, o->encoded->capacity,
        0};
    const bool ok = o->encoder->encode(&encoding, err);
    result->stats.ms[STAGE_ENCODE] = clock_ms() - start;
    result->body = (struct bytes){encoding.out, encoding.size};
    return ok;
}

static void describe(const struct work *w, const struct output *o)
{
    const struct plan *plan = &o->plan;
    const struct point stored = {w->source.width, w->source.height};
    struct result *result = o->result;

    result->format = plan->format;
    result->width = plan->geometry.x.canvas;
    result->height = plan->geometry.y.canvas;
    result->channels = format_channels(plan->pixels);
    result->tensor = plan->tensor;
    result->stacked = params_stacked(plan->params);
    memcpy(result->to_source, plan->geometry.to_source, sizeof result->to_source);
    result->source_format = w->source.format;
    result->source_size = plan->params->orient ? geometry_upright_size(&w->source) : stored;
    result->memory = w->job->frame ? w->job->frame->mode : w->place->backend->memory;
    result->decoder = w->decoder ? w->decoder->library : "none";
    result->encoder = o->encoder ? o->encoder->library : "none";
    result->stats.ms[STAGE_TOTAL] = clock_ms() - w->job->began;
}

/* Makes all the outputs of one decode. */
static void make_group(struct work *w, const struct output *leader)
{
    struct task task = task_for(w, leader);
    struct stats stats = w->stats;
    struct error err = {0};

    bool ok = decode(w, leader, &task, &stats, &err);
    FOR_OUTPUTS (o, w)
        stats.decode_uses += o->leader == leader;
    FOR_OUTPUTS (o, w)
        if (o->leader == leader)
            o->result->stats = stats;
    ok = ok && (!task.count || backend_run(w->place->backend, w->lane, &task, &err));

    FOR_OUTPUTS (o, w) {
        if (o->leader != leader)
            continue;
        if (!ok)
            o->result->error = err;
        else if (encode(w, o, task.source, &o->result->error))
            describe(w, o);
    }
}

/*
 * An encoder's buffer is sized for noise. A batch holds every reply until its last file is done,
 * so there it pays to move each into a buffer of its real size, if one can be had at once.
 */
static void compact(struct pool *pool, struct result *result)
{
    struct buffer *small = NULL;
    const struct claim claim = {MEMORY_PLAIN, result->body.size, &small};
    struct error ignored;
    if (pool_class_size(result->body.size) > result->buffer->capacity / 4 ||
        !pool_borrow(pool, &claim, result->buffer, &ignored))
        return;
    result->body.data = memcpy(small->data, result->body.data, result->body.size);
    result->stats.pool_hit &= !small->fresh;
    pool_release(pool, &result->buffer);
    result->buffer = small;
}

/* Hands each result its buffer, and gives the rest back. */
static void finish(struct work *w)
{
    struct pool *pool = w->place->pool;
    const bool reusable = !w->place->backend->lost;

    FOR_OUTPUTS (o, w) {
        struct result *result = o->result;
        if (!result->error.status) {
            struct buffer **body = o->encoder ? &o->encoded : &o->pixels;
            result->buffer = *body;
            *body = NULL;
            pool_lend(pool, result->buffer);
            if (o->encoder && w->job->file_count > 1)
                compact(pool, result);
        }
        if (reusable)
            pool_release(pool, &o->pixels);
        pool_release(pool, &o->encoded);
        plan_free(&o->plan);
    }
    if (reusable) {
        pool_release(pool, &w->decoded);
        pool_release(pool, &w->tables);
        pool_release(pool, &w->scratch);
    }
    pool_release(pool, &w->codec_room);
    source_free(&w->source);
}

static bool prepare(struct work *w, struct error *err)
{
    const struct job *job = w->job;
    const double start = clock_ms();
    if (!probe(w->file, &job->outputs[0], &w->source, &w->decoder, err) ||
        !source_check_size(&w->source, w->place->max_pixels, err) || !plan_outputs(w, err))
        return false;

    /* A lone file has not started until it has memory. A batch that has begun goes on. */
    const double planned = clock_ms();
    const double deadline =
        job->file_count == 1 ? job->submitted + job->max_wait : planned + w->place->timeout_ms;
    if (!reserve(w, deadline, err))
        return false;

    w->stats.received = job->frame ? 0 : w->file.size;
    w->stats.host_copied = w->decoder ? 0 : job->host_copied;
    w->stats.ms[STAGE_RECEIVE] = job->submitted - job->began;
    w->stats.ms[STAGE_QUEUE] = start - job->submitted + clock_ms() - planned;
    return true;
}

void process_file(const struct workplace *place, int lane, struct job *job, unsigned index)
{
    struct work w = {
        .place = place,
        .lane = lane,
        .job = job,
        .file = job->files[index],
        .count = job->output_count,
    };
    FOR_OUTPUTS (o, &w)
        o->result = &job->results[index * w.count + (o - w.outputs)];

    struct error err = {0};
    prepare(&w, &err);
    FOR_OUTPUTS (o, &w) {
        if (!err.status && place->backend->lost)
            error_set(&err, STATUS_INTERNAL, "the GPU has failed, and the server is stopping");
        if (o->result->error.status || o->result->body.data)
            continue;
        if (err.status)
            o->result->error = err;
        else
            make_group(&w, o);
    }
    finish(&w);
}
