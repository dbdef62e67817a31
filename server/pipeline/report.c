/*
 * Every reply has these lines, and jansson would make a hundred allocations for one. Only an
 * error's message needs escaping. The other strings are all ours, and the device's name has been
 * made plain.
 */
#include "pipeline/report.h"

#include <inttypes.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

/* Appends to a line of up to MAX_REPORT_SIZE. */
PRINTF_LIKE(2) static void add(char *line, const char *format, ...)
{
    const size_t used = strlen(line);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line + used, MAX_REPORT_SIZE - used, format, arguments);
    va_end(arguments);
}

/* Each stage's name, then `between`, then its milliseconds. printf() is slow with fractions. */
static void add_times(char *line, const struct stats *stats, const char *between, const char *comma)
{
    for (enum stage stage = 0; stage < STAGE_COUNT; stage++) {
        const uint64_t microseconds = (uint64_t)(fmax(stats->ms[stage], 0) * 1e3 + 0.5);
        add(line, "%s%s%s%" PRIu64 ".%03" PRIu64, stage ? comma : "", stage_name(stage), between,
            microseconds / 1000, microseconds % 1000);
    }
}

static void add_pictures(char *line, const struct result *result, const struct plan *plan)
{
    add(line, ",\"source\":{\"format\":\"%s\",\"width\":%d,\"height\":%d}", result->source_format,
        result->source_size.x, result->source_size.y);
    add(line, ",\"output\":{\"format\":\"%s\",\"width\":%d,\"height\":%d,\"channels\":%d",
        param_value_name(PARAM_FORMAT, result->format), result->size.x, result->size.y,
        format_channels(plan->pixels));
    if (format_is_tensor(result->format)) {
        for (int i = 0; i < plan->tensor.rank; i++)
            add(line, i ? ",%d" : ",\"shape\":[%d", plan->tensor.shape[i]);
        add(line, "],\"dtype\":\"%s\"", param_value_name(PARAM_DTYPE, plan->tensor.dtype));
    }
    add(line, "}");
}

static void add_optional(char *line, const struct stats *stats, const struct plan *plan)
{
    int warnings = 0;
    for (enum warning warning = 0; warning < WARNING_COUNT; warning++)
        if (stats->warnings[warning])
            add(line, warnings++ ? ",\"%s\"" : ",\"warnings\":[\"%s\"",
                warning_describe(warning)->name);
    if (warnings)
        add(line, "]");
    if (plan->encode.density.x)
        add(line, ",\"pixel_aspect\":%.4g", plan->encode.density.y / plan->encode.density.x);
    if (stats->fallback)
        add(line, ",\"fallback\":\"%s\"", stats->fallback);

    const double *m = plan->geometry.to_source; /* adding 0 turns -0 into 0 */
    if (plan->geometry.has_to_source && !params_stacked(plan->params))
        add(line, ",\"to_source\":[%.12g,%.12g,%.12g,%.12g,%.12g,%.12g]", m[0] + 0, m[1] + 0,
            m[2] + 0, m[3] + 0, m[4] + 0, m[5] + 0);
}

void report_stats(const struct result *result, const struct route_request *request,
                  const struct plan *plan, char line[MAX_REPORT_SIZE])
{
    const struct backend *backend = request->backend;
    const struct stats *s = &result->stats;
    *line = '\0';
    add(line, "{\"backend\":\"%s\",\"device\":\"%s\",\"memory\":\"%s\",\"zero_copy\":%s",
        backend->name, backend->device, backend_memory_of(backend, request->input),
        stats_zero_copy(s) ? "true" : "false");
    add(line, ",\"decoder\":\"%s\",\"encoder\":\"%s\"", result->decoder, result->encoder);
    add(line, ",\"batch\":%u,\"pool_hit\":%s,\"launches\":%u,\"decode_uses\":%u", MAX(s->batch, 1),
        s->pool_hit ? "true" : "false", s->launches, s->decode_uses);
    add(line,
        ",\"bytes\":{\"received\":%" PRIu64 ",\"host_copied\":%" PRIu64 ",\"h2d\":%" PRIu64
        ",\"d2h\":%" PRIu64 ",\"mapped\":%" PRIu64 ",\"sent\":%zu},\"ms\":{\"",
        s->received, s->host_copied, s->h2d, s->d2h, s->mapped, result->body.size);
    add_times(line, s, "\":", ",\"");
    add(line, "}");
    add_pictures(line, result, plan);
    add_optional(line, s, plan);
    add(line, "}");
}

/* A message is printable ASCII, so only these two characters need a backslash. */
void report_error(const struct error *err, char line[MAX_REPORT_SIZE])
{
    *line = '\0';
    add(line, "{\"error\":{\"code\":\"%s\",\"message\":\"", status_name(err->status));
    for (const char *c = err->message; *c; c++)
        add(line, *c == '"' || *c == '\\' ? "\\%c" : "%c", *c);
    add(line, "\"}}");
}

void report_timing(const struct stats *stats, char line[MAX_REPORT_SIZE])
{
    *line = '\0';
    add_times(line, stats, ";dur=", ", ");
}
