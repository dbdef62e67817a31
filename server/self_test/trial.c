#include "self_test/trial.h"

#include <semaphore.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"

struct waited_job {
    struct job job;
    struct buffer input;
    sem_t ended;
};

static void on_done(struct job *job)
{
    sem_post(&CONTAINER_OF(job, struct waited_job, job)->ended);
}

/* Returns the result, or NULL. Call job_clear() in either case. */
static const struct result *run(struct waited_job *w, struct engine *engine,
                                const struct params *params, struct buffer *target,
                                struct error *err)
{
    w->job = (struct job){.engine = engine,
                          .began = clock_ms(),
                          .max_wait = engine->timeout_ms,
                          .shared_input = &w->input,
                          .destinations = {target},
                          .files = {{w->input.data, w->input.capacity}},
                          .file_count = 1,
                          .outputs = params,
                          .output_count = 1,
                          .done = on_done};
    sem_init(&w->ended, 0, 0);
    job_submit(&w->job);
    while (sem_wait(&w->ended) != 0)
        continue;
    sem_destroy(&w->ended);

    *err = w->job.error.status ? w->job.error : w->job.results->error;
    return err->status ? NULL : w->job.results;
}

bool trial_process(struct engine *engine, const struct params *params, struct bytes input,
                   struct bytes *body, struct error *err)
{
    struct waited_job w = {
        .input = {.data = (uint8_t *)input.data, .capacity = input.size, .origin = ORIGIN_SHARED}};
    const struct result *result = run(&w, engine, params, NULL, err);
    uint8_t *copy = result ? malloc(result->body.size) : NULL;
    if (copy)
        *body =
            (struct bytes){memcpy(copy, result->body.data, result->body.size), result->body.size};
    else if (result)
        error_set(err, STATUS_INTERNAL, "out of memory");
    job_clear(&w.job);
    return copy != NULL;
}

static bool compare(const struct trial *trial, struct bytes got, struct error *err)
{
    const struct bytes want = trial->expected;
    if (got.size != want.size)
        return FAIL(err, STATUS_INTERNAL, "%zu bytes, where the CPU gave %zu", got.size, want.size);
    if (memcmp(got.data, want.data, got.size) == 0)
        return true;
    for (size_t i = 0; i < got.size; i++)
        if (abs(got.data[i] - want.data[i]) > trial->tolerance)
            return FAIL(err, STATUS_INTERNAL, "byte %zu of %zu is %d, where the CPU gave %d", i,
                        got.size, got.data[i], want.data[i]);
    return true;
}

static bool was_left_to_cpu(const struct backend *backend, const struct codec *codec,
                            const char *library)
{
    return codec && backend_codec_choice(backend, codec) == CODEC_ON_GPU &&
           library != codec->gpu->name;
}

/* A faulty GPU codec that left every file to the CPU would still give the right bytes. */
static bool check_codec(const struct backend *backend, const struct trial *trial,
                        const struct result *result, struct error *err)
{
    const bool was_left =
        was_left_to_cpu(backend, trial->decoder, result->decoder) ||
        was_left_to_cpu(backend, codec_for_output(result->format), result->encoder);
    return (!was_left && !result->stats.fallback) ||
           FAIL(err, STATUS_INTERNAL, "the GPU left the file to the CPU (%s)",
                result->stats.fallback ? result->stats.fallback : "no cause given");
}

bool trial_check(struct engine *engine, const struct trial *trial, struct trial_buffers buffers,
                 struct stats *stats, struct error *err)
{
    struct waited_job w = {.input = buffer_slice(buffers.input, 0, trial->input.size)};
    const struct result *result = run(&w, engine, &trial->params, buffers.target, err);
    const bool stays_on_gpu = buffers.target && buffers.target->origin == ORIGIN_DEVICE;
    const bool ok = result && check_codec(engine->backend, trial, result, err) &&
                    (stays_on_gpu || compare(trial, result->body, err));
    if (ok)
        *stats = result->stats;
    else
        error_prefix(err, "%s", trial->name);
    job_clear(&w.job);
    return ok;
}
