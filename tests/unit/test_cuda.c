/* The CUDA back end's real host code, against the double. */
#include "unit/unit.h"

#include <signal.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "backend/select.h"
#include "backend/standalone.h"
#include "cuda_double/double.h"
#include "reference/random_case.h"

static const struct setup {
    const char *device;
    enum memory_mode mode;
    bool in_place;
} setups[] = {
    {"card", MODE_PINNED, false},    {"card", MODE_MAPPED, true},  {"card", MODE_REGISTERED, false},
    {"card", MODE_PAGEABLE, false},  {"card", MODE_MANAGED, true}, {"orin", MODE_MAPPED, true},
    {"orin", MODE_REGISTERED, true}, {"orin", MODE_MANAGED, true}, {"nano", MODE_MANAGED, true},
    {"nano", MODE_PAGEABLE, false},
};

#define FOR_SETUPS(s) for (const struct setup *s = setups; s < setups + COUNT_OF(setups); s++)

static struct backend *backend;
static struct pool *pool;
static struct stats stats;
static struct error err;

/* Uses a card's second GPU, so that the double notices a thread that has not chosen it. */
static bool start(const char *device, enum memory_mode mode)
{
    const struct backend_config config = {
        .kind = BACKEND_CUDA, .memory = mode, .device = strcmp(device, "card") == 0, .workers = 2};
    backend = backend_create(&config, &err);
    pool = backend ? pool_create(&(struct pool_config){GIB, 0, backend_allocator(backend)}) : NULL;
    return pool != NULL;
}

static void stop(void)
{
    pool_destroy(pool);
    backend_destroy(backend);
}

static bool open_chain(struct standalone *s, const struct random_case *test)
{
    if (!standalone_open(s, backend, pool, &test->plan, 3, &err))
        return false;
    memcpy(s->input.buffer->data + 3, test->source, test->plan.input.size);
    memset(s->output.buffer->data, OUTPUT_FILLER, test->plan.output.size);
    return backend_prepare(backend, &s->chain, &err);
}

static void close_chain(struct standalone *s, const struct random_case *test, bool has_run)
{
    const struct plan *plan = &test->plan;
    const size_t begin = plan_output_begin(plan);
    stats = s->op.stats;
    if (has_run && plan->output.format != PIXEL_YCBCR) /* whose padding nothing writes */
        assert_memory_equal(s->output.buffer->data + begin, test->expected + begin,
                            plan->output.size - begin);

    if (!backend_is_lost(backend)) {
        assert_int_equal(double_counts().pending, 0);
        /* This faults unless the buffers are attached to the host again. */
        *s->input.buffer->data = *s->output.buffer->data = *s->chain.tables->data = 0;
    }
    standalone_close(s, pool);
}

/*
 * Runs a case as a worker would, and checks the result if there is one. An even seed's runs twice
 * in one batch, since a lone chain's copies are made in another way.
 */
static bool run_seed(unsigned seed)
{
    struct random_case test;
    struct standalone chains[2];
    struct batch batch = {0};
    const unsigned count = 2 - seed % 2;
    random_case_make(&test, ALL_STEPS, seed, 40);
    while (batch.count < count && open_chain(&chains[batch.count], &test))
        require(batch_add(&batch, &chains[batch.count].chain));

    const bool ok = batch.count == count && backend_run(backend, 0, &batch, &err);
    for (unsigned i = 0; i < batch.count; i++)
        close_chain(&chains[i], &test, ok);
    random_case_free(&test);
    return ok;
}

TEST(auto_picks_each_devices_mode)
{
    static const char *const picks[][2] = {
        {"nano", "managed"}, {"orin", "mapped"}, {"card", "pinned"}, {"thor", "registered"}};
    for (size_t i = 0; i < COUNT_OF(picks); i++) {
        double_reset(picks[i][0]);
        require(start(picks[i][0], MODE_AUTO));
        assert_string_equal(backend->memory, picks[i][1]);
        assert_int_equal(backend->device_memory != 0, i == 2);
        stop();
    }
}

TEST(every_mode_gives_the_references_bytes_and_counts_its_own)
{
    FOR_SETUPS (s) {
        double_reset(s->device);
        require(start(s->device, s->mode));
        for (unsigned seed = 1; seed <= 60; seed++) {
            assert_true(run_seed(seed));
            assert_int_equal(stats_zero_copy(&stats), s->in_place);
            assert_int_equal(stats.mapped > 0, s->in_place);
            assert_int_equal(stats.h2d > 0 && stats.d2h > 0, !s->in_place);
        }

        const unsigned warm = double_counts().allocations;
        for (unsigned seed = 1; seed <= 60; seed++)
            assert_true(run_seed(seed));
        assert_int_equal(double_counts().allocations, warm);
        stop();
    }
}

/* The Nano's runtime reports pageable memory by an error, and the others by its type. */
TEST(memory_that_is_not_really_pinned_is_refused)
{
    static const struct setup pinning_setups[] = {{"card", MODE_PINNED, false},
                                                  {"card", MODE_REGISTERED, false},
                                                  {"nano", MODE_MAPPED, true}};
    for (const struct setup *s = pinning_setups; s < pinning_setups + COUNT_OF(pinning_setups);
         s++) {
        double_reset(s->device);
        require(start(s->device, s->mode));
        double_stop_pinning();
        assert_false(run_seed(1));
        assert_error(&err, STATUS_INTERNAL, "is pageable memory");
        stop();
        assert_false(start(s->device, s->mode));
    }
}

/* Runs body() in a child, and returns the signal that ended it, or 0 if it returned. */
static int ending_of(void (*body)(void))
{
    const pid_t child = fork();
    require(child >= 0);
    if (child == 0) {
        setenv("CMOCKA_TEST_ABORT", "1", 1);
        setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
        signal(SIGSEGV, SIG_DFL);
        body();
        _exit(0);
    }
    int status;
    require(waitpid(child, &status, 0) == child);
    return WIFSIGNALED(status) ? WTERMSIG(status) : WEXITSTATUS(status);
}

static void touch_after_attaching_back(bool synchronise)
{
    cudaStream_t stream = NULL;
    void *memory = NULL;
    double_reset("nano");
    cudaSetDeviceFlags(cudaDeviceScheduleBlockingSync);
    cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
    cudaMallocManaged(&memory, 4096, cudaMemAttachHost);
    cudaStreamAttachMemAsync(stream, memory, 0, cudaMemAttachSingle);
    cudaStreamAttachMemAsync(stream, memory, 0, cudaMemAttachHost);
    if (synchronise)
        cudaStreamSynchronize(stream);
    *(volatile char *)memory = 1;
}

static void touch_too_soon(void)
{
    touch_after_attaching_back(false);
}

static void touch_in_time(void)
{
    touch_after_attaching_back(true);
}

/* The other tests rely on the double to fault when the CPU touches a stream's memory. */
TEST(touching_managed_memory_too_soon_faults)
{
    assert_int_equal(ending_of(touch_too_soon), SIGSEGV);
    assert_int_equal(ending_of(touch_in_time), 0);
}

TEST(each_call_may_fail_and_the_next_chain_still_runs)
{
    FOR_SETUPS (s) {
        int nth = 1;
        for (bool reached = true; reached; nth++) {
            double_reset(s->device);
            double_fail("*", nth, cudaErrorUnknown);
            const bool started = start(s->device, s->mode),
                       ran = started && run_seed(1) && run_seed(2);
            const char *call = double_failed_call();
            reached = call != NULL;
            double_fail("*", 0, 0);

            if (!ran)
                assert_error(&err, STATUS_INTERNAL, "CUDA error 999");
            if (started)
                assert_true(!backend_is_lost(backend) && run_seed(2));
            stop();
            /* Only a failed free goes unreported, and then its memory stays out of use. */
            const bool was_free = call && (strstr(call, "Free") || strstr(call, "Unregister"));
            assert_int_equal(double_counts().live, was_free);
            assert_true(!ran || !call || was_free || strcmp(call, "cudaSetDevice") == 0);
        }
        assert_true(nth > 60);
    }
}

TEST(each_call_of_an_export_may_fail_and_nothing_is_left)
{
    int nth = 1;
    for (bool reached = true; reached; nth++) {
        struct device_export export;
        int fd = -1;
        double_reset("card");
        require(start("card", MODE_PINNED));
        double_fail("*", nth, cudaErrorUnknown);
        const bool ok = backend_plan_export(backend, 1, &export, &err) &&
                        backend_export(backend, &export, &fd, &err);
        const char *call = double_failed_call();
        reached = call != NULL;
        double_fail("*", 0, 0);

        assert_int_equal(fd >= 0, ok);
        if (ok)
            close(fd);
        else
            assert_non_null(strstr(err.message, "CUDA error 999"));
        backend_free_export(backend, &export);
        assert_true(run_seed(2));
        stop();
        /* Only a failure to give back a stream or a handle goes unreported. */
        assert_int_equal(double_counts().live, ok && reached);
    }
    assert_true(nth > 25);
}

static void lose_the_gpu(const char *call, int nth, int code)
{
    double_reset("nano");
    require(start("nano", MODE_MANAGED));
    double_fail(call, nth, code);
    assert_false(run_seed(2));
    assert_true(backend_is_lost(backend));
}

static void hit_a_sticky_error(void)
{
    lose_the_gpu("launch_steps", 1, cudaErrorIllegalAddress);
}

static void never_finish(void)
{
    lose_the_gpu("cudaStreamSynchronize", -1, cudaErrorUnknown);
}

/* In children, since a lost back end is never cleaned up. */
TEST(a_gpu_that_may_still_hold_buffers_is_lost)
{
    assert_int_equal(ending_of(hit_a_sticky_error), 0);
    assert_int_equal(ending_of(never_finish), 0);
}

RUN_TESTS(cmocka_unit_test(auto_picks_each_devices_mode),
          cmocka_unit_test(every_mode_gives_the_references_bytes_and_counts_its_own),
          cmocka_unit_test(memory_that_is_not_really_pinned_is_refused),
          cmocka_unit_test(touching_managed_memory_too_soon_faults),
          cmocka_unit_test(each_call_may_fail_and_the_next_chain_still_runs),
          cmocka_unit_test(each_call_of_an_export_may_fail_and_nothing_is_left),
          cmocka_unit_test(a_gpu_that_may_still_hold_buffers_is_lost))
