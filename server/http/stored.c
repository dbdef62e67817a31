#include "http/stored.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/beneath.h"
#include "common/version.h"
#include "http/headers.h"
#include "http/reply.h"

/* FNV-1a, of a text with its final zero. */
static uint64_t hash_text(uint64_t hash, const char *text)
{
    do
        hash = (hash ^ (uint8_t)*text) * 0x100000001b3;
    while (*text++);
    return hash;
}

static mhd_result hash_field(void *context, enum MHD_ValueKind kind, const char *name,
                             const char *value)
{
    (void)kind;
    uint64_t *hash = context;
    *hash = hash_text(hash_text(*hash, name), value ? value : "");
    return MHD_YES;
}

/* Any bytes pass for a raw frame, so src_format would give away whatever lies under the root. */
static bool check_frame_name(const char *path, const struct params *params, struct error *err)
{
    if (!params->src_format)
        return true;
    const char *format = param_value_name(PARAM_SRC_FORMAT, params->src_format);
    const char *dot = strrchr(path, '.'), *extension = dot ? dot + 1 : "";
    return strcasecmp(extension, "raw") == 0 || strcasecmp(extension, "yuv") == 0 ||
           strcasecmp(extension, format) == 0 ||
           FAIL(err, STATUS_BAD_PARAMETER,
                "src_format needs a file whose name ends in .raw, .yuv or .%s", format);
}

bool stored_prepare(struct request *r, const char *path, struct error *err)
{
    struct stored_file *file = &r->stored;
    if (!(file->path = strdup(path)))
        return FAIL(err, STATUS_INTERNAL, "out of memory");
    for (enum condition i = 0; i < CONDITION_COUNT; i++)
        if (!headers_join(r, condition_names[i], &file->conditions[i], err))
            return false;

    /* The file, the query and the accepted format decide the result's format between them. */
    file->request_hash = hash_text(0xcbf29ce484222325, PINPIX_VERSION);
    const enum format accepted = params_best_accepted(&r->query);
    if (accepted)
        file->request_hash = hash_text(file->request_hash, result_format(accepted)->name);
    MHD_get_connection_values(r->connection, MHD_GET_ARGUMENT_KIND, hash_field,
                              &file->request_hash);
    return check_frame_name(path, &r->query, err);
}

void stored_free(struct stored_file *file)
{
    free(file->path);
    for (enum condition i = 0; i < CONDITION_COUNT; i++)
        free(file->conditions[i]);
}

/* Sets the validators. False if the request's conditions say that the file need not be read. */
static bool is_wanted(struct stored_file *file, const struct stat *info, struct error *err)
{
    char version[64];
    snprintf(version, sizeof version, "%jd %jd %ld", (intmax_t)info->st_size,
             (intmax_t)info->st_mtim.tv_sec, info->st_mtim.tv_nsec);
    snprintf(file->tag, sizeof file->tag, "\"%016" PRIx64 "\"",
             hash_text(file->request_hash, version));
    file->modified = CLAMP(info->st_mtime, 0, time(NULL));

    const unsigned code = field_check_conditions(file->conditions, file->tag, file->modified);
    file->is_unchanged = code == MHD_HTTP_NOT_MODIFIED;
    if (code == MHD_HTTP_PRECONDITION_FAILED)
        error_set(err, STATUS_PRECONDITION_FAILED,
                  "the file fails If-Match or If-Unmodified-Since");
    return code == MHD_HTTP_OK;
}

/* A stranger must not learn why a file cannot be had. */
static void fail_to_read(struct error *err)
{
    if (errno == EMFILE || errno == ENFILE || errno == ENOMEM)
        error_set(err, STATUS_BUSY, "the server is out of descriptors or memory");
    else
        error_set(err, STATUS_NOT_FOUND, "there is no such file under --root");
}

/* A file that is written meanwhile could give a mixture of two pictures, under the first's tag. */
static void read_file(struct upload *u, int fd, const struct stat *before, struct error *err)
{
    ssize_t count = 1;
    while (count > 0 && u->size < u->length)
        if ((count = pread(fd, u->job->upload->data + u->size, u->length - u->size,
                           (off_t)u->size)) > 0)
            u->size += count;
    u->received = u->size;

    struct stat after;
    if (count < 0 || fstat(fd, &after) != 0)
        fail_to_read(err);
    else if (!count || after.st_size != before->st_size || after.st_mtime != before->st_mtime ||
             after.st_mtim.tv_nsec != before->st_mtim.tv_nsec)
        error_set(err, STATUS_BUSY, "the file changed while it was being read");
}

enum loading { LOADING_HAS_ENDED, NEEDS_CLAIM, NEEDS_BUFFER };

/* While it waits for what it needs, it holds no descriptor, and then it starts again. */
static enum loading try_to_load(struct request *r, struct error *err)
{
    struct stat info;
    const int fd = beneath_open(r->server->config.root, r->stored.path, &info);
    if (fd < 0) {
        fail_to_read(err);
        return LOADING_HAS_ENDED;
    }
    enum loading loading = LOADING_HAS_ENDED;
    if (is_wanted(&r->stored, &info, err) &&
        upload_check_length(r->job.engine, info.st_size, err)) {
        if (!disk_claim(r->server->disk, &r->stored.call, MAX(info.st_size, 1)))
            loading = NEEDS_CLAIM;
        else if (!upload_make_room(&r->upload, info.st_size))
            loading = NEEDS_BUFFER;
        else if (!err->status)
            read_file(&r->upload, fd, &info, err);
    }
    close(fd);
    return loading;
}

static void end_loading(struct request *r)
{
    struct job *job = &r->job;
    disk_release(r->server->disk, &r->stored.call);
    if (job->error.status || r->stored.is_unchanged)
        job->done(job);
    else
        job_submit(job);
}

static void load(struct disk_call *call)
{
    struct request *r = CONTAINER_OF(call, struct request, stored.call);
    const enum loading loading = try_to_load(r, &r->job.error);
    if (loading == NEEDS_CLAIM)
        stored_submit(r);
    else if (loading == NEEDS_BUFFER)
        allocation_start(&r->upload.allocation);
    else
        end_loading(r);
}

static void on_allocated(struct task *task)
{
    stored_submit(CONTAINER_OF(task, struct request, upload.allocation.task));
}

void stored_submit(struct request *r)
{
    r->upload.allocation.task.finish = on_allocated;
    disk_submit(r->server->disk, &r->stored.call, load);
}

void stored_check_wait(struct request *r, double now)
{
    struct job *job = &r->job;
    if ((r->client_has_gone || now > job->began + job->max_wait) &&
        disk_withdraw(r->server->disk, &r->stored.call)) {
        error_set(&job->error, STATUS_BUSY, "the disk did not come free within max_wait (%.0f ms)",
                  job->max_wait);
        end_loading(r);
    }
}

/* A decoder's message may quote the file, which need not be a picture. The log still gets it. */
static mhd_result refuse(struct request *r, const struct error *err)
{
    static const struct error unknown = {
        STATUS_UNSUPPORTED_FORMAT,
        "the file is not a kind of picture that the server reads; its log has the details"};
    static const struct error damaged = {
        STATUS_BAD_IMAGE, "the file is damaged or over a limit; the server's log has the details"};
    const mhd_result queued = reply_error(r, err->status == STATUS_BAD_IMAGE            ? &damaged
                                             : err->status == STATUS_UNSUPPORTED_FORMAT ? &unknown
                                                                                        : err);
    r->refusal = err;
    return queued;
}

/*
 * libmicrohttpd gives a 304 "Content-Length: 0", which caches ignore. Do not hide that by an
 * unknown size: version 0.9.75 then sends a last chunk, which spoils the connection's next reply.
 */
mhd_result stored_reply(struct request *r)
{
    const struct stored_file *file = &r->stored;
    const struct result *result = file->is_unchanged ? NULL : &r->job.results[0];
    if (result && result->error.status)
        return refuse(r, &result->error);

    char text[HTTP_DATE_SIZE];
    struct MHD_Response *response =
        result ? reply_with_result(result) : reply_over(&(struct bytes){0}, 1);
    reply_add_header(response, "ETag", file->tag);
    field_write_date(file->modified, text);
    reply_add_header(response, "Last-Modified", text);
    snprintf(text, sizeof text, "max-age=%d", r->server->config.max_age);
    reply_add_header(response, "Cache-Control", text);
    return result ? reply_send(r, MHD_HTTP_OK, result_format(result->format)->media_type, response)
                  : reply_send(r, MHD_HTTP_NOT_MODIFIED, NULL, response);
}
