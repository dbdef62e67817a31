/*
 * Counters, gauges and histograms, in Prometheus's text format. All functions are thread-safe,
 * and updates take no lock. A metric is a static variable of the file that feeds it:
 *
 *     static struct metric fallbacks = COUNTER("jpeg_fallbacks_total", "Files sent back.", "why");
 *     metric_add(&fallbacks, LABELS("progressive"), 1);
 *
 * A series is listed from its first update on, so add 0 at start-up to those that alerts need.
 */
#ifndef PINPIX_BASE_METRICS_H
#define PINPIX_BASE_METRICS_H

#include <stdio.h>

#include "common/util.h"

enum { MAX_LABELS = 2 };

/* Never a client's text: series last for ever, and nothing is escaped. */
struct labels {
    const char *at[MAX_LABELS];
};

#define LABELS(...) ((struct labels){{__VA_ARGS__}})
#define NO_LABELS LABELS(NULL)

struct metric {
    const char *type, *name, *help; /* "pinpix_" goes before the name */
    struct labels keys;
    const uint64_t *bounds; /* a histogram's, ascending */
    size_t bound_count;
    double per_unit; /* a histogram's: 1e6 to observe microseconds and show seconds */

    /* This module's own. */
    struct series *_Atomic series;
    struct metric *next;
};

/* Each ends with the labels' names, or NULL. */
/* clang-format off */
#define COUNTER(name, help, ...) {"counter", name, help, .keys = {{__VA_ARGS__}}}
#define GAUGE(name, help, ...) {"gauge", name, help, .keys = {{__VA_ARGS__}}}
#define HISTOGRAM(name, help, array, scale, ...) \
    {"histogram", name, help, {{__VA_ARGS__}}, array, COUNT_OF(array), .per_unit = (scale)}
/* clang-format on */

void metric_add(struct metric *counter, struct labels labels, uint64_t amount);
void metric_set(struct metric *gauge, struct labels labels, uint64_t value);
void metric_observe(struct metric *histogram, struct labels labels, uint64_t value);

void metrics_print(FILE *out);

#endif
