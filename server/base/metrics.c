#include "base/metrics.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

/* A metric's series form a list that only grows, so that it can be searched without the lock. */
struct series {
    struct series *_Atomic next;
    char labels[MAX_LABELS][160];
    _Atomic uint64_t value;     /* a histogram's sum */
    _Atomic uint64_t buckets[]; /* not cumulative; the last has no bound */
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct metric *metrics, **metrics_end = &metrics;

static bool has_labels(const struct series *series, const struct labels *labels)
{
    for (int i = 0; i < MAX_LABELS && labels->at[i]; i++)
        if (strncmp(series->labels[i], labels->at[i], sizeof series->labels[i] - 1) != 0)
            return false;
    return true;
}

/* Moves *link on to the series with these labels, or else to the list's end. */
static struct series *search(struct series *_Atomic **link, const struct labels *labels)
{
    struct series *series;
    while ((series = **link) && !has_labels(series, labels))
        *link = &series->next;
    return series;
}

static struct series *create(struct metric *metric, const struct labels *labels)
{
    struct series *series =
        calloc(1, sizeof *series + (metric->bound_count + 1) * sizeof *series->buckets);
    if (!series)
        return NULL;
    for (int i = 0; i < MAX_LABELS && labels->at[i]; i++)
        snprintf(series->labels[i], sizeof series->labels[i], "%s", labels->at[i]);
    if (!metric->series) {
        *metrics_end = metric;
        metrics_end = &metric->next;
    }
    return series;
}

/* NULL if memory ran out. */
static struct series *find(struct metric *metric, const struct labels *labels)
{
    struct series *_Atomic *link = &metric->series;
    struct series *series = search(&link, labels);
    if (series)
        return series;

    pthread_mutex_lock(&lock);
    series = search(&link, labels);
    if (!series)
        *link = series = create(metric, labels);
    pthread_mutex_unlock(&lock);
    return series;
}

void metric_add(struct metric *counter, struct labels labels, uint64_t amount)
{
    struct series *series = find(counter, &labels);
    if (series && amount)
        series->value += amount;
}

void metric_set(struct metric *gauge, struct labels labels, uint64_t value)
{
    struct series *series = find(gauge, &labels);
    if (series)
        series->value = value;
}

void metric_observe(struct metric *histogram, struct labels labels, uint64_t value)
{
    struct series *series = find(histogram, &labels);
    if (!series)
        return;
    size_t bucket = 0;
    while (bucket < histogram->bound_count && value > histogram->bounds[bucket])
        bucket++;
    series->buckets[bucket]++;
    series->value += value;
}

/* A sample's line, up to its value. `bound` is a bucket's, or NULL. */
static void print_name(FILE *out, const struct metric *metric, const struct series *series,
                       const char *suffix, const char *bound)
{
    int count = 0;
    fprintf(out, "pinpix_%s%s", metric->name, suffix);
    for (; count < MAX_LABELS && metric->keys.at[count]; count++)
        fprintf(out, "%c%s=\"%s\"", count ? ',' : '{', metric->keys.at[count],
                series->labels[count]);
    if (bound)
        fprintf(out, "%cle=\"%s\"", count ? ',' : '{', bound);
    fputs(count || bound ? "} " : " ", out);
}

static void print_histogram(FILE *out, const struct metric *metric, const struct series *series)
{
    uint64_t count = 0;
    for (size_t i = 0; i <= metric->bound_count; i++) {
        char bound[32] = "+Inf";
        if (i < metric->bound_count)
            snprintf(bound, sizeof bound, "%.15g", metric->bounds[i] / metric->per_unit);
        count += series->buckets[i];
        print_name(out, metric, series, "_bucket", bound);
        fprintf(out, "%" PRIu64 "\n", count);
    }
    print_name(out, metric, series, "_sum", NULL);
    fprintf(out, "%.15g\n", series->value / metric->per_unit);
    print_name(out, metric, series, "_count", NULL);
    fprintf(out, "%" PRIu64 "\n", count);
}

static void print_metric(FILE *out, const struct metric *metric)
{
    fprintf(out, "# HELP pinpix_%s %s\n", metric->name, metric->help);
    fprintf(out, "# TYPE pinpix_%s %s\n", metric->name, metric->type);
    for (const struct series *series = metric->series; series; series = series->next) {
        if (metric->bounds) {
            print_histogram(out, metric, series);
        } else {
            print_name(out, metric, series, "", NULL);
            fprintf(out, "%" PRIu64 "\n", series->value);
        }
    }
}

void metrics_print(FILE *out)
{
    pthread_mutex_lock(&lock);
    for (const struct metric *metric = metrics; metric; metric = metric->next)
        print_metric(out, metric);
    pthread_mutex_unlock(&lock);
}
