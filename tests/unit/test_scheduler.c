/* Who runs with whom. The linker puts a gate before each lane, which the test opens. */
#include "unit/unit.h"

#include <semaphore.h>

#include "backend/cuda/lane.h"
#include "backend/lone_task.h"
#include "base/clock.h"
#include "double/double.h"
#include "support/trial.h"

static struct backend *backend;
static struct pool *pool;
static sem_t gate;
static _Atomic unsigned at_gate, in_queue; /* ever */

bool __real_lane_run(struct lane *lane, struct error *err);
bool __wrap_lane_run(struct lane *lane, struct error *err);
int __real_pthread_cond_wait(pthread_cond_t *cond, pthread_mutex_t *mutex);
int __wrap_pthread_cond_wait(pthread_cond_t *cond, pthread_mutex_t *mutex);

bool __wrap_lane_run(struct lane *lane, struct error *err)
{
    at_gate++;
    sem_wait(&gate);
    return __real_lane_run(lane, err);
}

int __wrap_pthread_cond_wait(pthread_cond_t *cond, pthread_mutex_t *mutex)
{
    in_queue++;
    return __real_pthread_cond_wait(cond, mutex);
}

static struct request {
    struct trial trial;
    struct task task;
    struct stats stats;
    struct error err;
    pthread_t thread;
} requests[44];
static size_t count;

static void *run(void *argument)
{
    struct request *r = argument;
    backend_run(backend, &r->task, &r->err);
    return NULL;
}

/* Seed 0 is a large frame. Returns whether the request got a lane at once. */
static bool submit(unsigned seed)
{
    struct request *r = &requests[count++];
    struct trial *t = &r->trial;
    *r = (struct request){0};
    if (seed)
        trial_make(t, seed, 40);
    else
        require(query_plan(&t->plan, &t->params, NULL,
                           "src_format=gray&src_width=2400&src_height=2400&width=2&filter=nearest",
                           &r->err));
    require(lone_task_claim(&r->task, backend, pool, &t->plan, &r->stats, 0, &r->err));
    if (seed)
        memcpy(r->task.source.data, t->source, t->plan.decode.layout.size);

    const unsigned gated = at_gate, queued = in_queue;
    require(pthread_create(&r->thread, NULL, run, r) == 0);
    for (int tries = 0; at_gate == gated && in_queue == queued; tries++) {
        require(tries < 60000);
        clock_sleep(1);
    }
    return at_gate != gated;
}

/* One worker gets two lanes. */
static void start(const char *device)
{
    struct error err;
    double_reset(device);
    backend = backend_create(&(struct backend_config){.kind = BACKEND_CUDA, .workers = 1}, &err);
    require(backend);
    pool = pool_create(&(struct pool_config){GIB, 0, backend->allocator});
    sem_init(&gate, 0, 0);
    count = 0;
}

/* Opens the gate, checks every result, and returns how many requests failed. */
static unsigned finish(void)
{
    unsigned failed = 0;
    for (size_t i = 0; i < count; i++)
        sem_post(&gate);
    for (struct request *r = requests; r < requests + count; r++) {
        pthread_join(r->thread, NULL);
        const struct plan *plan = &r->trial.plan;
        const size_t begin = plan_output_begin(plan);
        failed += r->err.status != STATUS_OK;
        if (!r->err.status && r->trial.expected && plan->output.format != PIXEL_YCBCR)
            assert_memory_equal(r->task.outputs[0].buffer->data + begin, r->trial.expected + begin,
                                plan->output.size - begin);
        lone_task_release(&r->task, pool);
        trial_free(&r->trial);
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
        assert_int_equal(finish(), 0);

        for (unsigned i = 0; i < COUNT_OF(requests); i++) {
            const unsigned rest = COUNT_OF(requests) - 2 - BATCH_MAX_TASKS;
            assert_int_equal(requests[i].stats.batch, i < 2                     ? 1
                                                      : i < 2 + BATCH_MAX_TASKS ? BATCH_MAX_TASKS
                                                                                : rest);
            assert_in_range(requests[i].stats.launches, 2, 3 * OP_KINDS);
        }
    }
}

TEST(large_pictures_leave_a_lane_to_small_ones_and_never_go_with_them)
{
    static const struct {
        unsigned seed, batch;
        bool starts;
    } order[] = {{0, 1, true},  {0, 2, false}, {1, 1, true}, {2, 3, false},
                 {0, 2, false}, {3, 3, false}, {4, 3, false}};
    start("card");
    for (size_t i = 0; i < COUNT_OF(order); i++)
        assert_int_equal(submit(order[i].seed), order[i].starts);
    assert_int_equal(finish(), 0);
    for (size_t i = 0; i < COUNT_OF(order); i++)
        assert_int_equal(requests[i].stats.batch, order[i].batch);
}

TEST(a_failed_call_is_told_to_all_of_its_batch)
{
    start("nano");
    for (unsigned seed = 1; seed <= 5; seed++)
        submit(seed);
    double_fail("launch_ops", -1, cudaErrorLaunchOutOfResources);
    assert_int_equal(finish(), 5);
    for (size_t i = 0; i < 5; i++)
        assert_error(&requests[i].err, STATUS_INTERNAL, "launch_ops");
}

RUN_TESTS(cmocka_unit_test(those_that_wait_share_launches_whatever_they_ask),
          cmocka_unit_test(large_pictures_leave_a_lane_to_small_ones_and_never_go_with_them),
          cmocka_unit_test(a_failed_call_is_told_to_all_of_its_batch))
