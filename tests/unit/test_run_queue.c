/* Which task starts on the CPU, and when. Times and costs are in milliseconds. */
#include "unit/unit.h"

#include "pipeline/run_queue.h"

enum { NO_HURRY = 30000 };

static struct cpu_queue queue;
static struct task tasks[64];
static size_t count;

static struct task *add(double ready, double cost, double max_wait)
{
    struct task *task = &tasks[count++ % COUNT_OF(tasks)];
    *task = (struct task){.ready = ready, .cost = cost, .max_wait = max_wait};
    cpu_queue_add(&queue, task);
    return task;
}

/* Gives each worker a job of this cost. */
static void occupy(unsigned workers, double cost)
{
    cpu_queue_init(&queue, workers);
    count = 0;
    for (unsigned i = 0; i < workers; i++) {
        const struct task *task = add(0, cost, NO_HURRY);
        assert_true(cpu_queue_start(&queue) == task);
    }
}

TEST(work_goes_by_cost_and_by_deadline)
{
    cpu_queue_init(&queue, 1);
    struct task *photo = add(0, 50, NO_HURRY), *later_photo = add(1, 50, NO_HURRY);
    struct task *frame = add(2, 3, NO_HURRY), *urgent_photo = add(3, 50, 30);
    struct task *const order[] = {urgent_photo, frame, photo, later_photo};
    for (size_t i = 0; i < COUNT_OF(order); i++) {
        assert_true(cpu_queue_start(&queue) == order[i]);
        cpu_queue_end(&queue, order[i]);
    }
}

TEST(each_cheaper_level_starts_though_every_worker_is_busy)
{
    occupy(4, 60000);
    add(0, 60000, NO_HURRY);
    assert_null(cpu_queue_start(&queue));

    static const double costs[] = {500, 50, 3, 0.1};
    for (size_t i = 0; i < COUNT_OF(costs); i++) {
        for (int nth = 0; nth < 3; nth++) {
            const struct task *task = add(0, costs[i], NO_HURRY);
            assert_true(cpu_queue_start(&queue) == (nth < 2 ? task : NULL));
        }
    }
    assert_int_equal(queue.running_count, cpu_queue_limit(4));
}

TEST(urgent_work_overtakes_its_equals_in_cost_but_not_in_urgency)
{
    occupy(2, 50);
    const struct task *urgent = add(0, 50, 30);
    assert_true(cpu_queue_start(&queue) == urgent);
    add(0, 50, 30);
    assert_null(cpu_queue_start(&queue));
}

TEST(a_flood_of_cheap_work_starves_nothing)
{
    occupy(2, 1);
    static struct task expensive = {.cost = 100, .max_wait = NO_HURRY};
    cpu_queue_add(&queue, &expensive);
    int now = 0;
    for (struct task *started = NULL; started != &expensive; now++) {
        require(now < 2000);
        add(now, 1, NO_HURRY);
        cpu_queue_end(&queue, TAILQ_FIRST(&queue.running));
        started = cpu_queue_start(&queue);
    }
    assert_true(now > 1000);
}

RUN_TESTS(cmocka_unit_test(work_goes_by_cost_and_by_deadline),
          cmocka_unit_test(each_cheaper_level_starts_though_every_worker_is_busy),
          cmocka_unit_test(urgent_work_overtakes_its_equals_in_cost_but_not_in_urgency),
          cmocka_unit_test(a_flood_of_cheap_work_starves_nothing))
