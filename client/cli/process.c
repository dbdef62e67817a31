/*
 * pinpix process. A small file costs this program more time than it costs a GPU, so several
 * threads, the senders, each read, send and write files. The main thread draws the progress bar.
 */
#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/sysinfo.h>
#include <time.h>
#include <unistd.h>

#include "cli/commands.h"
#include "cli/existing.h"
#include "cli/paths.h"
#include "cli/show.h"
#include "cli/store.h"
#include "cli/tasks.h"

enum { MAX_SENDERS = 8, CHECK_MS = 100 };

/* Without --jobs, this many may be in flight while their files together are this small. */
#define SMALL_JOBS 64
#define SMALL_BYTES (8 * MIB)

struct run {
    const struct options *options;
    struct tasks tasks;
    atomic_size_t started;

    pthread_mutex_t lock; /* for the rest, for printing, and for store_write() */
    FILE *report;         /* for --stats and --json */
    size_t finished, failed, existing;
    bool cannot_write;   /* any further result */
    char *_Atomic fatal; /* why the run stopped early, or NULL */
};

struct sender {
    struct run *run;
    pthread_t thread;
    pinpix_client *client;
    size_t jobs, small_jobs, small_bytes; /* its shares of the limits */
    size_t in_flight, bytes;
};

static void fail(struct run *run, struct task *task, pinpix_status status, const char *message)
{
    if (run->fatal)
        return;
    if (run->options->json) {
        erase_progress();
        show_failure_json(run->report, task->path, status, message);
    }
    if (is_fatal(status) || run->cannot_write) {
        run->fatal = format_text("%s", cli_message(status, message));
        return;
    }
    /* The library's message for a file that it cannot read already names it. */
    const bool named = status == PINPIX_IO && strstr(message, task->path);
    task->failure = format_text("%s%s%s", named ? "" : task->path, named ? "" : ": ", message);
    run->failed++;
    run->finished++;
}

static void leave_existing(struct run *run, const struct task *task, const char *path)
{
    store_protect(path);
    run->existing++;
    run->finished++;
    if (run->options->json) {
        erase_progress();
        show_existing_json(run->report, task->path, path);
    }
}

static void refuse_rival(struct run *run, struct task *task)
{
    char *message = format_text("the results of %s and %s could have the same name: rename one, "
                                "or process them into different folders",
                                task->path, task->rival);
    fail(run, task, PINPIX_IO, message);
    free(message);
}

static void succeed(struct run *run, const struct task *task, const char *written,
                    const pinpix_stats *stats)
{
    run->finished++;
    if (!run->options->json && !run->options->stats) {
        if (!run->options->quiet)
            print_warnings(task->path, stats);
        return;
    }
    erase_progress();
    if (run->options->json)
        show_file_json(run->report, task->path, written, stats->json);
    else
        show_stats(run->report, task->path, stats);
}

static void fail_to_write(struct run *run, struct task *task, const char *path, const char *cause)
{
    char *message = format_text("cannot write %s: %s", path, cause);
    fail(run, task, PINPIX_IO, message);
    free(message);
}

static void write_result(struct run *run, struct task *task, const char *path,
                         const pinpix_result *result)
{
    int error = run->tasks.to_folder ? store_make_parents(path) : 0;
    if (!error)
        error = store_write(path, result->data, result->size);
    if (!error) {
        succeed(run, task, path, result->stats);
        return;
    }
    run->cannot_write = run->tasks.to_folder && (error == ENOSPC || error == EDQUOT ||
                                                 access(run->options->output, W_OK | X_OK) != 0);
    fail_to_write(run, task, path, strerror(error));
}

static void save_result(struct run *run, struct task *task, const char *path,
                        const pinpix_result *result)
{
    const struct options *options = run->options;
    const size_t raw_size = options->checked.format == FORMAT_RAW ? result->size : 0;
    if (store_is_protected(path))
        fail_to_write(run, task, path, "it would overwrite an input or another result");
    else if (options->skip_existing && existing_is_whole(path, raw_size))
        leave_existing(run, task, path);
    else
        write_result(run, task, path, result);
}

/* The functions above need the run's lock. Those below take it, after their slow work. */

static void start(struct sender *sender, struct task *task)
{
    struct run *run = sender->run;
    char *existing = run->options->skip_existing && !task->rival
                         ? existing_find(&run->tasks, task, run->options)
                         : NULL;
    pinpix_status status = PINPIX_OK;
    if (!task->rival && !existing) {
        pinpix_request *request = or_die(pinpix_request_new(sender->client, task));
        status = run->options->follows_source
                     ? add_input_keeping_lossless(request, task->path, run->options->params)
                     : add_input(request, task->path);
        if (!status && !(status = pinpix_submit(request, run->options->params))) {
            sender->in_flight++;
            sender->bytes += task->size;
            return;
        }
        pinpix_request_free(request);
    }
    pthread_mutex_lock(&run->lock);
    if (task->rival)
        refuse_rival(run, task);
    else if (existing)
        leave_existing(run, task, existing);
    else
        fail(run, task, status, pinpix_client_error(sender->client));
    pthread_mutex_unlock(&run->lock);
    free(existing);
}

static void finish(struct sender *sender, pinpix_request *request)
{
    struct run *run = sender->run;
    struct task *task = pinpix_request_user(request);
    const pinpix_result *result = pinpix_request_result(request, 0);
    char *path = result->status
                     ? NULL
                     : task_destination(&run->tasks, task, run->options, result->stats->format);
    const bool created = path && store_create(path, result->data, result->size);

    pthread_mutex_lock(&run->lock);
    if (result->status)
        fail(run, task, result->status, result->message);
    else if (created)
        succeed(run, task, path, result->stats);
    else
        save_result(run, task, path, result);
    pthread_mutex_unlock(&run->lock);

    free(path);
    pinpix_request_free(request);
    sender->in_flight--;
    sender->bytes -= task->size;
}

/* Returns false if there is no task left, or if this sender has no room for the next. */
static bool start_next(struct sender *sender)
{
    struct run *run = sender->run;
    for (size_t next = run->started; next < run->tasks.count;) {
        const bool is_small = sender->bytes + run->tasks.at[next].size <= sender->small_bytes;
        if (sender->in_flight >= (is_small ? sender->small_jobs : sender->jobs))
            break;
        if (atomic_compare_exchange_weak(&run->started, &next, next + 1)) {
            start(sender, &run->tasks.at[next]);
            return true;
        }
    }
    return false;
}

static void *send_tasks(void *argument)
{
    struct sender *sender = argument;
    while (!sender->run->fatal) {
        if (start_next(sender))
            continue;
        if (!sender->in_flight)
            break;
        pinpix_request *request = pinpix_wait(sender->client, CHECK_MS);
        if (request)
            finish(sender, request);
    }
    return NULL;
}

/* Gives the senders their shares of the requests in flight. Returns how many there are. */
static size_t plan_senders(struct run *run, pinpix_client *client, struct sender *senders)
{
    const size_t jobs = option_or(run->options->jobs, DEFAULT_JOBS);
    const size_t small_jobs = option_or(run->options->jobs, SMALL_JOBS);
    const size_t cores = CLAMP(get_nprocs(), 1, MAX_SENDERS);
    const size_t count = MIN(MIN(jobs, run->tasks.count), cores);
    for (size_t i = 0; i < count; i++)
        senders[i] = (struct sender){.run = run,
                                     .client = i ? options_client(run->options) : client,
                                     .jobs = (jobs + i) / count,
                                     .small_jobs = (small_jobs + i) / count,
                                     .small_bytes = SMALL_BYTES / count};
    return count;
}

static struct timespec time_after(long ms)
{
    struct timespec time;
    clock_gettime(CLOCK_REALTIME, &time);
    const long ns = time.tv_nsec + ms * 1000000;
    return (struct timespec){time.tv_sec + ns / 1000000000, ns % 1000000000};
}

/* A sender may hold the lock for long, as when it writes to a full pipe. Ctrl-C must still work. */
static void draw_progress(struct run *run, double began)
{
    if (!run->tasks.to_folder || run->options->quiet || !isatty(STDERR_FILENO))
        return;
    const struct timespec limit = time_after(CHECK_MS);
    if (pthread_mutex_timedlock(&run->lock, &limit) != 0)
        return;
    show_progress(run->finished, run->failed, run->tasks.count, seconds_now() - began);
    pthread_mutex_unlock(&run->lock);
}

static void run_tasks(struct run *run, pinpix_client *client, double began)
{
    struct sender senders[MAX_SENDERS];
    const size_t count = plan_senders(run, client, senders);
    draw_progress(run, began);
    store_block_signals();
    for (struct sender *sender = senders; sender < senders + count; sender++)
        if ((errno = pthread_create(&sender->thread, NULL, send_tasks, sender)))
            die(EXIT_FAILURE, "cannot start a thread: %s", strerror(errno));

    for (size_t ended = 0; ended < count;) {
        const struct timespec limit = time_after(CHECK_MS);
        if (pthread_timedjoin_np(senders[ended].thread, NULL, &limit) == 0)
            ended++;
        else
            draw_progress(run, began);
        store_deliver_signals();
    }
    store_unblock_signals();
    for (size_t i = 1; i < count; i++)
        pinpix_client_free(senders[i].client);
    erase_progress();
}

static void summarize(const struct run *run, double seconds)
{
    const struct tasks *tasks = &run->tasks;
    for (size_t i = 0; i < tasks->count; i++)
        if (tasks->at[i].failure)
            print_error("%s", tasks->at[i].failure);

    const size_t written = run->finished - run->failed - run->existing;
    if (run->fatal && run->finished)
        print_error("stopped with %zu of %zu files written: %s", written, tasks->count, run->fatal);
    else if (run->fatal)
        print_error("%s", run->fatal);
    if (run->fatal || !tasks->to_folder || (run->options->quiet && !run->failed))
        return;

    fprintf(stderr, "%zu of %zu files written in %.1f s", written, tasks->count, seconds);
    if (run->existing)
        fprintf(stderr, ", %zu already there", run->existing);
    if (run->failed)
        fprintf(stderr, ", %zu failed", run->failed);
    if (tasks->skipped)
        fprintf(stderr, "; passed over %zu without an image's extension", tasks->skipped);
    fputc('\n', stderr);
}

int command_process(pinpix_client *client, const struct options *options)
{
    const bool to_stdout = path_is_stdio(options->output);
    struct run run = {.options = options,
                      .lock = PTHREAD_MUTEX_INITIALIZER,
                      .report = to_stdout ? stderr : stdout};
    tasks_list(&run.tasks, options);
    if (store_is_protected(options->output))
        die(EXIT_USAGE, "%s is the input, and will not be overwritten", options->output);
    if (to_stdout && isatty(STDOUT_FILENO))
        die(EXIT_USAGE, "an image would garble the terminal: redirect it, or give -o a file");

    const double began = seconds_now();
    run_tasks(&run, client, began);
    fflush(stdout);
    summarize(&run, seconds_now() - began);

    const int status = run.failed || run.fatal ? EXIT_FAILURE : EXIT_SUCCESS;
    free(run.fatal);
    tasks_free(&run.tasks);
    return status;
}
