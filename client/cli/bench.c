/* pinpix bench: a closed loop, in which each reply is followed at once by a new request. */
#include <math.h>
#include <stdlib.h>

#include "cli/commands.h"
#include "cli/show.h"
#include "cli/tasks.h"

enum { USUAL_JOBS = 8, USUAL_SECONDS = 5 };

/* A request with its file, which is read once. */
struct slot {
    pinpix_request *request;
    double sent;
};

struct bench {
    pinpix_client *client;
    const struct options *options;
    struct slot *slots;
    struct slot **idle; /* a ring, so that the files take turns */
    size_t slot_count, jobs, started, finished;

    double seconds;
    double *latencies; /* ms, of the requests that succeeded */
    size_t succeeded, capacity, busy, failed;
    double stage_sums[STAGES];
};

/* A slot for each job, in whole rounds of the files. */
static void load(struct bench *b)
{
    const size_t files = b->options->file_count;
    b->slot_count = ROUND_UP(b->jobs, files);
    b->slots = need(calloc(b->slot_count, sizeof *b->slots));
    b->idle = need(calloc(b->slot_count, sizeof(struct slot *)));
    for (size_t i = 0; i < b->slot_count; i++) {
        struct slot *slot = b->idle[i] = &b->slots[i];
        slot->request = need(pinpix_request_new(b->client, slot));
        if (input_path(slot->request, b->options->files[i % files]))
            die(EXIT_FAILURE, "%s", pinpix_client_error(b->client));
    }
}

static void start(struct bench *b)
{
    struct slot *slot = b->idle[b->started++ % b->slot_count];
    slot->sent = seconds_now();
    if (pinpix_submit(slot->request, b->options->params))
        die(EXIT_FAILURE, "%s", pinpix_client_error(b->client));
}

static void count_success(struct bench *b, double latency, const pinpix_stats *stats)
{
    if (b->succeeded == b->capacity) {
        b->capacity = 2 * b->capacity + 1024;
        b->latencies = need(realloc(b->latencies, b->capacity * sizeof *b->latencies));
    }
    b->latencies[b->succeeded++] = latency;

    double ms[STAGES];
    stage_times(stats, ms);
    for (int i = 0; i < STAGES; i++)
        b->stage_sums[i] += ms[i];
}

static void finish(struct bench *b, pinpix_request *request)
{
    struct slot *slot = pinpix_request_user(request);
    const pinpix_result *result = pinpix_request_result(request, 0);
    b->idle[b->finished++ % b->slot_count] = slot;

    if (is_fatal(result->status))
        die(EXIT_FAILURE, "%s", in_own_words(result->status, result->message));
    if (!result->status)
        count_success(b, (seconds_now() - slot->sent) * 1e3, result->stats);
    else if (result->status == PINPIX_BUSY)
        b->busy++;
    else if (!b->failed++)
        complain("%s: %s", b->options->files[(slot - b->slots) % b->options->file_count],
                 result->message);
}

static void run(struct bench *b)
{
    const double requests = option_or(b->options->requests, INFINITY), began = seconds_now();
    const double seconds =
        option_or(b->options->seconds, isinf(requests) ? USUAL_SECONDS : INFINITY);
    for (;;) {
        while (b->started - b->finished < b->jobs && (double)b->started < requests &&
               (!b->started || seconds_now() - began < seconds))
            start(b);
        pinpix_request *request = pinpix_wait(b->client, -1);
        if (!request)
            break;
        finish(b, request);
    }
    b->seconds = seconds_now() - began;
}

static int by_value(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static double latency(const struct bench *b, double share)
{
    return b->succeeded ? b->latencies[(size_t)ceil(share * (double)b->succeeded) - 1] : 0;
}

static double stage_mean(const struct bench *b, int stage)
{
    return b->stage_sums[stage] / (double)MAX(b->succeeded, 1);
}

static json_t *rounded(double value)
{
    return json_real(round(value * 1e3) / 1e3);
}

static void report_json(const struct bench *b)
{
    json_t *stages = json_object();
    for (int i = 0; i < STAGES; i++)
        json_object_set_new(stages, stage_names[i], rounded(stage_mean(b, i)));
    /* clang-format off */
    show_json(stdout, json_pack("{sI sI sI sI sI so so s{so so so so} so}",
        "requests", (json_int_t)b->finished,
        "succeeded", (json_int_t)b->succeeded,
        "busy", (json_int_t)b->busy,
        "failed", (json_int_t)b->failed,
        "jobs", (json_int_t)b->jobs,
        "seconds", rounded(b->seconds),
        "rate", rounded((double)b->succeeded / b->seconds),
        "latency_ms",
            "p50", rounded(latency(b, 0.5)),
            "p90", rounded(latency(b, 0.9)),
            "p99", rounded(latency(b, 0.99)),
            "max", rounded(latency(b, 1)),
        "server_ms", stages));
    /* clang-format on */
}

static void report_text(const struct bench *b)
{
    printf("requests    %zu in %.2f s, %zu in flight: %zu succeeded, %zu busy, %zu failed\n",
           b->finished, b->seconds, b->jobs, b->succeeded, b->busy, b->failed);
    printf("rate        %.1f images/s\n", (double)b->succeeded / b->seconds);
    printf("latency ms  p50 %.2f, p90 %.2f, p99 %.2f, max %.2f\n", latency(b, 0.5), latency(b, 0.9),
           latency(b, 0.99), latency(b, 1));
    printf("server ms  ");
    for (int i = 0; i < STAGES; i++)
        printf(" %s %.2f%c", stage_names[i], stage_mean(b, i), i < STAGES - 1 ? ',' : '\n');
}

int command_bench(pinpix_client *client, const struct options *options)
{
    struct bench b = {
        .client = client, .options = options, .jobs = option_or(options->jobs, USUAL_JOBS)};
    load(&b);
    run(&b);
    if (b.succeeded)
        qsort(b.latencies, b.succeeded, sizeof *b.latencies, by_value);
    (options->json ? report_json : report_text)(&b);

    for (size_t i = 0; i < b.slot_count; i++)
        pinpix_request_free(b.slots[i].request);
    free(b.slots);
    free(b.idle);
    free(b.latencies);
    return b.failed || b.busy ? EXIT_FAILURE : EXIT_SUCCESS;
}
