/* Who runs with whom on the GPU. The linker puts a gate before each stream for the test. */
#include "unit/unit.h"

#include <math.h>
#include <semaphore.h>

#include "backend/cuda/stream.h"
#include "backend/select.h"
#include "backend/standalone.h"
#include "base/clock.h"
#include "cuda_double/double.h"
#include "pipeline/scheduler.h"
#include "reference/random_case.h"

static struct backend *backend;
static struct pool *pool;
static struct scheduler *scheduler;
static sem_t gate, finished;

bool __real_gpu_stream_run(struct gpu_stream *stream, const struct batch *batch, struct error *err);
bool __wrap_gpu_stream_run(struct gpu_stream *stream, const struct batch *batch, struct error *err);

bool __wrap_gpu_stream_run(struct gpu_stream *stream, const struct batch *batch, struct error *err)
{
    sem_wait(&gate);
    return __real_gpu_stream_run(stream, batch, err);
}

static struct request {
    struct task task;
    struct task_group group;
    struct random_case test;
    struct standalone steps;
} requests[44];
static size_t count;

static enum need run(struct task *task)
{
    (void)task;
    return NEEDS_NOTHING;
}

static void finish(struct task *task)
{
    (void)task;
    sem_post(&finished);
}

/* Seed 0 is a large frame. Returns whether the request got a stream at once. */
static bool submit_by(double deadline, unsigned seed)
{
    struct request *r = &requests[count++];
    struct random_case *t = &r->test;
    struct error err;
    *r = (struct request){.task = {.group = &r->group,
                                   .ready = (double)count,
                                   .deadline = deadline,
                                   .run = run,
                                   .finish = finish}};
    if (seed)
        random_case_make(t, ALL_STEPS, seed, 40);
    else
        require(query_plan(&t->plan, &t->params, NULL,
                           "src_format=gray&src_width=2400&src_height=2400&width=2&filter=nearest",
                           &err));
    require(standalone_open(&r->steps, backend, pool, &t->plan, 0, &err));
    if (seed)
        memcpy(r->steps.input.buffer->data, t->source, t->plan.input.size);
    memset(r->steps.output.buffer->data, OUTPUT_FILLER, t->plan.output.size);
    require(backend_prepare(backend, &r->steps.chain, &err));
    r->task.chain = r->steps.chain;

    const unsigned running = scheduler_load(scheduler).tasks[TASK_RUNNING][NEEDS_GPU];
    scheduler_submit(scheduler, &r->task, NEEDS_GPU);
    return scheduler_load(scheduler).tasks[TASK_RUNNING][NEEDS_GPU] > running;
}

static bool submit(unsigned seed)
{
    return submit_by(INFINITY, seed);
}

/* One worker gets two streams. */
static void start(const char *device)
{
    const struct backend_config config = {.kind = BACKEND_CUDA, .workers = 1};
    struct error err;
    double_reset(device);
    require((backend = backend_create(&config, &err)));
    require((pool = pool_create(&(struct pool_config){GIB, 0, backend_allocator(backend)})));
    require((scheduler = scheduler_create(backend, 1, 2, (size_t[]){GIB, 0}, &err)));
    sem_init(&gate, 0, 0);
    sem_init(&finished, 0, 0);
    count = 0;
}

/* Opens the gate, checks every result, and returns how many requests failed or were stopped. */
static unsigned run_all(void)
{
    unsigned failed = 0;
    for (size_t i = 0; i < count; i++)
        sem_post(&gate);
    for (size_t i = 0; i < count; i++)
        sem_wait(&finished);
    scheduler_destroy(scheduler);

    for (struct request *r = requests; r < requests + count; r++) {
        const struct plan *plan = &r->test.plan;
        const size_t begin = plan_output_begin(plan);
        const bool ok = !r->task.gpu_error.status && !r->group.stopped;
        failed += !ok;
        if (ok && r->test.expected && plan->output.format != PIXEL_YCBCR)
            assert_memory_equal(r->steps.output.buffer->data + begin, r->test.expected + begin,
                                plan->output.size - begin);
        standalone_close(&r->steps, pool);
        random_case_free(&r->test);
    }
    pool_destroy(pool);
    backend_destroy(backend);
    return failed;
}

TEST(those_that_wait_share_launches_whatever_they_ask)
{
    static const char *const devices[] = {"card", "orin", "nano"};
    for (size_t d = 0; d < COUNT_OF(devices); d++) {
        start(devices[d]);
        for (unsigned i = 0; i < COUNT_OF(requests); i++)
            assert_int_equal(submit(1 + i + 100 * d), i < 2);
        assert_int_equal(run_all(), 0);

        for (unsigned i = 0; i < COUNT_OF(requests); i++) {
            const unsigned rest = COUNT_OF(requests) - 2 - BATCH_MAX_CHAINS;
            assert_int_equal(requests[i].steps.op.stats.batch, i < 2 ? 1
                                                               : i < 2 + BATCH_MAX_CHAINS
                                                                   ? BATCH_MAX_CHAINS
                                                                   : rest);
        }
    }
}

TEST(large_pictures_leave_a_stream_to_small_ones_and_never_go_with_them)
{
    static const struct {
        unsigned seed, batch;
        bool starts;
    } order[] = {{0, 1, true},  {0, 2, false}, {1, 1, true}, {2, 3, false},
                 {0, 2, false}, {3, 3, false}, {4, 3, false}};
    start("card");
    for (size_t i = 0; i < COUNT_OF(order); i++)
        assert_int_equal(submit(order[i].seed), order[i].starts);
    assert_int_equal(run_all(), 0);
    for (size_t i = 0; i < COUNT_OF(order); i++)
        assert_int_equal(requests[i].steps.op.stats.batch, order[i].batch);
}

TEST(a_smaller_gpu_runs_smaller_batches)
{
    static const struct {
        const char *device;
        unsigned batch;
    } cases[] = {{"card", 8}, {"orin", 7}, {"nano", 1}};
    for (size_t c = 0; c < COUNT_OF(cases); c++) {
        start(cases[c].device);
        for (unsigned i = 0; i < 9; i++)
            submit(0);
        assert_int_equal(run_all(), 0);
        assert_int_equal(requests[1].steps.op.stats.batch, cases[c].batch);
    }
}

TEST(a_failed_call_is_told_to_all_of_its_batch)
{
    start("nano");
    for (unsigned seed = 1; seed <= 5; seed++)
        submit(seed);
    double_fail("launch_steps", -1, cudaErrorLaunchOutOfResources);
    assert_int_equal(run_all(), 5);
    for (size_t i = 0; i < 5; i++)
        assert_error(&requests[i].task.gpu_error, STATUS_INTERNAL, "launch_steps");
}

TEST(a_task_that_waits_for_a_stream_is_limited_expires_and_can_be_cancelled)
{
    start("card");
    assert_true(submit_by(0, 1) && submit_by(0, 2));
    submit_by(clock_ms() + 20, 3);
    sem_wait(&finished);
    sem_post(&finished);
    assert_error(&requests[2].group.stop_reason, STATUS_BUSY, "max_wait");

    for (unsigned seed = 4; seed <= 6; seed++)
        submit_by(clock_ms() + 1e6, seed);
    assert_error(&requests[5].group.stop_reason, STATUS_BUSY, "--queue-size");
    scheduler_stop(scheduler, &requests[3].group, &(struct error){STATUS_BUSY, "gone"});
    assert_int_equal(scheduler_load(scheduler).tasks[TASK_WAITING][NEEDS_GPU], 1);
    assert_int_equal(run_all(), 3);
    assert_int_equal(requests[4].steps.op.stats.batch, 1);
}

/* What a back end for 16 workers chooses. */
static struct gpu_tuning tuning_of(const char *device, int multiprocessors)
{
    const struct backend_config config = {
        .kind = BACKEND_CUDA, .multiprocessors = multiprocessors, .workers = 16};
    struct error err;
    double_reset(device);
    require((backend = backend_create(&config, &err)));
    const struct gpu_tuning tuning = backend->tuning;
    assert_int_equal(backend->stream_count, tuning.streams);
    backend_destroy(backend);
    return tuning;
}

TEST(a_large_card_has_the_choices_that_were_measured_on_one)
{
    const struct gpu_tuning card = tuning_of("card", 0);
    assert_int_equal(card.large_pixels, 5000000);
    assert_int_equal(card.small_batch_pixels, 32000000);
    assert_int_equal(card.large_batch_pixels, 64000000);
    assert_int_equal(card.lone_pixels_per_ms, 10000000);
    assert_int_equal(card.streams, 8);
}

TEST(a_smaller_gpu_takes_less_at_a_time)
{
    const uint64_t frame = (uint64_t)1920 * 1080;
    const struct gpu_tuning orin = tuning_of("orin", 0), nano = tuning_of("nano", 0);
    assert_int_equal(orin.small_batch_pixels / frame, 10);
    assert_int_equal(orin.streams, 8);
    assert_true(nano.large_batch_pixels < frame && nano.streams == 3);
    assert_in_range(nano.large_pixels, frame, orin.large_pixels - 1);
    assert_true(gpu_tuning_for(1, 0).pixels_per_ms > 0);

#if CUDART_VERSION >= 12050
    const struct gpu_tuning part = tuning_of("card", 5); /* the driver gives 8 */
    assert_int_equal(part.small_batch_pixels / frame, 7);
    assert_int_equal(part.streams, 8);
#endif
}

RUN_TESTS(cmocka_unit_test(a_large_card_has_the_choices_that_were_measured_on_one),
          cmocka_unit_test(a_smaller_gpu_takes_less_at_a_time),
          cmocka_unit_test(those_that_wait_share_launches_whatever_they_ask),
          cmocka_unit_test(large_pictures_leave_a_stream_to_small_ones_and_never_go_with_them),
          cmocka_unit_test(a_smaller_gpu_runs_smaller_batches),
          cmocka_unit_test(a_failed_call_is_told_to_all_of_its_batch),
          cmocka_unit_test(a_task_that_waits_for_a_stream_is_limited_expires_and_can_be_cancelled))
