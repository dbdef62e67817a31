/* pinpixd --probe: prints the device's abilities, and times one frame in each memory mode. */
#include <stdlib.h>
#include <string.h>

#include "backend/cuda/cuda.h"
#include "backend/cuda/device.h"
#include "backend/cuda/heic/video.h"
#include "backend/standalone.h"
#include "base/clock.h"

enum { WIDTH = 1920, HEIGHT = 1080, ROUNDS = 21 };
enum { CPU_WRITE, CPU_READ, H2D, KERNEL, D2H, WALL, FIGURES };

static const char *yes_no(int value)
{
    return value ? "yes" : "no";
}

static void print_abilities(const struct device *d, FILE *out)
{
    int driver = 0;
    cudaDriverGetVersion(&driver);
    fprintf(out,
            "GPU %d: %s, %s, compute capability %d.%d, %d multiprocessors at %d MHz, %zu MiB\n",
            d->index, d->name, d->integrated ? "integrated" : "discrete", d->major, d->minor,
            d->multiprocessors, d->clock_khz / 1000, d->memory / MIB);
    fprintf(out, "  CUDA: built with %d.%d, driver supports %d.%d; %d copy engines\n",
            CUDART_VERSION / 1000, CUDART_VERSION % 1000 / 10, driver / 1000, driver % 1000 / 10,
            d->copy_engines);
    fprintf(out, "  maps host memory: %s; registers it: %s; reaches pageable memory: %s\n",
            yes_no(d->can_map), yes_no(d->can_register), yes_no(d->reaches_pageable));
    fprintf(out, "  managed memory: %s; shared with the CPU while kernels run: %s\n",
            yes_no(d->has_managed), yes_no(d->concurrent_managed));
}

static void print_video_decoder(const struct device *device, FILE *out)
{
    struct watchdog watchdog = {0};
    const struct gpu_memory memory = {device->index, .watchdog = &watchdog};
    struct error why;
    struct video *video = video_open(&memory, &why);
    if (video)
        fputs("  HEIC is decoded by NVDEC\n", out);
    else
        fprintf(out, "  HEIC is decoded on the CPU: %s\n", why.message);
    video_close(video);
}

/*
 * The CPU writes the frame, as a decoder would. It also reads it, which is slow if it is uncached.
 */
static bool time_round(struct backend *backend, struct standalone *steps, int round,
                       double figures[FIGURES][ROUNDS], struct error *err)
{
    const size_t size = steps->input.bytes.size;
    uint8_t *frame = steps->input.buffer->data;
    struct stats *stats = &steps->op.stats;
    *stats = (struct stats){0};

    const double start = clock_ms();
    memset(frame, round + 1, size);
    const double filled = clock_ms();
    if (memchr(frame, 0, size))
        return FAIL(err, STATUS_INTERNAL, "the CPU read back other bytes than it wrote");
    const double scanned = clock_ms();
    if (!standalone_run(steps, backend, 0, err))
        return false;

    figures[WALL][round] = clock_ms() - scanned;
    figures[CPU_WRITE][round] = filled - start;
    figures[CPU_READ][round] = scanned - filled;
    figures[H2D][round] = stats->ms[STAGE_H2D];
    figures[KERNEL][round] = stats->ms[STAGE_KERNEL];
    figures[D2H][round] = stats->ms[STAGE_D2H];
    return steps->output.bytes.data[steps->op.plan->output.size - 1] == round + 1 ||
           FAIL(err, STATUS_INTERNAL, "the GPU gave a wrong result");
}

static int by_value(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static void print_row(double figures[FIGURES][ROUNDS], size_t bytes, FILE *out)
{
    double ms[FIGURES];
    for (int i = 0; i < FIGURES; i++) {
        qsort(figures[i], ROUNDS, sizeof figures[i][0], by_value);
        ms[i] = figures[i][ROUNDS / 2];
    }
    const double megabytes = (double)bytes / 1e6;
    fprintf(out, "%9.1f %9.1f %9.1f %8.3f %8.3f %8.3f %8.3f\n", megabytes / ms[CPU_WRITE],
            megabytes / ms[CPU_READ], megabytes / (ms[H2D] > 0 ? ms[H2D] : ms[KERNEL]), ms[H2D],
            ms[KERNEL], ms[D2H], ms[WALL]);
}

static bool measure(struct backend *backend, const struct plan *plan, FILE *out, struct error *err)
{
    struct standalone steps;
    struct pool *pool = pool_create(&(struct pool_config){GIB, 0, backend_allocator(backend)});
    if (!pool)
        return FAIL(err, STATUS_INTERNAL, "out of memory");

    double figures[FIGURES][ROUNDS];
    bool ok = standalone_open(&steps, backend, pool, plan, 0, err);
    for (int round = 0; ok && round < ROUNDS; round++)
        ok = time_round(backend, &steps, round, figures, err);
    if (ok)
        print_row(figures, plan->source_end - plan->source_begin, out);

    standalone_close(&steps, pool);
    pool_destroy(pool);
    return ok;
}

static bool probe_mode(const struct backend_config *config, enum memory_mode mode,
                       const struct plan *plan, FILE *out, struct error *err)
{
    fprintf(out, "%-11s", choice_name(memory_modes, mode));
    const struct backend_config one = {.memory = mode,
                                       .device = config->device,
                                       .multiprocessors = config->multiprocessors,
                                       .codec_choices[SOURCE_FORMAT_heic] = CODEC_ON_CPU,
                                       .workers = 1};
    struct backend *backend = cuda_create(&one, err);
    const bool ok = backend && measure(backend, plan, out, err);
    backend_destroy(backend);
    return ok;
}

/* Returns NULL if the mode suits the device. */
static const char *why_not_to_try(const struct device *device, enum memory_mode mode)
{
    if (!device_supports(device, mode))
        return "not supported by this device";
    /* On a discrete card, managed memory moves by page faults, which can stall other users. */
    if (mode == MODE_MANAGED && !device->integrated)
        return "meant for integrated GPUs; add --memory managed to measure it here";
    return NULL;
}

bool cuda_describe(const struct backend_config *config, struct gpu_modes *modes, FILE *out,
                   struct error *err)
{
    struct device device;
    if (!device_open(&device, config->device, err))
        return false;
    const char *reason;
    const enum memory_mode best = device_best_mode(&device, &reason);
    print_abilities(&device, out);
    print_video_decoder(&device, out);
    fprintf(out, "  auto picks %s: %s\n", choice_name(memory_modes, best), reason);

    modes->chosen = config->memory ? (enum memory_mode)config->memory : best;
    for (enum memory_mode mode = MODE_PINNED; mode < MODE_COUNT; mode++) {
        const char *why_not = why_not_to_try(&device, mode);
        modes->to_try[mode] = config->memory ? mode == modes->chosen : !why_not;
        if (!config->memory && why_not)
            fprintf(out, "  %s: %s\n", choice_name(memory_modes, mode), why_not);
    }
    return true;
}

bool cuda_probe(const struct backend_config *config, const struct gpu_modes *modes, FILE *out,
                struct error *err)
{
    fprintf(out,
            "\nA %dx%d RGB frame to a third of its size with Lanczos; medians of %d rounds.\n"
            "           ------------ GB/s ----------- ---------------- ms ---------------\n"
            "mode       CPU write  CPU read    to GPU      h2d   kernel      d2h     wall\n",
            WIDTH, HEIGHT, ROUNDS);

    const struct source frame = {.width = WIDTH, .height = HEIGHT, .pixels = PIXEL_RGB};
    struct params params;
    struct plan plan;
    params_init(&params);
    params.width = WIDTH / 3;
    params.format = FORMAT_RAW;

    bool ok = plan_make(&plan, &params, &frame, UINT32_MAX, err);
    for (enum memory_mode mode = MODE_PINNED; ok && mode < MODE_COUNT; mode++)
        if (modes->to_try[mode])
            ok = probe_mode(config, mode, &plan, out, err);
    plan_free(&plan);
    return ok;
}
