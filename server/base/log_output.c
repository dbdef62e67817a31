#include "base/log_output.h"

#include <stdbool.h>
#include <string.h>

#include "base/clock.h"
#include "base/metrics.h"

enum { GATHER_MS = 10 };

static struct metric dropped =
    COUNTER("log_dropped_lines_total", "Request lines lost to a slow reader of the log.", NULL);

/* One fills while the other is written. */
static struct page {
    size_t size;
    char text[MIB];
} pages[2], *filling = pages;

static pthread_mutex_t write_lock = PTHREAD_MUTEX_INITIALIZER; /* taken before the other */
static pthread_mutex_t fill_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t line_came = PTHREAD_COND_INITIALIZER;

void log_output_now(struct bytes line)
{
    pthread_mutex_lock(&write_lock);
    pthread_mutex_lock(&fill_lock);
    struct page *full = filling;
    filling = &pages[full == pages];
    pthread_mutex_unlock(&fill_lock);

    fwrite(full->text, 1, full->size, stderr);
    full->size = 0;
    if (line.size)
        fwrite(line.data, 1, line.size, stderr);
    pthread_mutex_unlock(&write_lock);
}

static void *write_pages(void *unused)
{
    for (;;) {
        pthread_mutex_lock(&fill_lock);
        while (!filling->size)
            pthread_cond_wait(&line_came, &fill_lock);
        pthread_mutex_unlock(&fill_lock);
        clock_sleep(GATHER_MS);
        log_output_now((struct bytes){0});
    }
    return unused;
}

/* The thread lasts as long as the process. Without it, lines wait for log_output_now(). */
static void start_writer(void)
{
    pthread_t thread;
    metric_add(&dropped, NO_LABELS, 0);
    if (pthread_create(&thread, NULL, write_pages, NULL) != 0)
        return;
    pthread_setname_np(thread, "log");
    pthread_detach(thread);
}

void log_output_later(struct bytes line)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start_writer);

    pthread_mutex_lock(&fill_lock);
    const bool fits = line.size <= sizeof filling->text - filling->size;
    if (!filling->size)
        pthread_cond_signal(&line_came);
    if (fits) {
        memcpy(filling->text + filling->size, line.data, line.size);
        filling->size += line.size;
    }
    pthread_mutex_unlock(&fill_lock);
    if (!fits)
        metric_add(&dropped, NO_LABELS, 1);
}
