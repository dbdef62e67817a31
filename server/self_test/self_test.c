#include "self_test/self_test.h"

#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "backend/select.h"
#include "common/version.h"
#include "self_test/buffers.h"
#include "self_test/load.h"

/* A setting is called faster only if it beats the noise of so short a measurement. */
#define CLEARLY_FASTER 1.2

/* One row of the report: the user's own flags, with one of them changed. */
struct setting {
    char flag[32];
    struct backend_config config;
    struct load_outcome outcome;
    bool agrees;
};

/* The setting that the user's flags give comes first. */
struct settings {
    struct setting at[MODE_COUNT + 2];
    unsigned count;
};

/* Threads may be stuck in the driver, so nothing is cleaned up. */
static void exit_for_lost_gpu(void)
{
    puts("\nFAILED: the GPU has stopped answering, or has failed for good.");
    fflush(stdout);
    _exit(EXIT_FAILURE);
}

/* Returns NULL if the back end or its engine does not start. */
static struct engine *start(const struct backend_config *config, struct engine *engine,
                            struct error *err)
{
    const struct engine_config limits = {.pool_size = 512 * MIB,
                                         .max_pixels = 16000000,
                                         .max_body = 16 * MIB,
                                         .timeout = 60,
                                         .workers = config->workers,
                                         .queue_size = LOAD_MAX_THREADS};
    struct backend *backend = backend_create(config, err);
    *engine = (struct engine){0};
    return backend && engine_start(engine, &limits, backend, err) ? engine : NULL;
}

/* Call it after start(), whatever that returned. */
static void stop(struct engine *engine)
{
    engine_stop(engine);
    backend_destroy(engine->backend);
}

static void print_system(FILE *out)
{
    struct utsname system;
    if (uname(&system) == 0)
        fprintf(out, "pinpixd %s, on %s %s for %s\n", PINPIX_VERSION, system.sysname,
                system.release, system.machine);

    char line[256];
    FILE *jetpack = fopen("/etc/nv_tegra_release", "re");
    if (jetpack && fgets(line, sizeof line, jetpack))
        fprintf(out, "Jetson Linux: %.*s\n", (int)strcspn(line, "\n"), line);
    if (jetpack)
        fclose(jetpack);
}

static struct setting *add(struct settings *settings, const struct backend_config *config,
                           const char *flag, const char *value)
{
    struct setting *setting = &settings->at[settings->count++];
    *setting = (struct setting){.config = *config};
    snprintf(setting->flag, sizeof setting->flag, "--%s %s", flag, value);
    return setting;
}

static void list_gpu_settings(struct settings *settings, const struct backend_config *config,
                              const struct gpu_modes *modes)
{
    struct backend_config gpu = *config;
    gpu.kind = BACKEND_CUDA;
    gpu.memory = modes->chosen;
    gpu.on_lost = exit_for_lost_gpu;
    /* With `auto`, a busy GPU would leave files to the CPU, and its codecs would go untested. */
    for (size_t i = 0; i < SOURCE_FORMAT_COUNT; i++)
        if (gpu.codec_choices[i] == CODEC_AUTO)
            gpu.codec_choices[i] = CODEC_ON_GPU;

    add(settings, &gpu, "memory", choice_name(memory_modes, modes->chosen));
    for (enum memory_mode mode = MODE_PINNED; mode < MODE_COUNT; mode++)
        if (modes->to_try[mode] && mode != modes->chosen)
            add(settings, &gpu, "memory", choice_name(memory_modes, mode))->config.memory = mode;
    if (gpu.codec_choices[SOURCE_FORMAT_jpeg] != CODEC_ON_CPU) /* a timed trial is a JPEG */
        add(settings, &gpu, "jpeg-codec", "cpu")->config.codec_choices[SOURCE_FORMAT_jpeg] =
            CODEC_ON_CPU;
}

static void try_setting(struct setting *setting, const struct trials *trials, unsigned threads,
                        FILE *out)
{
    struct engine engine;
    struct error err;
    fprintf(out, "%-22s", setting->flag);
    fflush(out); /* so that a crash shows where it was */

    const struct load_outcome *outcome = &setting->outcome;
    setting->agrees = start(&setting->config, &engine, &err) &&
                      load_run(&engine, trials, threads, &setting->outcome, &err);
    stop(&engine);
    if (setting->agrees)
        fprintf(out, "%10.0f %10.0f   %u results agree\n", outcome->rates[TRIAL_CAMERA_JPEG],
                outcome->rates[TRIAL_CAMERA_FRAME], outcome->checked);
    else
        fprintf(out, "FAILED: %s\n", err.message);
}

static bool try_settings(struct settings *settings, const struct trials *trials, FILE *out)
{
    const unsigned threads = CLAMP(settings->at->config.workers, 4, LOAD_MAX_THREADS);
    fprintf(out,
            "\n%d kinds of request from %u threads at once, and two of them timed, a second:\n",
            TRIAL_COUNT, threads);
    fprintf(out, "%-22s%10s %10s\n", "", trials->at[TRIAL_CAMERA_JPEG].name,
            trials->at[TRIAL_CAMERA_FRAME].name);

    bool ok = true;
    for (struct setting *s = settings->at; s < settings->at + settings->count; s++) {
        try_setting(s, trials, threads, out);
        ok &= s->agrees;
    }
    return ok;
}

static bool try_buffers(const struct setting *setting, const struct trials *trials, FILE *out)
{
    struct engine engine;
    struct error err;
    fprintf(out, "\nThe frame socket's buffers, with %s:\n", setting->flag);
    const bool started = start(&setting->config, &engine, &err);
    if (!started)
        fprintf(out, "FAILED: %s\n", err.message);
    const bool ok = started && buffers_try(&engine, trials, out);
    stop(&engine);
    return ok;
}

static void name_faster_settings(const struct settings *settings, const struct trials *trials,
                                 FILE *out)
{
    const struct setting *own = settings->at;
    for (int t = 0; t < TIMED_TRIALS; t++) {
        const struct setting *best = own;
        for (const struct setting *s = own; s < own + settings->count; s++)
            if (s->outcome.rates[t] > best->outcome.rates[t])
                best = s;

        const double gain = best->outcome.rates[t] / own->outcome.rates[t];
        if (gain >= CLEARLY_FASTER)
            fprintf(out, "For %s, %s was %.1f times as fast as your setting.\n", trials->at[t].name,
                    best->flag, gain);
        else
            fprintf(out, "For %s, no setting was clearly faster than yours.\n", trials->at[t].name);
    }
}

bool self_test(const struct backend_config *config, FILE *out, struct error *err)
{
    const struct backend_config cpu = {.kind = BACKEND_CPU, .workers = config->workers};
    struct gpu_modes modes;
    print_system(out);
    if (!backend_describe(config, &modes, out, err)) {
        fputs("No GPU was tested.\n", out);
        return false;
    }

    struct engine engine;
    struct trials *trials = start(&cpu, &engine, err) ? trials_make(&engine, err) : NULL;
    stop(&engine);
    if (!trials)
        return false;

    const bool has_gpu = modes.chosen != MODE_AUTO;
    struct settings settings = {0};
    if (has_gpu)
        list_gpu_settings(&settings, config, &modes);
    add(&settings, &cpu, "backend", "cpu");

    bool ok = try_settings(&settings, trials, out);
    ok &= try_buffers(settings.at, trials, out);
    fputs("\n", out);
    if (ok && has_gpu)
        name_faster_settings(&settings, trials, out);
    fputs(!ok       ? "FAILED.\n"
          : has_gpu ? "Passed: the GPU agrees with the CPU.\n"
                    : "No GPU was tested. The CPU back end works.\n",
          out);
    fflush(out);
    trials_free(trials);
    return ok || FAIL(err, STATUS_INTERNAL, "the self-test failed: see the lines marked FAILED");
}
