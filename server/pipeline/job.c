/*
 * A job begins as one task, which opens the job and then does its first file. Once that file has
 * its memory, more tasks join it, about one for each worker. Each takes another file when it has
 * done one, and goes to the back of the queue with it. That is how a batch request takes turns with
 * other requests.
 */
#include "pipeline/job.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/copy.h"
#include "pipeline/file.h"

const struct error CLIENT_GONE = {STATUS_BUSY, "the client has gone"};

static enum need run(struct task *task);
static void finish(struct task *task);

static void submit_file(struct file *f, struct job *job, unsigned index)
{
    /* Reading a form or a header may mean a search through all the bytes. */
    const bool is_first = index == 0;
    const size_t bytes = is_first && job->upload ? job->upload->capacity : job->files[index].size;
    *f = (struct file){
        .task = {.group = &job->group,
                 .cost = PLANNING_MS + 0.05 * (double)bytes / MIB,
                 .ready = is_first ? job->submitted : clock_ms(),
                 .max_wait = is_first ? job->max_wait : job->engine->timeout_ms,
                 .deadline = is_first ? job->submitted + job->max_wait : INFINITY,
                 .run = run,
                 .finish = finish},
        .job = job,
        .index = index,
    };
    scheduler_submit(job->engine->scheduler, &f->task, NEEDS_CPU);
}

/* Gives `f` the job's next file, or frees it if there is none. */
static void submit_next_file(struct file *f, struct job *job)
{
    const unsigned index = job->next_file++;
    if (job->results && index < job->file_count)
        submit_file(f, job, index);
    else
        free(f);
}

/*
 * Enough to keep every worker busy, or twice that with a GPU, and one in the queue. Only one in
 * managed mode, where the upload is attached to one stream at a time.
 */
static unsigned files_at_once(const struct job *job)
{
    const struct backend *backend = job->engine->backend;
    const unsigned most = job->engine->config.workers * (backend_has_gpu(backend) ? 2 : 1) + 1;
    return backend->locks_whole_buffers ? 1 : MIN(job->file_count, most);
}

/* Called by the job's first task, which does all the files if there is no memory for others. */
static void spread_batch(struct job *job)
{
    struct file *f;
    for (unsigned i = 1; i < files_at_once(job) && (f = malloc(sizeof *f)); i++)
        submit_next_file(f, job);
}

/* The queue has kept to the query's max_wait. A batch's outputs may ask for less. */
static bool apply_outputs_max_wait(struct task *task, const struct job *job, struct error *err)
{
    for (unsigned i = 0; i < job->output_count; i++)
        task->max_wait = fmin(task->max_wait, engine_max_wait(job->engine, &job->outputs[i]));
    if (task->max_wait == job->max_wait)
        return true;
    task->deadline = task->ready + task->max_wait;
    return !task->was_queued || task->waited <= task->max_wait ||
           FAIL(err, STATUS_BUSY, "no worker came free within max_wait (%.0f ms)", task->max_wait);
}

/*
 * A few kilobytes of form can ask for a thousand results, whose records take megabytes. So a
 * batch's count against the pool too.
 */
static size_t records_size(const struct job *job)
{
    const size_t results = (size_t)job->file_count * job->output_count;
    if (!job->reply_bytes && !job->parsed_outputs)
        return 0;
    return job->reply_bytes + results * sizeof(struct result) +
           job->output_count * sizeof(struct params) +
           files_at_once(job) * (sizeof(struct file) + LARGEST_WAITING_ROUTE);
}

/*
 * A client can rewrite a shared file at any moment, and a parser must find the same bytes each time
 * that it looks. So the file is copied once, and from then on is an upload like any other.
 */
static size_t copy_size(const struct job *job)
{
    return job->shared_input && !job->outputs->src_format ? job->files[0].size : 0;
}

static bool check_copy(const struct job *job, size_t size, struct error *err)
{
    const size_t limit = job->engine->config.max_body;
    if (size && job->shared_input->origin == ORIGIN_DEVICE)
        return FAIL(err, STATUS_BAD_PARAMETER,
                    "an input in GPU memory must be a raw frame, with src_format: put an encoded "
                    "file in a shared buffer in host memory");
    return size <= limit ||
           FAIL(err, STATUS_BODY_TOO_LARGE,
                "the shared file has %zu bytes, which is over the limit of %zu (--max-body); a raw "
                "frame needs src_format",
                size, limit);
}

static void copy_shared_file(struct job *job, struct buffer *copy)
{
    struct bytes *file = job->files;
    if (copy->kind == MEMORY_PLAIN)
        memcpy(copy->data, file->data, file->size);
    else
        copy_for_device(copy->data, file->data, file->size);
    file->data = copy->data;
    job->upload = copy;
    job->host_copied = file->size;
}

/* Takes what the job as a whole needs. */
static enum verdict take_job_buffers(struct task *task, struct job *job, struct error *err)
{
    struct buffer *copy;
    const size_t records = records_size(job), copied = copy_size(job);
    if (!records && !copied)
        return GRANTED;
    if (!check_copy(job, copied, err))
        return REFUSED;

    const struct buffer_need needs[] = {
        {MEMORY_EXTERNAL, records, &job->records},
        {backend_upload_kind(job->engine->backend, false), copied, &copy}};
    const struct memory_request request = {SHARE_CLIENTS, .into = &job->memory,
                                           .held = &job->memory, .is_quick = true};
    const enum verdict verdict =
        engine_take_buffers(job->engine, task, &request, needs, COUNT_OF(needs), err);
    if (verdict == GRANTED && copied)
        copy_shared_file(job, copy);
    else if (verdict == REFUSED && copied)
        error_prefix(err, "for a copy of the shared file");
    else if (verdict == REFUSED)
        error_prefix(err, "for the records of %u results", job->file_count * job->output_count);
    return verdict;
}

/* Finds the job's files and outputs, and gives it its `results`. Without those it cannot go on. */
static enum need open_job(struct task *task, struct job *job)
{
    struct error *err = &job->error;
    if ((job->open && !job->open(job)) || !apply_outputs_max_wait(task, job, err))
        return NEEDS_NOTHING;

    const enum verdict verdict = take_job_buffers(task, job, err);
    if (verdict != GRANTED) {
        free(job->parsed_outputs); /* it would lie outside the pool while the job waited */
        job->parsed_outputs = NULL;
        return verdict == MUST_WAIT ? NEEDS_MEMORY : NEEDS_NOTHING;
    }
    if ((job->results =
             calloc((size_t)job->file_count * job->output_count, sizeof *job->results))) {
        job->files_left = job->file_count;
        job->engine->files += job->file_count - 1;
    } else {
        error_set(err, STATUS_INTERNAL, "out of memory");
    }
    return NEEDS_NOTHING;
}

static enum need run(struct task *task)
{
    struct file *f = CONTAINER_OF(task, struct file, task);
    struct job *job = f->job;
    enum need need = job->results ? NEEDS_NOTHING : open_job(task, job);
    if (!job->results || (need = file_prepare(f)) != NEEDS_NOTHING)
        return need;
    /* Only the first file has a deadline, and a batch is not subject to it from here on. */
    if (job->file_count > 1 && isfinite(task->deadline)) {
        task->deadline = INFINITY;
        spread_batch(job);
    }
    return file_run(f);
}

/* Their bytes stay in the job's reservation until job_clear(). */
static void drop_results(struct job *job)
{
    for (unsigned i = 0; i < job_result_count(job); i++)
        pool_put(job->engine->pool, &job->results[i].buffer);
    free(job->results);
    job->results = NULL;
}

/* Each file ends here once. Those of a stopped job do so as soon as they are submitted. */
static void finish(struct task *task)
{
    struct file *f = CONTAINER_OF(task, struct file, task);
    struct job *job = f->job;
    file_clear(f);
    submit_next_file(f, job);
    job->engine->files--;
    if (--job->files_left)
        return;

    if (job->group.stopped && !job->error.status) {
        job->error = job->group.stop_reason;
        drop_results(job);
    }
    engine_put_buffer(job->engine, &job->memory, &job->upload);
    job->done(job);
}

void job_submit(struct job *job)
{
    struct file *f = malloc(sizeof *f);
    job->submitted = clock_ms();
    if (f) {
        job->next_file = job->files_left = 1;
        job->engine->files++;
        submit_file(f, job, 0);
    } else {
        error_set(&job->error, STATUS_INTERNAL, "out of memory");
        job->done(job);
    }
}

void job_cancel(struct job *job, const struct error *reason)
{
    scheduler_stop(job->engine->scheduler, &job->group, reason);
}

void job_clear(struct job *job)
{
    struct engine *engine = job->engine;
    drop_results(job);
    free(job->parsed_outputs);
    job->parsed_outputs = NULL;
    pool_put(engine->pool, &job->upload);
    pool_put(engine->pool, &job->records);
    if (job->memory.bytes[BUDGET_HOST])
        scheduler_release(engine->scheduler, &job->memory, NULL, 0);
}
