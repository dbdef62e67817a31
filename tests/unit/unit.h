/* cmocka, with the headers that it needs first. */
#ifndef PINPIX_TESTS_UNIT_H
#define PINPIX_TESTS_UNIT_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#ifdef WITHOUT_CMOCKA
#include "unit/plain.h"
#else
#include <cmocka.h>
#endif

#include "common/status.h"

#define TEST(name) static void name(__attribute__((unused)) void **state)

#define RUN_TESTS(...)                                                                             \
    int main(void)                                                                                 \
    {                                                                                              \
        const struct CMUnitTest tests[] = {__VA_ARGS__};                                           \
        return cmocka_run_group_tests_name(__FILE__, tests, NULL, NULL);                           \
    }

/* Unlike cmocka's assertions, this is known to the static analyser not to return on failure. */
#define require(condition)                                                                         \
    do {                                                                                           \
        if (!(condition)) {                                                                        \
            fail_msg("%s", #condition);                                                            \
            abort();                                                                               \
        }                                                                                          \
    } while (0)

static inline void assert_error(const struct error *err, enum status status, const char *words)
{
    if (err->status != status || !strstr(err->message, words))
        fail_msg("expected %s with '%s', got %s: %s", status_name(status), words,
                 status_name(err->status), err->message);
}

#endif
