/*
 * The GPU without HTTP, on noise. A QUERY describes a raw frame and what to make of it.
 *
 *   bench-gpu bus BYTES...       the median milliseconds of bare pinned copies, each way
 *   bench-gpu kernels QUERY...   the median kernel time, with the frames in device memory
 *   bench-gpu streams N QUERY    the back end's rate on N streams, and the CPU time that it takes
 */
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "backend/cuda/device.h"
#include "backend/cuda/kernels.h"
#include "backend/select.h"
#include "backend/standalone_task.h"
#include "base/clock.h"
#include "bench/common.h"
#include "reference/query.h"

enum { ROUNDS = 101, WARM_UP = 10 };
#define BEYOND_THE_CACHE (128 * MIB)

static struct error err;
static struct device device;
static cudaStream_t stream;
static cudaEvent_t events[2];
static struct params params;
static struct plan plan;

#define MUST(condition) ((condition) ? (void)0 : die("%s", err.message))
#define CUDA(...) MUST(CUDA_CALL(&err, __VA_ARGS__))

static void fill_with_noise(uint8_t *data, size_t size)
{
    for (uint32_t state = 1; size--; data++)
        *data = (uint8_t)((state = state * 1664525 + 1013904223) >> 24);
}

static double stop_timing(void)
{
    float ms;
    CUDA(cudaEventRecord, events[1], stream);
    CUDA(cudaStreamSynchronize, stream);
    CUDA(cudaEventElapsedTime, &ms, events[0], events[1]);
    return ms;
}

static double time_copies(void *to, const void *from, size_t size)
{
    double ms[21];
    for (size_t i = 0; i < COUNT_OF(ms); i++) {
        CUDA(cudaEventRecord, events[0], stream);
        CUDA(cudaMemcpyAsync, to, from, size, cudaMemcpyDefault, stream);
        ms[i] = stop_timing();
    }
    return quantile(ms, COUNT_OF(ms), 0.5);
}

static void bench_bus(size_t size)
{
    void *host, *gpu;
    CUDA(cudaHostAlloc, &host, size, cudaHostAllocDefault);
    CUDA(cudaMalloc, &gpu, size);
    fill_with_noise(host, size);
    const double up = time_copies(gpu, host, size);
    printf("{\"h2d\": %.5f, \"d2h\": %.5f}\n", up, time_copies(host, gpu, size));
    CUDA(cudaFree, gpu);
    CUDA(cudaFreeHost, host);
}

static void *device_copy(const void *data, size_t size)
{
    void *copy;
    CUDA(cudaMalloc, &copy, size);
    if (data)
        CUDA(cudaMemcpy, copy, data, size, cudaMemcpyHostToDevice);
    return copy;
}

static void bench_kernels(const char *query)
{
    MUST(query_plan(&plan, &params, NULL, query, &err));
    const size_t frame = ROUND_UP(plan.source_end - plan.source_begin, 256);
    const size_t frames = DIV_UP(BEYOND_THE_CACHE, frame);
    uint8_t *host = allocate(MAX(frame * frames, plan.table_size));
    fill_with_noise(host, frame * frames);
    uint8_t *sources = device_copy(host, frame * frames);
    plan_write_tables(&plan, host, axes_write);

    /* Every frame has its own items, so that none is uploaded between the events. */
    struct gpu_step *items = allocate(frames * plan.step_count * sizeof *items);
    struct gpu_step item = {.tables = device_copy(host, plan.table_size),
                            .source_begin = plan.source_begin,
                            .source_end = plan.source_end,
                            .intermediate = device_copy(NULL, plan.intermediate_size),
                            .output = device_copy(NULL, plan.output.size)};
    for (size_t i = 0; i < frames * plan.step_count; i++) {
        item.source = sources + i / plan.step_count * frame;
        item.index = i % plan.step_count;
        item.step = &plan.steps[item.index];
        items[i] = item;
    }
    struct gpu_step *on_device = device_copy(items, frames * plan.step_count * sizeof *items);

    double ms[WARM_UP + ROUNDS];
    unsigned launches = 0;
    const struct launch_context context = {stream, device.multiprocessors, &launches};
    for (size_t i = 0; i < COUNT_OF(ms); i++) {
        const size_t first = i % frames * plan.step_count;
        CUDA(cudaEventRecord, events[0], stream);
        CUDA(launch_steps, items + first, on_device + first, plan.step_count, &context);
        ms[i] = stop_timing();
    }
    printf("{\"kernel\": %.5f}\n", quantile(ms + WARM_UP, ROUNDS, 0.5));

    const void *used[] = {item.tables, item.intermediate, item.output, sources, on_device};
    for (size_t i = 0; i < COUNT_OF(used); i++)
        CUDA(cudaFree, (void *)used[i]);
    free(items);
    free(host);
    plan_free(&plan);
}

static struct backend *backend;
static struct backend_task *tasks;

static void run_stream(int index)
{
    struct error stream_error;
    for (int i = 0; i < ROUNDS; i++)
        if (!standalone_task_run(&tasks[index], backend, index, &stream_error))
            die("%s", stream_error.message);
}

static void bench_streams(int streams, const char *query)
{
    MUST(query_plan(&plan, &params, NULL, query, &err));
    MUST(backend = backend_create(
             &(struct backend_config){.kind = BACKEND_CUDA, .workers = streams}, &err));
    if (streams > (int)backend->stream_count)
        die("this GPU has only %u streams", backend->stream_count);
    struct pool *pool = pool_create(&(struct pool_config){4 * GIB, 0, backend_allocator(backend)});
    tasks = allocate(streams * sizeof *tasks);
    for (int i = 0; i < streams; i++) {
        MUST(standalone_task_claim(&tasks[i], backend, pool, &plan, allocate(sizeof(struct stats)),
                                   0, &err));
        fill_with_noise(tasks[i].source.data, tasks[i].source.layout.size);
    }

    const clock_t cpu_before = clock();
    const double ms = run_threads(streams, run_stream);
    const double cpu_ms = (double)(clock() - cpu_before) * 1e3 / CLOCKS_PER_SEC;
    const double *sums = tasks[0].outputs[0].stats->ms;
    printf("{\"wall\": %.4f, \"cpu\": %.4f, \"stages\": %.4f}\n", ms / ROUNDS / streams,
           cpu_ms / ROUNDS / streams,
           (sums[STAGE_H2D] + sums[STAGE_KERNEL] + sums[STAGE_D2H]) / ROUNDS);
}

int main(int argc, char **argv)
{
    if (argc == 4 && strcmp(argv[1], "streams") == 0) {
        bench_streams((int)strtol(argv[2], NULL, 10), argv[3]);
        return EXIT_SUCCESS;
    }
    if (argc < 3)
        die("usage: bench-gpu bus BYTES... | kernels QUERY... | streams N QUERY");

    MUST(device_open(&device, 0, &err));
    CUDA(cudaStreamCreateWithFlags, &stream, cudaStreamNonBlocking);
    CUDA(cudaEventCreate, &events[0]);
    CUDA(cudaEventCreate, &events[1]);
    for (int i = 2; i < argc; i++) {
        if (strcmp(argv[1], "bus") == 0)
            bench_bus(strtoull(argv[i], NULL, 10));
        else
            bench_kernels(argv[i]);
    }
    return EXIT_SUCCESS;
}
