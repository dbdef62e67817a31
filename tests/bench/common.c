#include "bench/common.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/clock.h"

void die(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    vfprintf(stderr, format, args);
    va_end(args);
    fputc('\n', stderr);
    exit(EXIT_FAILURE);
}

void *allocate(size_t size)
{
    void *memory = calloc(1, size);
    if (!memory)
        die("out of memory");
    return memory;
}

struct bytes read_file(const char *path)
{
    FILE *file = fopen(path, "rb");
    const long size = file && fseek(file, 0, SEEK_END) == 0 ? ftell(file) : 0;
    if (size <= 0)
        die("cannot read %s", path);
    uint8_t *data = allocate(size);
    if (fseek(file, 0, SEEK_SET) != 0 || fread(data, size, 1, file) != 1)
        die("cannot read %s", path);
    fclose(file);
    return (struct bytes){data, size};
}

static int by_value(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

double quantile(double *values, size_t count, double share)
{
    qsort(values, count, sizeof *values, by_value);
    return values[(size_t)(share * (double)(count - 1))];
}

struct runner {
    pthread_t thread;
    void (*body)(int index);
    int index;
};

static void *run(void *argument)
{
    const struct runner *runner = argument;
    runner->body(runner->index);
    return NULL;
}

double run_threads(int count, void (*body)(int index))
{
    struct runner *runners = allocate(count * sizeof *runners);
    const double start = clock_ms();
    for (int i = 0; i < count; i++) {
        runners[i] = (struct runner){.body = body, .index = i};
        if (pthread_create(&runners[i].thread, NULL, run, &runners[i]) != 0)
            die("cannot start %d threads", count);
    }
    for (int i = 0; i < count; i++)
        pthread_join(runners[i].thread, NULL);
    free(runners);
    return clock_ms() - start;
}
