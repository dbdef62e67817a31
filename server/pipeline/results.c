#include "pipeline/results.h"

#include <string.h>

#include "base/clock.h"
#include "pipeline/report.h"

/* A result's stats are the sum of those of the operations that it needed. */
static void add_up_stats(const struct file *f, unsigned index, struct result *result)
{
    const struct job *job = f->job;
    struct stats *stats = &result->stats;
    *stats = f->spent;
    result->decoder = result->encoder = "none";
    FOR_OPERATIONS (op, &f->route) {
        if (!(op->results >> index & 1))
            continue;
        stats_add(stats, &op->stats);
        if (op->kind == OPERATION_DECODE)
            result->decoder = op->library;
        if (op->kind == OPERATION_ENCODE)
            result->encoder = op->library;
    }

    /* A raw frame has no decode, but its outputs share it in the same way. */
    const struct decode *decode = &f->route.outputs[index].plan.decode;
    stats->decode_uses = 0;
    FOR_OUTPUTS (o, &f->route)
        stats->decode_uses += o->body && decode_equal(&o->plan.decode, decode);

    stats->received = job->shared_input ? 0 : f->request.file.size;
    stats->host_copied += job->shared_input || !f->route.codec ? job->host_copied : 0;
    stats->warnings[WARNING_FIRST_FRAME_ONLY] = f->route.source.has_more_frames;
    stats->ms[STAGE_RECEIVE] = job->submitted - job->began;
    stats->ms[STAGE_QUEUE] = f->task.ready - job->submitted + f->task.waited;
    stats->ms[STAGE_TOTAL] = clock_ms() - job->began;
}

/* A pool buffer is dirty, and no step writes between the rows. */
static void clear_padding(const struct plan *plan, uint8_t *body)
{
    struct plane p;
    for (unsigned i = 0; plan_padded_plane(plan, i, &p); i++)
        for (size_t y = 0; y < p.rows; y++)
            memset(body + p.offset + y * p.pitch + p.row_bytes, 0, p.pitch - p.row_bytes);
}

static struct bytes finish_tensor(const struct route_output *o)
{
    const size_t header = o->plan.format == FORMAT_NPY ? NPY_HEADER_SIZE : 0;
    const size_t begin = plan_output_begin(&o->plan) - header;
    if (!o->plan.output.size)
        return (struct bytes){0};
    uint8_t *body = (uint8_t *)o->body->bytes.data + begin;
    if (!o->destination)
        clear_padding(&o->plan, body);
    if (header)
        tensor_write_npy_header(&o->plan.tensor, body);
    return (struct bytes){body, o->plan.output.size - begin};
}

/*
 * An encoder's buffer is sized for noise, and a slow client may hold its reply for minutes. So if
 * the buffer is large beside the pool, the body moves to one of its own size. If there is no room
 * for that just now, it stays where it is.
 */
static void shrink_to_fit(struct file *f, struct result *result)
{
    struct engine *engine = f->job->engine;
    const size_t large = result->buffer->capacity, small = pool_class_size(result->body.size);
    struct buffer *buffer;
    struct error ignored;
    const struct buffer_need need = {MEMORY_PLAIN, small, &buffer};
    const struct memory_request request = {SHARE_WORK, .into = &f->memory, .held = &f->job->memory,
                                           .is_quick = true};
    if (small > large / 2 || large < engine->capacity[BUDGET_HOST] / 1024 ||
        engine_take_buffers(engine, &f->task, &request, &need, 1, &ignored) != GRANTED)
        return;

    result->body.data = memcpy(buffer->data, result->body.data, result->body.size);
    result->stats.pool_hit &= !buffer->fresh;
    pool_put(engine->pool, &result->buffer);
    result->buffer = buffer;
}

static void make_result(struct file *f, const struct route_output *o, struct result *result)
{
    const bool is_tensor = format_is_tensor(o->plan.format);
    const struct source *source = &f->route.source;
    const struct point stored = {source->width, source->height};
    result->format = o->plan.format;
    result->size = (struct point){o->plan.geometry.x.canvas, o->plan.geometry.y.canvas};
    result->source_format = source->format;
    result->source_size = o->plan.params->orient ? geometry_upright_size(source) : stored;
    add_up_stats(f, o - f->route.outputs, result);
    result->body = is_tensor ? finish_tensor(o) : o->body->bytes;

    if (!o->destination) {
        result->buffer = o->body->buffer;
        o->body->buffer = NULL;
        if (!is_tensor)
            shrink_to_fit(f, result);
    } else if (!is_tensor && route_check_destination(o, result->body.size, &result->error)) {
        result->body.data = memcpy(o->destination->data, result->body.data, result->body.size);
        result->stats.host_copied += result->body.size;
    }
}

void results_deliver(struct file *f)
{
    struct job *job = f->job;
    size_t kept = 0;
    for (unsigned i = 0; i < job->output_count; i++) {
        struct result *result = &job->results[f->index * job->output_count + i];
        const struct route_output *o = i < f->route.output_count ? &f->route.outputs[i] : NULL;
        result->error = o && o->error.status ? o->error : f->error;
        if (o && !result->error.status)
            make_result(f, o, result);
        result->stats.fallback = f->spent.fallback ? f->spent.fallback : f->route.fallback;
        result->fallen_back = f->fallen_back ? f->fallen_back : f->route.codec;
        if (o && !result->error.status)
            report_stats(result, &f->request, &o->plan, result->report);
        else
            report_error(&result->error, result->report);
        kept += result->buffer ? result->buffer->capacity : 0;
    }
    route_put_buffers(&f->route, job->engine->pool);
    scheduler_release(job->engine->scheduler, &f->memory, &job->memory, kept);
}
