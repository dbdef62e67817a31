#include "unit/unit.h"

#include "base/clock.h"
#include "base/pool.h"

/* The injected allocator keeps its own books, to check the pool's against. */
static struct books {
    _Atomic size_t bytes, peak;
    _Atomic int allocations, fail_at;
} books;

static bool counted_allocate(void *context, struct buffer *buffer, struct error *err)
{
    if (++books.allocations == books.fail_at)
        return FAIL(err, STATUS_INTERNAL, "told to fail");
    books.bytes += buffer->capacity;
    const size_t now = books.bytes;
    if (now > books.peak)
        books.peak = now;
    return plain_allocator.allocate(context, buffer, err);
}

static void counted_release(void *context, struct buffer *buffer)
{
    books.bytes -= buffer->capacity;
    plain_allocator.release(context, buffer);
}

static struct pool *pool;
static struct error err;

static void open_pool(size_t capacity, size_t device_capacity)
{
    books = (struct books){0};
    pool = pool_create(&(struct pool_config){
        capacity, device_capacity, {counted_allocate, counted_release, NULL}});
    require(pool);
}

static struct pool_usage usage(void)
{
    struct pool_usage host, device;
    pool_usage(pool, &host, &device);
    return host;
}

static void close_pool(void)
{
    assert_int_equal(usage().in_use, 0);
    pool_destroy(pool);
    assert_int_equal(books.bytes, 0);
}

/* Does not wait. */
static struct buffer *take(enum memory_kind kind, size_t size)
{
    struct buffer *buffer = NULL;
    pool_acquire(pool, &(struct claim){kind, size, &buffer}, 1, 0, 0, &err);
    return buffer;
}

static struct buffer *borrow(size_t size)
{
    struct buffer *buffer = NULL;
    pool_borrow(pool, &(struct claim){MEMORY_SHARED, size, &buffer}, NULL, &err);
    return buffer;
}

static void give(struct buffer *buffer)
{
    require(buffer);
    pool_release(pool, &buffer);
}

TEST(classes_waste_at_most_a_quarter)
{
    for (size_t size = 16 * KIB; size < 16 * GIB; size += size / 7 + 1)
        assert_in_range(pool_class_size(size), size, size + size / 4);
}

TEST(a_released_buffer_serves_the_next_claim_of_its_class)
{
    open_pool(16 * MIB, 0);
    struct buffer *first = take(MEMORY_SHARED, MIB);
    require(first && first->fresh);
    give(first);

    struct buffer *second = take(MEMORY_SHARED, MIB - 999);
    require(second == first && !second->fresh);
    assert_int_equal(books.allocations, 1);
    give(second);
    close_pool();
}

TEST(idle_buffers_make_way_for_another_class_oldest_first)
{
    open_pool(8 * MIB, 0);
    give(take(MEMORY_SHARED, 3 * MIB));
    give(take(MEMORY_SHARED, 2 * MIB));
    give(take(MEMORY_SHARED, 5 * MIB));
    assert_int_equal(books.bytes, 7 * MIB);
    give(take(MEMORY_SHARED, 8 * MIB));
    assert_int_equal(books.peak, 8 * MIB);
    close_pool();
}

TEST(room_for_a_codec_counts_without_a_buffer)
{
    open_pool(8 * MIB, 0);
    give(take(MEMORY_SHARED, 4 * MIB));
    struct buffer *room = take(MEMORY_OUTSIDE, 6 * MIB);
    assert_int_equal(books.bytes, 0);
    assert_null(take(MEMORY_SHARED, 4 * MIB));
    give(room);
    assert_int_equal(usage().allocated, 0);
    close_pool();
}

TEST(device_memory_has_its_own_cap_only_on_a_card)
{
    open_pool(4 * MIB, 16 * MIB);
    struct buffer *device = take(MEMORY_DEVICE, 12 * MIB);
    assert_int_equal(usage().in_use, 0);
    assert_null(take(MEMORY_DEVICE, 17 * MIB));
    assert_error(&err, STATUS_TOO_MANY_PIXELS, "--device-pool-size");
    give(device);
    close_pool();

    open_pool(4 * MIB, 0);
    assert_null(take(MEMORY_DEVICE, 12 * MIB));
    assert_error(&err, STATUS_TOO_MANY_PIXELS, "--pool-size");
    close_pool();
}

TEST(claims_are_granted_all_or_none)
{
    struct buffer *a = NULL, *b = NULL;
    const struct claim claims[] = {{MEMORY_SHARED, MIB, &a}, {MEMORY_DEVICE, 4 * MIB, &b}};
    open_pool(8 * MIB, 0);

    struct buffer *hog = take(MEMORY_SHARED, 4 * MIB);
    assert_false(pool_acquire(pool, claims, 2, 0, clock_ms() + 5, &err));
    assert_error(&err, STATUS_BUSY, "no room");
    assert_int_equal(usage().in_use, 4 * MIB);
    give(hog);

    books.fail_at = books.allocations + 2;
    assert_false(pool_acquire(pool, claims, 2, 0, 0, &err));
    assert_error(&err, STATUS_INTERNAL, "told to fail");
    assert_true(!a && !b);
    assert_int_equal(usage().allocated, books.bytes);
    close_pool();
}

TEST(clients_may_hold_half_unless_they_are_few)
{
    open_pool(8 * MIB, 0);
    struct buffer *small = borrow(MIB);
    give(borrow(7 * MIB));
    give(small);
    struct buffer *held = borrow(3 * MIB);
    assert_null(borrow(2 * MIB));
    assert_error(&err, STATUS_BUSY, "upload");
    give(borrow(MIB));
    give(take(MEMORY_SHARED, 5 * MIB));
    give(held);
    close_pool();
}

TEST(a_pause_refuses_new_loans_and_a_refusal_is_soon_forgotten)
{
    open_pool(8 * MIB, 0);
    struct buffer *held = borrow(MIB), *larger = NULL;
    pool_pause_lending(pool, true);
    assert_true(pool_borrow(pool, &(struct claim){MEMORY_SHARED, 2 * MIB, &larger}, held, &err));
    give(held);
    give(larger);
    assert_false(pool_is_short(pool));

    assert_null(borrow(MIB));
    for (int tries = 0; !pool_is_short(pool); tries++) /* this thread may have been held up */
        assert_true(tries < 100 && !borrow(MIB));
    clock_sleep(150);
    assert_false(pool_is_short(pool));
    pool_pause_lending(pool, false);
    give(borrow(MIB));
    close_pool();
}

/* How many small loans pass a large one that keeps asking, up to 100. */
static int count_passing(void)
{
    int passed = 0;
    for (struct buffer *small; passed < 100 && !borrow(3 * MIB) && (small = borrow(MIB)); passed++)
        give(small);
    return passed;
}

TEST(small_loans_are_held_back_for_a_large_one_if_that_helps)
{
    open_pool(8 * MIB, 0);
    struct buffer *held = borrow(2 * MIB), *small;
    assert_int_equal(count_passing(), 100);
    pool_hand_to(pool, held, HELD_BY_QUEUE);
    assert_in_range(count_passing(), 0, 99);

    give(held);
    require((held = borrow(3 * MIB)) && (small = borrow(MIB)));
    give(small);
    give(held);
    close_pool();
}

TEST(shared_buffers_shrink_the_pool_and_take_no_share)
{
    open_pool(8 * MIB, 0);
    struct buffer *first = NULL, *second = NULL, *third = NULL, *upload;
    assert_true(pool_set_aside(pool, 4 * MIB, &first, &err));
    require((upload = borrow(MIB)));
    assert_true(pool_set_aside(pool, 2 * MIB, &second, &err));
    assert_false(pool_set_aside(pool, 4096, &third, &err));
    assert_null(take(MEMORY_PLAIN, 3 * MIB));
    assert_error(&err, STATUS_BUSY, "shared buffers");
    assert_null(borrow(3 * MIB));
    assert_false(pool_is_short(pool));
    give(upload);
    give(first);
    give(second);
    close_pool();
}

static void *claim_it_all(void *granted)
{
    struct buffer *buffer = NULL;
    struct error own;
    *(bool *)granted = pool_acquire(pool, &(struct claim){MEMORY_SHARED, 8 * MIB, &buffer}, 1, 0,
                                    clock_ms() + 60e3, &own);
    pool_release(pool, &buffer);
    return NULL;
}

TEST(a_large_job_is_not_passed_by_small_ones)
{
    open_pool(8 * MIB, 0);
    struct buffer *running = take(MEMORY_SHARED, MIB), *small;
    pthread_t thread;
    bool granted = false;
    require(pthread_create(&thread, NULL, claim_it_all, &granted) == 0);

    /* There is room for these throughout; they are refused once the large one is in line. */
    for (int tries = 0; (small = take(MEMORY_SHARED, MIB)); tries++) {
        give(small);
        assert_true(tries < 30000);
        clock_sleep(1);
    }
    give(running);
    pthread_join(thread, NULL);
    assert_true(granted);
    close_pool();
}

/* Returns NULL if it got all that it asked for, and nobody else wrote to it. */
static void *churn(void *argument)
{
    unsigned seed = *(unsigned *)argument;
    for (int round = 0; round < 500; round++) {
        struct buffer *a = NULL, *b = NULL;
        const struct claim claims[] = {{MEMORY_SHARED, 1 + rand_r(&seed) % (3 * MIB), &a},
                                       {MEMORY_DEVICE, 1 + rand_r(&seed) % (3 * MIB), &b}};
        struct error own;
        if (!pool_acquire(pool, claims, 2, 0, clock_ms() + 60e3, &own))
            return argument;
        a->data[0] = (uint8_t)seed;
        sched_yield();
        if (a->data[0] != (uint8_t)seed)
            return argument;
        pool_release(pool, &a);
        pool_release(pool, &b);
    }
    return NULL;
}

TEST(threads_neither_deadlock_nor_pass_the_cap)
{
    pthread_t threads[6];
    unsigned seeds[COUNT_OF(threads)];
    open_pool(8 * MIB, 0);
    for (unsigned i = 0; i < COUNT_OF(threads); i++) {
        seeds[i] = i;
        require(pthread_create(&threads[i], NULL, churn, &seeds[i]) == 0);
    }
    for (size_t i = 0; i < COUNT_OF(threads); i++) {
        void *failed;
        pthread_join(threads[i], &failed);
        assert_null(failed);
    }
    assert_in_range(books.peak, MIB, 8 * MIB);
    close_pool();
}

RUN_TESTS(cmocka_unit_test(classes_waste_at_most_a_quarter),
          cmocka_unit_test(a_released_buffer_serves_the_next_claim_of_its_class),
          cmocka_unit_test(idle_buffers_make_way_for_another_class_oldest_first),
          cmocka_unit_test(small_loans_are_held_back_for_a_large_one_if_that_helps),
          cmocka_unit_test(shared_buffers_shrink_the_pool_and_take_no_share),
          cmocka_unit_test(room_for_a_codec_counts_without_a_buffer),
          cmocka_unit_test(device_memory_has_its_own_cap_only_on_a_card),
          cmocka_unit_test(claims_are_granted_all_or_none),
          cmocka_unit_test(clients_may_hold_half_unless_they_are_few),
          cmocka_unit_test(a_pause_refuses_new_loans_and_a_refusal_is_soon_forgotten),
          cmocka_unit_test(a_large_job_is_not_passed_by_small_ones),
          cmocka_unit_test(threads_neither_deadlock_nor_pass_the_cap))
