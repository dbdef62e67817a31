/*
 * Every reply has these lines, so they are put together by hand: jansson would make a hundred
 * allocations for one, and printf() would add a tenth to a tiny frame's time. Only an error's
 * message needs escaping. The other strings are all ours, and the device's name has been made
 * plain.
 */
#include "pipeline/report.h"

#include <math.h>
#include <string.h>

struct line {
    char *text;
    size_t size;
};

static void add(struct line *line, const char *text)
{
    const size_t length = strnlen(text, MAX_REPORT_SIZE - 1 - line->size);
    memcpy(line->text + line->size, text, length);
    line->size += length;
    line->text[line->size] = '\0';
}

/* Each of these adds `before`, and then a value. */
static void add_text(struct line *line, const char *before, const char *value)
{
    add(line, before);
    add(line, value);
}

static void add_digits(struct line *line, const char *before, uint64_t value, int at_least)
{
    char digits[24] = "", *first = digits + sizeof digits - 1;
    for (; value || at_least > 0; value /= 10, at_least--)
        *--first = (char)('0' + value % 10);
    add_text(line, before, first);
}

static void add_count(struct line *line, const char *before, uint64_t value)
{
    add_digits(line, before, value, 1);
}

static void add_ms(struct line *line, const char *before, double ms)
{
    const uint64_t microseconds = (uint64_t)(fmax(ms, 0) * 1e3 + 0.5);
    add_count(line, before, microseconds / 1000);
    add_digits(line, ".", microseconds % 1000, 3);
}

static void add_real(struct line *line, const char *before, double value, int precision)
{
    char text[32];
    if (value >= 0 && value < 1000 && value == floor(value)) {
        add_count(line, before, (uint64_t)value);
        return;
    }
    snprintf(text, sizeof text, "%.*g", precision, value);
    add_text(line, before, text);
}

static void add_pictures(struct line *line, const struct result *result, const struct plan *plan)
{
    add_text(line, ",\"source\":{\"format\":\"", result->source_format);
    add_count(line, "\",\"width\":", result->source_size.x);
    add_count(line, ",\"height\":", result->source_size.y);
    add_text(line, "},\"output\":{\"format\":\"", param_value_name(PARAM_FORMAT, result->format));
    add_count(line, "\",\"width\":", result->size.x);
    add_count(line, ",\"height\":", result->size.y);
    add_count(line, ",\"channels\":", format_channels(plan->pixels));
    if (format_is_tensor(result->format)) {
        for (int i = 0; i < plan->tensor.rank; i++)
            add_count(line, i ? "," : ",\"shape\":[", plan->tensor.shape[i]);
        add_text(line, "],\"dtype\":\"", param_value_name(PARAM_DTYPE, plan->tensor.dtype));
        add(line, "\"");
    }
    add(line, "}");
}

static void add_optional(struct line *line, const struct result *result, const struct plan *plan)
{
    int warnings = 0;
    for (enum warning warning = 0; warning < WARNING_COUNT; warning++)
        if (result->stats.warnings[warning])
            add_text(line, warnings++ ? "\",\"" : ",\"warnings\":[\"",
                     warning_describe(warning)->name);
    add(line, warnings ? "\"]" : "");
    if (plan->encode.density.x)
        add_real(line, ",\"pixel_aspect\":", plan->encode.density.y / plan->encode.density.x, 4);
    if (result->stats.fallback) {
        add_text(line, ",\"fallback\":\"", result->stats.fallback);
        add(line, "\"");
    }
    if (plan->geometry.has_to_source && !params_stacked(plan->params)) {
        for (int i = 0; i < 6; i++)
            add_real(line, i ? "," : ",\"to_source\":[", plan->geometry.to_source[i], 12);
        add(line, "]");
    }
}

void report_stats(const struct result *result, const struct route_request *request,
                  const struct plan *plan, char text[MAX_REPORT_SIZE])
{
    const struct stats *s = &result->stats;
    struct line line = {text, 0};
    add_text(&line, "{\"backend\":\"", request->backend->name);
    add_text(&line, "\",\"device\":\"", request->backend->device);
    add_text(&line, "\",\"memory\":\"", backend_memory_of(request->backend, request->input));
    add_text(&line, "\",\"zero_copy\":", stats_zero_copy(s) ? "true" : "false");
    add_text(&line, ",\"decoder\":\"", result->decoder);
    add_text(&line, "\",\"encoder\":\"", result->encoder);
    add_count(&line, "\",\"batch\":", MAX(s->batch, 1));
    add_text(&line, ",\"pool_hit\":", s->pool_hit ? "true" : "false");
    add_count(&line, ",\"launches\":", s->launches);
    add_count(&line, ",\"decode_uses\":", s->decode_uses);
    add_count(&line, ",\"bytes\":{\"received\":", s->received);
    add_count(&line, ",\"host_copied\":", s->host_copied);
    add_count(&line, ",\"h2d\":", s->h2d);
    add_count(&line, ",\"d2h\":", s->d2h);
    add_count(&line, ",\"mapped\":", s->mapped);
    add_count(&line, ",\"sent\":", result->body.size);
    for (enum stage stage = 0; stage < STAGE_COUNT; stage++) {
        add_text(&line, stage ? ",\"" : "},\"ms\":{\"", stage_name(stage));
        add_ms(&line, "\":", s->ms[stage]);
    }
    add(&line, "}");
    add_pictures(&line, result, plan);
    add_optional(&line, result, plan);
    add(&line, "}");
}

/* A message is printable ASCII, so only these two characters need a backslash. */
void report_error(const struct error *err, char text[MAX_REPORT_SIZE])
{
    struct line line = {text, 0};
    add_text(&line, "{\"error\":{\"code\":\"", status_name(err->status));
    add(&line, "\",\"message\":\"");
    for (const char *c = err->message; *c; c++)
        add_text(&line, *c == '"' || *c == '\\' ? "\\" : "", (const char[]){*c, '\0'});
    add(&line, "\"}}");
}

void report_timing(const struct stats *stats, char text[MAX_REPORT_SIZE])
{
    struct line line = {text, 0};
    for (enum stage stage = 0; stage < STAGE_COUNT; stage++) {
        add_text(&line, stage ? ", " : "", stage_name(stage));
        add_ms(&line, ";dur=", stats->ms[stage]);
    }
}
