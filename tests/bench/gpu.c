/*
 * The GPU without HTTP, on noise. A QUERY describes a raw frame and what to make of it.
 *
 *   bench-gpu bus BYTES...       the median milliseconds of bare pinned copies, each way
 *   bench-gpu kernels QUERY...   the median kernel time, with the frames in device memory
 *   bench-gpu lanes N QUERY      the back end's rate on N lanes, and the CPU time that it takes
 */
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "backend/cuda/device.h"
#include "backend/cuda/kernels.h"
#include "base/clock.h"
#include "bench/common.h"
#include "support/query.h"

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

static uint8_t *device_copy(const uint8_t *data, size_t size)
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
    plan_write_tables(&plan, host);

    struct launch launch = {
        plan.ops,
        plan.op_count,
        {device_copy(host, plan.table_size), NULL, plan.source_begin, plan.source_end,
         device_copy(NULL, plan.between_size), device_copy(NULL, plan.output.size)},
        false,
        device.multiprocessors,
    };
    double ms[WARM_UP + ROUNDS];
    unsigned launches = 0;
    for (size_t i = 0; i < COUNT_OF(ms); i++) {
        launch.on.source = sources + i % frames * frame;
        CUDA(cudaEventRecord, events[0], stream);
        CUDA(kernels_launch, &launch, stream, &launches);
        ms[i] = stop_timing();
    }
    printf("{\"kernel\": %.5f}\n", quantile(ms + WARM_UP, ROUNDS, 0.5));

    CUDA(cudaFree, (void *)launch.on.tables);
    CUDA(cudaFree, launch.on.between);
    CUDA(cudaFree, launch.on.output);
    CUDA(cudaFree, sources);
    free(host);
    plan_free(&plan);
}

static struct backend *backend;
static struct task *tasks;

static void run_lane(int lane)
{
    struct error lane_error;
    for (int i = 0; i < ROUNDS; i++)
        if (!backend_run(backend, lane, &tasks[lane], &lane_error))
            die("%s", lane_error.message);
}

static void prepare_task(struct task *task, struct pool *pool)
{
    const struct layout *layout = &plan.decode.layout;
    *task = (struct task){.outputs = {{&plan, NULL, allocate(sizeof(struct stats))}}, .count = 1};
    const struct claim claims[] = {
        {backend->image_kind, layout->size, &task->source_buffer},
        {backend->image_kind, plan.output.size, &task->outputs[0].buffer},
        {backend->image_kind, plan.table_size, &task->tables},
        {backend->scratch_kind, backend->ops->scratch_size(backend, task), &task->scratch},
    };
    MUST(pool_acquire(pool, claims, COUNT_OF(claims), 0, 0, &err) &&
         view_init(&task->source, task->source_buffer->data, layout->size, layout, &err));
    fill_with_noise(task->source.data, layout->size);
}

static void bench_lanes(int lanes, const char *query)
{
    MUST(query_plan(&plan, &params, NULL, query, &err));
    MUST(backend = backend_create(&(struct backend_config){BACKEND_CUDA, MODE_AUTO, 0, lanes, NULL},
                                  &err));
    struct pool *pool = pool_create(&(struct pool_config){4 * GIB, 0, backend->allocator});
    tasks = allocate(lanes * sizeof *tasks);
    for (int i = 0; i < lanes; i++)
        prepare_task(&tasks[i], pool);

    const clock_t cpu_before = clock();
    const double ms = run_threads(lanes, run_lane);
    const double cpu_ms = (double)(clock() - cpu_before) * 1e3 / CLOCKS_PER_SEC;
    const double *sums = tasks[0].outputs[0].stats->ms;
    printf("{\"wall\": %.4f, \"cpu\": %.4f, \"stages\": %.4f}\n", ms / ROUNDS / lanes,
           cpu_ms / ROUNDS / lanes,
           (sums[STAGE_H2D] + sums[STAGE_KERNEL] + sums[STAGE_D2H]) / ROUNDS);
}

int main(int argc, char **argv)
{
    if (argc == 4 && strcmp(argv[1], "lanes") == 0) {
        bench_lanes((int)strtol(argv[2], NULL, 10), argv[3]);
        return EXIT_SUCCESS;
    }
    if (argc < 3)
        die("usage: bench-gpu bus BYTES... | kernels QUERY... | lanes N QUERY");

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
