#include <string.h>

#include "http/endpoints.h"
#include "pipeline/outputs.h"

enum { MAX_PARTS = 1000 };

/* Fields such as a page's CSRF token are ignored. Ignoring -F width=100 would mislead, though. */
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
    const bool batch = request->endpoint->is_batch;

    if (strcmp(part->name, "outputs") == 0) {
        if (!batch)
            return FAIL(err, STATUS_BAD_PARAMETER, "outputs is only for /v1/batch");
        if (job->parsed_outputs)
            return FAIL(err, STATUS_BAD_PARAMETER, "outputs is given more than once");
        return outputs_parse(part->content, &request->query, &job->parsed_outputs,
                             &job->output_count, err);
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

bool form_open(struct job *job)
{
    struct request *request = CONTAINER_OF(job, struct request, job);
    const struct bytes body = {job->upload->data, request->upload.size};
    job->outputs = &request->query;
    job->output_count = 1;
    job->file_count = 0;
    if (!*request->boundary) {
        const uint64_t received = request->upload.received; /* with what followed a raw frame */
        job->files[job->file_count++] = body;
        return received <= body.size ||
               source_check_length(&request->source, &request->query, received, &job->error);
    }
    if (!read_form(request, body, &job->error) || !request->endpoint->is_batch)
        return !job->error.status;

    if (job->parsed_outputs)
        job->outputs = job->parsed_outputs;
    job->reply_bytes = batch_reply_memory((size_t)job->file_count * job->output_count);
    return job->parsed_outputs || params_finish(&request->query, &job->error);
}
