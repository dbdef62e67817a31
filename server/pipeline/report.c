#include "pipeline/report.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define STYLE (JSON_COMPACT | JSON_PRESERVE_ORDER | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(12))
#define BIG(number) ((json_int_t)(number))

json_t *report_error(const struct error *err)
{
    return json_pack("{s{ss ss}}", "error", "code", status_name(err->status), "message",
                     err->message);
}

static json_t *times(const struct stats *stats)
{
    json_t *json = json_object();
    for (enum stage stage = 0; stage < STAGE_COUNT; stage++)
        json_object_set_new(json, stage_name(stage),
                            json_real(round(stats->ms[stage] * 1e3) / 1e3));
    return json;
}

static json_t *output(const struct result *result)
{
    json_t *json =
        json_pack("{ss si si si}", "format", param_value_name(PARAM_FORMAT, result->format),
                  "width", result->width, "height", result->height, "channels", result->channels);
    if (format_is_tensor(result->format)) {
        json_t *shape = json_array();
        for (int i = 0; i < result->tensor.rank; i++)
            json_array_append_new(shape, json_integer(result->tensor.shape[i]));
        json_object_set_new(json, "shape", shape);
        json_object_set_new(json, "dtype",
                            json_string(param_value_name(PARAM_DTYPE, result->tensor.dtype)));
    }
    return json;
}

static json_t *matrix(const double values[6])
{
    json_t *json = json_array();
    for (int i = 0; i < 6; i++)
        json_array_append_new(json, values[i] == floor(values[i]) ? json_integer(BIG(values[i]))
                                                                  : json_real(values[i]));
    return json;
}

json_t *report_stats(const struct backend *backend, const struct result *result)
{
    const struct stats *s = &result->stats;
    /* clang-format off */
    json_t *json = json_pack("{ss ss ss sb ss ss si sb si si s{sI sI sI sI sI sI} so s{ss si si} so}",
        "backend", backend->name,
        "device", backend->device,
        "memory", result->memory,
        "zero_copy", stats_zero_copy(s),
        "decoder", result->decoder,
        "encoder", result->encoder,
        "batch", MAX(s->batch, 1),
        "pool_hit", s->pool_hit,
        "launches", s->launches,
        "decode_uses", s->decode_uses,
        "bytes",
            "received", BIG(s->received),
            "host_copied", BIG(s->host_copied),
            "h2d", BIG(s->h2d),
            "d2h", BIG(s->d2h),
            "mapped", BIG(s->mapped),
            "sent", BIG(result->body.size),
        "ms", times(s),
        "source",
            "format", result->source_format,
            "width", result->source_size.x,
            "height", result->source_size.y,
        "output", output(result));
    /* clang-format on */
    if (s->fallback)
        json_object_set_new(json, "fallback", json_string(s->fallback));
    if (!result->stacked)
        json_object_set_new(json, "to_source", matrix(result->to_source));
    return json;
}

void report_stats_line(const struct backend *backend, const struct result *result,
                       char line[MAX_STATS_SIZE])
{
    json_t *json = report_stats(backend, result);
    const size_t size = json ? json_dumpb(json, line, MAX_STATS_SIZE - 1, STYLE) : 0;
    line[size < MAX_STATS_SIZE ? size : 0] = '\0';
    json_decref(json);
}

/* Not json_dumps(), which leaves a key out if its buffer fails to grow just then. */
char *report_text(json_t *json, size_t *size)
{
    const size_t length = json ? json_dumpb(json, NULL, 0, STYLE) : 0;
    char *text = length ? malloc(length + 2) : NULL;
    if (text && json_dumpb(json, text, length, STYLE) == length) {
        memcpy(text + length, "\n", 2);
        *size = length + 1;
    } else {
        free(text);
        text = NULL;
    }
    json_decref(json);
    return text;
}
