/* As much of cmocka as the core's tests use, for cross-compiling where it is not to be had. */
#ifndef PINPIX_TESTS_UNIT_PLAIN_H
#define PINPIX_TESTS_UNIT_PLAIN_H

#include <stdio.h>

#define fail_msg(...)                                                                              \
    (printf("%s:%d: ", __FILE__, __LINE__), printf(__VA_ARGS__), putchar('\n'), exit(EXIT_FAILURE))
#define assert_true(condition) ((condition) ? (void)0 : fail_msg("%s", #condition))
#define assert_false(condition) assert_true(!(condition))
#define assert_null(pointer) assert_true(!(pointer))
#define assert_non_null(pointer) assert_true(pointer)
#define assert_int_equal(a, b) assert_true((uintmax_t)(a) == (uintmax_t)(b))
#define assert_ptr_equal(a, b) assert_true((const void *)(a) == (const void *)(b))
#define assert_string_equal(a, b) assert_true(strcmp(a, b) == 0)
#define assert_in_range(value, low, high) assert_true((value) >= (low) && (value) <= (high))

struct CMUnitTest {
    void (*run)(void **state);
};

#define cmocka_unit_test(function) ((struct CMUnitTest){function})
#define cmocka_run_group_tests_name(name, tests, setup, teardown)                                  \
    run_plainly(name, tests, sizeof(tests) / sizeof *(tests))

static inline int run_plainly(const char *name, const struct CMUnitTest *tests, size_t count)
{
    for (size_t i = 0; i < count; i++)
        tests[i].run(NULL);
    printf("%s: %zu passed, 0 failed\n", name, count);
    return EXIT_SUCCESS;
}

#endif
