#include "http/form.h"

#include <string.h>

#include "base/clock.h"
#include "http/batch_reply.h"
#include "http/outputs.h"
#include "http/request.h"

enum { MAX_PARTS = 1000, LARGE_RECORDS = 512 * 1024 };

/* Other fields are a page's own business, but ignoring -F width=100 would mislead. */
static bool check_field(const struct part *part, struct error *err)
{
    for (enum param param = 0; param < PARAM_COUNT; param++)
        if (strcmp(part->name, param_name(param)) == 0)
            return FAIL(err, STATUS_BAD_PARAMETER, "%s must be in the URL's query, not in the form",
                        part->name);
    return true;
}

static bool take_part(struct request *request, const struct part *part, struct error *err)
{
    struct job *job = &request->job;
    const bool batch = request->route->is_batch;

    if (batch && strcmp(part->name, "outputs") == 0) {
        if (request->outputs)
            return FAIL(err, STATUS_BAD_PARAMETER, "outputs is given more than once");
        return outputs_parse(part->content, &request->query, &request->outputs, &job->output_count,
                             err);
    }
    if (!part->is_file)
        return check_field(part, err);
    if (job->file_count == JOB_MAX_FILES)
        return FAIL(err, STATUS_BAD_REQUEST, "a batch takes at most %d files", JOB_MAX_FILES);
    if (batch || !job->file_count)
        job->files[job->file_count++] = part->content;
    return true;
}

static bool read_form(struct request *request, struct bytes body, struct error *err)
{
    struct multipart form;
    struct part part;
    if (!multipart_open(&form, body, request->boundary, err))
        return false;
    for (int count = 1; multipart_next(&form, &part, err); count++) {
        if (count > MAX_PARTS)
            return FAIL(err, STATUS_BAD_REQUEST, "a form may have at most %d parts", MAX_PARTS);
        if (!take_part(request, &part, err))
            return false;
    }
    if (!err->status && !request->job.file_count)
        error_set(
            err, STATUS_BAD_REQUEST,
            "the form has no file part: send one with a filename, as curl -F file=@a.jpg does");
    return !err->status;
}

bool form_open_single(struct job *job)
{
    struct request *request = request_of(job);
    const struct bytes body = {job->upload->data, request->upload.size};
    job->outputs = &request->query;
    job->output_count = 1;
    if (*request->boundary)
        return read_form(request, body, &job->error);
    job->files[job->file_count++] = body;
    return true;
}

/* The pipeline has kept the query's max_wait. An output's is not known until a worker is free. */
static bool is_in_time(const struct job *job, double waited, struct error *err)
{
    for (const struct params *p = job->outputs; p < job->outputs + job->output_count; p++)
        if (params_has(p, PARAM_MAX_WAIT) && p->max_wait < job->max_wait && waited > p->max_wait)
            return FAIL(err, STATUS_BUSY, "no worker came free within max_wait (%d ms)",
                        p->max_wait);
    return true;
}

/*
 * A few kilobytes of form can ask for megabytes of results' records, so those count as well. Large
 * ones come out of the clients' share, or a crowd of such batches would leave no room to work in.
 */
static bool book_room(struct request *request, struct error *err)
{
    struct pool *pool = request->service->place->pool;
    struct job *job = &request->job;
    const size_t results = (size_t)job->file_count * job->output_count;
    const size_t size = job->output_count * sizeof(struct params) +
                        results * sizeof(struct result) + batch_reply_memory(results);
    const struct claim claim = {MEMORY_OUTSIDE, size, &request->batch_room};
    const bool booked = size > LARGE_RECORDS ? pool_borrow(pool, &claim, job->upload, err)
                                             : pool_acquire(pool, &claim, 1, job->upload->capacity,
                                                            job->submitted + job->max_wait, err);
    if (!booked) {
        error_prefix(err, "for the records of %zu results", results);
        return false;
    }
    pool_hand_to(pool, request->batch_room, HELD_BY_CLIENT);
    job->kept_bytes = size;
    return true;
}

bool form_open_batch(struct job *job)
{
    struct request *request = request_of(job);
    struct error *err = &job->error;
    const double waited = job->had_to_wait ? clock_ms() - job->submitted : 0;
    if (!form_open_single(job) || (!request->outputs && !params_finish(&request->query, err)))
        return false;
    if (request->outputs)
        job->outputs = request->outputs;
    return is_in_time(job, waited, err) && book_room(request, err);
}
