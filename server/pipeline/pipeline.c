#include "pipeline/pipeline.h"

#include <math.h>
#include <stdlib.h>

#include "base/clock.h"

enum { MAX_RETRIES = 3 };

struct worker {
    struct pipeline *pipeline;
    pthread_t thread;
};

struct pipeline {
    struct pipeline_config config;
    pthread_mutex_t lock;
    pthread_cond_t work_came, deadline_came;
    struct job *head, **tail;
    unsigned queued, waiting; /* all the jobs in the queue, and those not yet opened */
    unsigned idle_threads;
    int idle_cores; /* under 0 for a moment, when many threads come back from the GPU at once */
    double next_deadline; /* when the reaper will look */
    bool stopping;

    unsigned thread_count;
    struct worker threads[]; /* the workers, then the reaper */
};

/* How many more jobs could start now. */
static unsigned idle(const struct pipeline *p)
{
    return MIN(p->idle_threads, (unsigned)MAX(p->idle_cores, 0));
}

static void push(struct pipeline *p, struct job *job)
{
    job->next = NULL;
    *p->tail = job;
    p->tail = &job->next;
    p->queued++;
    p->waiting += !job->opened;
    if (idle(p))
        pthread_cond_signal(&p->work_came);
}

static struct job *unlink_job(struct pipeline *p, struct job **link)
{
    struct job *job = *link;
    *link = job->next;
    if (!*link)
        p->tail = link;
    p->queued--;
    p->waiting -= !job->opened;
    return job;
}

static void end_job(struct pipeline *p, struct job *job)
{
    if (p->config.place.backend->lost && job->opened) /* the GPU may have been given it */
        job->upload = NULL;
    pool_release(p->config.place.pool, &job->upload);
    if (job->retries)
        pool_pause_lending(p->config.place.pool, false);
    job->done(job);
}

static bool open_job(struct job *job)
{
    job->opened = true;
    if (job->open && !job->open(job))
        return false;
    if (job->probe_only) {
        process_probe(job);
        return false;
    }
    job->files_left = job->file_count;
    job->results = calloc((size_t)job->file_count * job->output_count, sizeof *job->results);
    return job->results || FAIL(&job->error, STATUS_INTERNAL, "out of memory");
}

static void requeue(struct pipeline *p, struct job *job)
{
    pthread_mutex_lock(&p->lock);
    push(p, job);
    pthread_mutex_unlock(&p->lock);
}

/* Whether the first job that no worker is on its way to is due before the reaper will look. */
static bool is_unwatched(const struct pipeline *p)
{
    const struct job *job = p->head;
    for (unsigned skipped = 0; job && skipped < idle(p); skipped++)
        job = job->next;
    return job && !job->opened && job->submitted + job->max_wait < p->next_deadline;
}

/* A thread that sleeps on the GPU leaves its core to another, which may then join the next batch.
 */
static void note_gpu_wait(void *context, bool begins)
{
    struct pipeline *p = context;
    pthread_mutex_lock(&p->lock);
    p->idle_cores += begins ? 1 : -1;
    if (begins && p->head && idle(p))
        pthread_cond_signal(&p->work_came);
    if (!begins && is_unwatched(p))
        pthread_cond_signal(&p->deadline_came);
    pthread_mutex_unlock(&p->lock);
}

static bool was_crowded_out(const struct job *job)
{
    bool busy = false;
    for (unsigned i = 0; i < job->output_count; i++)
        busy |= job->results[i].error.status == STATUS_BUSY;
    return busy && clock_ms() < job->submitted + job->max_wait;
}

/*
 * A job that needs nearly all the pool would never get it under a stream of small ones, whose
 * uploads are always in the way. So it gets another try, after those that are queued now, and no
 * upload begins until it is over. Those that had begun may come in behind it, and earn it one more.
 */
static bool retry_later(struct pipeline *p, struct job *job)
{
    if (job->file_count > 1 || !was_crowded_out(job) || job->retries == MAX_RETRIES ||
        (job->retries && !pipeline_waiting(p)))
        return false;
    if (!job->retries++)
        pool_pause_lending(p->config.place.pool, true);
    job->next_file = 0;
    requeue(p, job);
    return true;
}

/*
 * Does one file. The rest of a batch goes to the back of the queue, where idle workers share it
 * and other requests get their turn. In managed memory the files go one after another, though:
 * the GPU reads them in the upload, which belongs to one stream at a time.
 * Returns whether the job is over.
 */
static bool take_turn(struct pipeline *p, struct job *job)
{
    if (!job->opened && !open_job(job))
        return true;
    const unsigned file = job->next_file++;
    const bool more = job->next_file < job->file_count;
    const bool in_order = p->config.place.backend->lends_whole_buffers;

    if (more && !in_order)
        requeue(p, job);
    process_file(&p->config.place, job, file, (struct wait_hook){note_gpu_wait, p});
    if (retry_later(p, job))
        return false;
    if (--job->files_left == 0)
        return true;
    if (more && in_order)
        requeue(p, job);
    return false;
}

static void *work(void *argument)
{
    struct worker *worker = argument;
    struct pipeline *p = worker->pipeline;

    pthread_mutex_lock(&p->lock);
    while (p->head || !p->stopping) {
        if (!p->head || (p->idle_cores <= 0 && !p->stopping)) {
            pthread_cond_wait(&p->work_came, &p->lock);
            continue;
        }
        struct job *job = unlink_job(p, &p->head);
        p->idle_threads--;
        p->idle_cores--;
        pthread_mutex_unlock(&p->lock);
        const bool over = take_turn(p, job);
        pthread_mutex_lock(&p->lock);
        p->idle_threads++;
        p->idle_cores++;
        if (over) { /* idle first, or the client's next request could find this worker busy */
            pthread_mutex_unlock(&p->lock);
            end_job(p, job);
            pthread_mutex_lock(&p->lock);
        }
    }
    pthread_mutex_unlock(&p->lock);
    return NULL;
}

/* Takes out a job whose wait is over, or notes when the next one's will be. */
static struct job *find_expired(struct pipeline *p)
{
    const double now = clock_ms();
    unsigned position = 0;
    p->next_deadline = INFINITY;
    for (struct job **link = &p->head; *link; link = &(*link)->next) {
        const double deadline = (*link)->submitted + (*link)->max_wait;
        if (position++ < idle(p) || (*link)->opened) /* a worker is on its way, or has begun */
            continue;
        if (deadline <= now)
            return unlink_job(p, link);
        p->next_deadline = fmin(p->next_deadline, deadline);
    }
    return NULL;
}

/* Refuses jobs when their max_wait is up, which busy workers could not do on time. */
static void *reap(void *argument)
{
    struct pipeline *p = ((struct worker *)argument)->pipeline;

    pthread_mutex_lock(&p->lock);
    while (!p->stopping) {
        struct job *job = find_expired(p);
        if (job) {
            pthread_mutex_unlock(&p->lock);
            error_set(&job->error, STATUS_BUSY, "no worker came free within max_wait (%.0f ms)",
                      job->max_wait);
            end_job(p, job);
            pthread_mutex_lock(&p->lock);
        } else if (isinf(p->next_deadline)) {
            pthread_cond_wait(&p->deadline_came, &p->lock);
        } else {
            clock_wait_until(&p->deadline_came, &p->lock, p->next_deadline);
        }
    }
    pthread_mutex_unlock(&p->lock);
    return NULL;
}

void pipeline_submit(struct pipeline *p, struct job *job)
{
    job->submitted = clock_ms();
    const double deadline = job->submitted + job->max_wait;
    pool_hand_to(p->config.place.pool, job->upload, HELD_BY_QUEUE);

    pthread_mutex_lock(&p->lock);
    const bool full = p->waiting >= p->config.queue_size + idle(p);
    job->had_to_wait = p->queued >= idle(p);
    if (!full)
        push(p, job);
    if (!full && job->had_to_wait && deadline < p->next_deadline)
        pthread_cond_signal(&p->deadline_came);
    pthread_mutex_unlock(&p->lock);

    if (full) {
        error_set(&job->error, STATUS_BUSY, "the queue is full: %u requests wait (--queue-size)",
                  p->config.queue_size);
        end_job(p, job);
    }
}

unsigned pipeline_waiting(struct pipeline *p)
{
    pthread_mutex_lock(&p->lock);
    const unsigned waiting = p->waiting;
    pthread_mutex_unlock(&p->lock);
    return waiting;
}

struct pipeline *pipeline_create(const struct pipeline_config *config, struct error *err)
{
    const unsigned threads = config->workers * config->place.backend->threads_per_core;
    struct pipeline *p = calloc(1, sizeof *p + (threads + 1) * sizeof *p->threads);
    if (!p) {
        error_set(err, STATUS_INTERNAL, "out of memory");
        return NULL;
    }
    p->config = *config;
    p->tail = &p->head;
    p->idle_threads = threads;
    p->idle_cores = (int)config->workers;
    p->next_deadline = INFINITY;
    pthread_mutex_init(&p->lock, NULL);
    pthread_cond_init(&p->work_came, NULL);
    clock_cond_init(&p->deadline_came);

    for (; p->thread_count <= threads; p->thread_count++) {
        struct worker *worker = &p->threads[p->thread_count];
        const bool reaper = p->thread_count == threads;
        worker->pipeline = p;
        if (pthread_create(&worker->thread, NULL, reaper ? reap : work, worker) != 0) {
            error_set(err, STATUS_INTERNAL, "cannot start %u workers", config->workers);
            pipeline_destroy(p);
            return NULL;
        }
        pthread_setname_np(worker->thread, reaper ? "reaper" : "worker");
    }
    return p;
}

void pipeline_destroy(struct pipeline *p)
{
    if (!p)
        return;
    pthread_mutex_lock(&p->lock);
    p->stopping = true;
    pthread_cond_broadcast(&p->work_came);
    pthread_cond_signal(&p->deadline_came);
    pthread_mutex_unlock(&p->lock);

    for (unsigned i = 0; i < p->thread_count; i++)
        pthread_join(p->threads[i].thread, NULL);
    pthread_cond_destroy(&p->deadline_came);
    pthread_cond_destroy(&p->work_came);
    pthread_mutex_destroy(&p->lock);
    free(p);
}
