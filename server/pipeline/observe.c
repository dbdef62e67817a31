#include "pipeline/observe.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/metrics.h"
#include "common/version.h"

enum { UNCHANGED = 304, ABANDONED = 499 /* nginx's status for the same */ };

static const uint64_t microseconds[] = {25,     50,     100,     250,     500,     1000,
                                        2500,   5000,   10000,   25000,   50000,   100000,
                                        250000, 500000, 1000000, 2500000, 10000000};

static struct metric build = GAUGE("build_info", "Always 1.", "version");
static struct metric chosen = GAUGE("backend_info", "Always 1.", "backend", "memory");
static struct metric requests = COUNTER(
    "requests_total", "Requests that ended. Status 499: the client left.", "route", "status");
static struct metric results =
    COUNTER("results_total", "Outputs of files that reached a worker, by error code.", "code");
static struct metric zero_copy =
    COUNTER("zero_copy_results_total", "Results that the GPU made with no copy.", NULL);
static struct metric stage_time = HISTOGRAM(
    "stage_duration_seconds", "A result's time in each stage.", microseconds, 1e6, "stage");
static struct metric moved = COUNTER("bytes_total", "Image bytes moved.", "direction");
static struct metric pool_hits =
    COUNTER("pool_hits_total", "Results for which no buffer had to be allocated.", NULL);
static struct metric pool_misses =
    COUNTER("pool_misses_total", "Results for which a buffer had to be allocated.", NULL);
static struct metric pool_capacity = GAUGE("pool_capacity_bytes", "The pool's cap.", "pool");
static struct metric pool_allocated =
    GAUGE("pool_allocated_bytes", "Buffers that the pool holds, idle or not.", "pool");
static struct metric pool_in_use =
    GAUGE("pool_in_use_bytes", "Buffers that requests hold.", "pool");
static struct metric pool_allocations =
    COUNTER("pool_allocations_total", "Buffers ever allocated.", "pool");
static struct metric queue_depth = GAUGE("queue_depth", "Requests with work that waits.", NULL);
static struct metric running = GAUGE("requests_running", "Requests with work that runs.", NULL);
static struct metric files_pending =
    GAUGE("files_pending", "Files that are not done, those of batches included.", NULL);
static struct metric work_waiting =
    GAUGE("work_waiting", "Files and uploads, by what they wait for.", "resource");
static struct metric work_running = GAUGE("work_running", "Files, by where they run.", "resource");

static const uint64_t request_counts[] = {1, 2, 4, 8, 16, 32};
static struct metric batch_size = HISTOGRAM(
    "gpu_batch_size", "Requests that shared a result's GPU launches.", request_counts, 1, NULL);
static struct metric fallbacks[SOURCE_FORMAT_COUNT] = {
#define SOURCE_FORMAT(name, title, ...)                                                            \
    COUNTER(#name "_fallbacks_total", "Results that the GPU's " title " codec left to the CPU.",   \
            "reason"),
#include "common/format_table.h"
};

static enum logged_requests logged_requests;

/* A stage that did not run, such as h2d in mapped memory, is left out of the histogram. */
static bool stage_ran(const struct stats *stats, enum stage stage)
{
    return stats->ms[stage] > 0;
}

static void count_bytes(const struct stats *stats, uint64_t sent)
{
    metric_add(&moved, LABELS("sent"), sent);
    metric_add(&moved, LABELS("host_copied"), stats->host_copied);
    metric_add(&moved, LABELS("h2d"), stats->h2d);
    metric_add(&moved, LABELS("d2h"), stats->d2h);
    metric_add(&moved, LABELS("mapped"), stats->mapped);
}

static void count_result(const struct result *result)
{
    struct stats stats = result->stats;
    metric_add(&results, LABELS(status_name(result->error.status)), 1);
    for (size_t i = 0; stats.fallback && i < SOURCE_FORMAT_COUNT; i++)
        if (all_codecs[i] == result->fallen_back)
            metric_add(&fallbacks[i], LABELS(stats.fallback), 1);
    if (result->error.status)
        return;
    metric_add(stats.pool_hit ? &pool_hits : &pool_misses, NO_LABELS, 1);
    metric_add(&zero_copy, NO_LABELS, stats_zero_copy(&stats));
    if (stats.batch)
        metric_observe(&batch_size, NO_LABELS, stats.batch);
    for (enum stage stage = 0; stage < STAGE_COUNT; stage++)
        if (stage_ran(&stats, stage))
            metric_observe(&stage_time, LABELS(stage_name(stage)), stats.ms[stage] * 1e3);

    /* Each result of a shared decode reports the whole source's bytes, so count them only once. */
    stats.host_copied /= MAX(stats.decode_uses, 1);
    stats.h2d /= MAX(stats.decode_uses, 1);
    count_bytes(&stats, result->body.size);
}

/* The outputs of one decode also share the GPU's launches and copies. */
static bool is_shared(const struct stats *stats, enum stage stage)
{
    return stage == STAGE_DECODE || (stats->launches && stage != STAGE_ENCODE);
}

struct stats observe_times(const struct job *job)
{
    struct stats sum = {0};
    for (unsigned i = 0; i < job_result_count(job); i++) {
        const struct stats *s = &job->results[i].stats;
        if (job->results[i].error.status)
            continue;
        for (enum stage stage = STAGE_DECODE; stage <= STAGE_ENCODE; stage++)
            sum.ms[stage] += s->ms[stage] / (is_shared(s, stage) ? s->decode_uses : 1);
        sum.ms[STAGE_QUEUE] = MAX(sum.ms[STAGE_QUEUE], s->ms[STAGE_QUEUE]);
    }
    sum.ms[STAGE_RECEIVE] = job->submitted ? job->submitted - job->began : 0;
    sum.ms[STAGE_TOTAL] = clock_ms() - job->began;
    return sum;
}

static void log_picture(struct log_record *line, const char *key, const char *format,
                        struct point size)
{
    char text[48];
    snprintf(text, sizeof text, "%s:%dx%d", format, size.x, size.y);
    log_add_text(line, key, text);
}

static unsigned count_failures(const struct job *job)
{
    unsigned count = 0;
    for (unsigned i = 0; i < job_result_count(job); i++)
        count += job->results[i].error.status != STATUS_OK;
    return count;
}

/* Names them as a batch's reply does, as far as the field has room. */
static void log_failures(struct log_record *line, const struct job *job)
{
    char list[256];
    size_t used = 0;
    const char *first = NULL;
    for (unsigned i = 0; i < job_result_count(job) && used + 32 < sizeof list; i++) {
        const struct error *err = &job->results[i].error;
        if (!err->status)
            continue;
        used += snprintf(list + used, sizeof list - used, "%s%u-%u:%s", first ? "," : "",
                         i / job->output_count, i % job->output_count, status_name(err->status));
        first = first ? first : err->message;
    }
    log_add_text(line, "failures", first ? list : NULL);
    log_add_text(line, "first_failure", first);
}

static void log_results(struct log_record *line, const struct job *job)
{
    const unsigned failed = count_failures(job);
    uint64_t sent = 0;
    for (unsigned i = 0; i < job_result_count(job); i++)
        sent += job->results[i].error.status ? 0 : job->results[i].body.size;
    log_add_count(line, "sent", sent);

    const struct result *only = job_result_count(job) == 1 && !failed ? job->results : NULL;
    if (only) {
        log_picture(line, "source", only->source_format, only->source_size);
        log_picture(line, "output", param_value_name(PARAM_FORMAT, only->format), only->size);
    } else if (job_result_count(job)) {
        log_add_count(line, "results", job_result_count(job));
        log_add_count(line, "failed", failed);
    }
}

/* The query and most headers stay out: that is where tokens are. */
static void log_request(const struct outcome *outcome, enum status status, unsigned code)
{
    const struct stats times = observe_times(outcome->job);
    struct log_record line;
    log_begin(&line, status == STATUS_INTERNAL ? LEVEL_ERROR : LEVEL_INFO, "request");
    log_add_text(&line, "id", outcome->id);
    log_add_text(&line, "client", outcome->client);
    log_add_text(&line, "forwarded_for", outcome->forwarded_for);
    log_add_text(&line, "method", outcome->method);
    log_add_text(&line, "path", outcome->path ? outcome->path : outcome->endpoint);
    log_add_text(&line, "file", outcome->file);
    log_add_count(&line, "status", code);
    log_add_count(&line, "received", outcome->received);
    log_results(&line, outcome->job);
    for (enum stage stage = 0; stage < STAGE_COUNT; stage++)
        if (stage_ran(&times, stage))
            log_add_ms(&line, stage_name(stage), times.ms[stage]);
    if (status) {
        log_add_text(&line, "code", status_name(status));
        log_add_text(&line, "error", outcome->error->message);
    } else {
        log_failures(&line, outcome->job);
    }
    log_queue(&line);
}

void observe_request(const struct outcome *outcome)
{
    const enum status status = outcome->error ? outcome->error->status : STATUS_OK;
    const unsigned code = outcome->abandoned && !status      ? ABANDONED
                          : outcome->is_unchanged && !status ? UNCHANGED
                                                             : status_http(status);
    const char digits[] = {'0' + code / 100, '0' + code / 10 % 10, '0' + code % 10, '\0'};

    for (unsigned i = 0; i < job_result_count(outcome->job); i++)
        count_result(&outcome->job->results[i]);
    metric_add(&moved, LABELS("received"), outcome->received);
    metric_add(&requests, LABELS(outcome->endpoint, digits), 1);

    if (logged_requests == LOG_ALL_REQUESTS ||
        (logged_requests == LOG_FAILED_REQUESTS &&
         (status || outcome->abandoned || count_failures(outcome->job))))
        log_request(outcome, status, code);
}

void observe_start(const struct backend *backend, enum logged_requests logged)
{
    logged_requests = logged;
    metric_set(&build, LABELS(PINPIX_VERSION), 1);
    metric_set(&chosen, LABELS(backend->name, backend->memory), 1);
    metric_add(&requests, LABELS("/v1/process", "200"), 0);
    metric_add(&results, LABELS(status_name(STATUS_OK)), 0);
    metric_add(&zero_copy, NO_LABELS, 0);
    metric_add(&pool_hits, NO_LABELS, 0);
    metric_add(&pool_misses, NO_LABELS, 0);
    metric_add(&moved, LABELS("received"), 0);
    count_bytes(&(struct stats){0}, 0);
}

static void sample_pool(const char *name, struct pool_usage usage)
{
    if (!usage.capacity)
        return;
    metric_set(&pool_capacity, LABELS(name), usage.capacity);
    metric_set(&pool_allocated, LABELS(name), usage.allocated);
    metric_set(&pool_in_use, LABELS(name), usage.in_use);
    metric_set(&pool_allocations, LABELS(name), usage.allocations);
}

static void sample_load(struct scheduler_load load)
{
    metric_set(&queue_depth, NO_LABELS, load.groups[TASK_WAITING]);
    metric_set(&running, NO_LABELS, load.groups[TASK_RUNNING]);
    metric_set(&work_waiting, LABELS("cpu"), load.tasks[TASK_WAITING][NEEDS_CPU]);
    metric_set(&work_waiting, LABELS("gpu"), load.tasks[TASK_WAITING][NEEDS_GPU]);
    metric_set(&work_waiting, LABELS("memory"), load.tasks[TASK_WAITING][NEEDS_MEMORY]);
    metric_set(&work_running, LABELS("cpu"), load.tasks[TASK_RUNNING][NEEDS_CPU]);
    metric_set(&work_running, LABELS("gpu"), load.tasks[TASK_RUNNING][NEEDS_GPU]);
}

void observe_print_metrics(FILE *out, struct engine *engine)
{
    sample_pool("host", pool_usage(engine->pool, BUDGET_HOST));
    sample_pool("device", pool_usage(engine->pool, BUDGET_DEVICE));
    sample_load(scheduler_load(engine->scheduler));
    metric_set(&files_pending, NO_LABELS, engine->files);
    metrics_print(out);
}
