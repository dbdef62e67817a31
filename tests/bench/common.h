/* What the benchmark's programs share. Each prints JSON for bench.py, and exits on any failure. */
#ifndef PINPIX_TESTS_BENCH_COMMON_H
#define PINPIX_TESTS_BENCH_COMMON_H

#include "common/util.h"

_Noreturn void die(const char *format, ...) PRINTF_LIKE(1);

void *allocate(size_t size);
struct bytes read_file(const char *path);

/* Sorts the values. `share` is 0.5 for the median. */
double quantile(double *values, size_t count, double share);

/* Runs body(0) to body(count - 1), each on a thread, and returns the milliseconds taken. */
double run_threads(int count, void (*body)(int index));

#endif
