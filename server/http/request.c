/*
 * A request's life. libmicrohttpd calls request_handle() once for the headers, once for each piece
 * of the body, and then at its end until there is a reply. While the request waits, its connection
 * is suspended.
 */
#include "http/request.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "http/endpoints.h"
#include "http/headers.h"
#include "http/stored.h"
#include "http/workarounds.h"
#include "pipeline/observe.h"

/*
 * A proxy that is cut off in mid-upload reports 502 instead of our refusal, so a refused body is
 * read to its end, up to this far past --max-body.
 */
#define DRAIN_MARGIN (256 * MIB)

/* A burst of this many uploads is read in a few milliseconds, however short the queue is. */
enum { HARMLESS_BACKLOG = 64 };

static void choose_id(struct request *r)
{
    static const char allowed[] =
        "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789._-";
    const char *own = request_header(r, "X-Request-Id");
    if (own && *own && strlen(own) < sizeof r->id && !own[strspn(own, allowed)])
        snprintf(r->id, sizeof r->id, "%s", own);
    else
        snprintf(r->id, sizeof r->id, "%016" PRIx64, r->server->id_seed + r->server->requests++);
}

static bool may_drain(const struct request *r, uint64_t length)
{
    return length <= r->server->engine->config.max_body + DRAIN_MARGIN;
}

/* Whether a job is still to be made of it. */
static bool wants_job(const struct request *r)
{
    return !r->job.engine->forced_answer && !r->job.error.status && r->has_job;
}

static bool wants_body(const struct request *r)
{
    return wants_job(r) && endpoint_takes_body(r->endpoint);
}

static mhd_result reply(struct request *r)
{
    const struct error *forced_answer = r->job.engine->forced_answer;
    r->phase = REQUEST_REPLYING;
    r->client->unsent = 0;
    pace_begin(&r->client->pace, READ_REPLY, clock_ms());
    if (r->client_has_gone)
        return MHD_NO;
    if (forced_answer)
        return reply_error(r, forced_answer);
    return r->job.error.status ? reply_error(r, &r->job.error) : r->endpoint->reply(r);
}

/*
 * When uploads come faster than we can read them, the queue forms in the sockets, where the
 * scheduler does not see it. Each upload then costs more, as its bytes have left the caches, and
 * the rate collapses. So --queue-size limits that backlog too.
 */
static bool check_backlog(const struct request *r, struct error *err)
{
    const unsigned most = MAX(r->server->engine->config.queue_size, HARMLESS_BACKLOG);
    return !wants_body(r) || r->client->loop->backlog * r->server->loop_count < most ||
           FAIL(err, STATUS_BUSY, "the queue is full: %u uploads wait to be read (--queue-size)",
                most);
}

static bool check_headers(struct request *r, const char *path, const char *method,
                          struct error *err)
{
    return headers_check(r, path, method, err) &&
           (!r->endpoint->is_stored || stored_prepare(r, path + strlen(r->endpoint->path), err));
}

/* A reply from here closes the connection, and the body is never read. */
static mhd_result begin(struct request *r, const char *path, const char *method)
{
    struct server *server = r->server;
    struct error *err = &r->job.error;
    server->active++;
    choose_id(r);
    memcpy(r->method, method, strnlen(method, sizeof r->method - 1));
    memcpy(r->path, path, strnlen(path, sizeof r->path - 1));
    const char *proxied = request_header(r, "X-Forwarded-For");
    if (proxied)
        memcpy(r->forwarded_for, proxied, strnlen(proxied, sizeof r->forwarded_for - 1));
    r->endpoint = endpoint_find(path);
    r->has_job = r->endpoint && r->endpoint->open;
    pace_begin(&r->client->pace, SEND_BODY, r->job.began);

    /* Reading a slow body only to refuse it would keep the connection for as long as serving it. */
    if (r->has_job && server_is_short_of(server, server->jobs++))
        error_set(err, STATUS_BUSY, "%u other requests are under way", server->jobs - 1);
    else if (check_headers(r, path, method, err) && check_backlog(r, err) && server->closed)
        error_set(err, STATUS_BUSY, "the server is stopping");
    if (!err->status)
        return MHD_YES;

    /* If it is unclear where the body ends, its bytes must not be served as the next request. */
    const char *expect = request_header(r, "Expect");
    const bool client_waits = expect && strcasecmp(expect, "100-continue") == 0;
    return !r->is_framed || client_waits || !may_drain(r, r->upload.length) ? reply(r) : MHD_YES;
}

static void suspend(struct request *r)
{
    r->is_suspended = true;
    MHD_suspend_connection(r->connection);
}

void request_resume(struct message *wake)
{
    struct request *r = CONTAINER_OF(wake, struct request, wake);
    if (!r->is_suspended) /* it has had the forced answer */
        return;
    r->is_suspended = false;
    pace_begin(&r->client->pace, SEND_BODY, clock_ms());
    MHD_resume_connection(r->connection);
}

/* These two are called on any thread. */
static void on_job_done(struct job *job)
{
    struct request *r = CONTAINER_OF(job, struct request, job);
    inbox_post(r->inbox, &r->wake, request_resume);
}

static void on_allocated(struct task *task)
{
    on_job_done(CONTAINER_OF(task, struct upload, allocation.task)->job);
}

/* False if the request has been suspended. libmicrohttpd will then offer the same piece again. */
static bool take_piece(struct request *r, struct bytes piece)
{
    if (!wants_body(r) || upload_take(&r->upload, piece) ||
        (piece.size && !workaround_may_suspend(r, piece.size) &&
         upload_set_aside(&r->upload, piece)))
        return true;
    suspend(r);
    allocation_start(&r->upload.allocation);
    return false;
}

static mhd_result receive(struct request *r, const char *data, size_t *size)
{
    struct client *c = r->client;
    if (!take_piece(r, (struct bytes){(const uint8_t *)data, *size}))
        return MHD_YES;
    r->upload.received += *size;
    pace_note_bytes(&c->pace, *size, clock_ms());
    *size = 0;
    /* A refused body is not part of the backlog, or one refusal would bring on others. */
    if (wants_body(r) && c->last_pass != c->loop->pass) {
        c->last_pass = c->loop->pass;
        c->loop->uploads_in_pass++;
    }
    /* libmicrohttpd cannot reply in mid-upload, so an endless body can only be cut off. */
    return may_drain(r, r->upload.received) ? MHD_YES : MHD_NO;
}

/* The body has ended, or the job has. */
static mhd_result conclude(struct request *r)
{
    struct job *job = &r->job;
    if (r->phase == REQUEST_SUBMITTED || !wants_job(r))
        return reply(r);
    const bool may_suspend = workaround_may_suspend(r, 0);
    r->phase = REQUEST_RECEIVED;
    if (!may_suspend || !take_piece(r, (struct bytes){0}))
        return MHD_YES;
    if (wants_body(r) && !r->upload.received)
        error_set(&job->error, STATUS_BAD_REQUEST,
                  "the body is empty: send the image, as curl --data-binary @a.jpg does");
    if (job->error.status)
        return reply(r);

    job->open = r->endpoint->open;
    job->done = on_job_done;
    r->phase = REQUEST_SUBMITTED;
    suspend(r);
    if (r->endpoint->is_stored)
        stored_submit(r);
    else
        job_submit(job);
    return MHD_YES;
}

mhd_result request_handle(void *context, struct MHD_Connection *connection, const char *path,
                          const char *method, const char *version, const char *data, size_t *size,
                          void **state)
{
    (void)context;
    struct request *r = *state;
    if (r)
        return *size ? receive(r, data, size) : conclude(r);

    struct client *client =
        MHD_get_connection_info(connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
    if (!client || !(r = *state = client->request = calloc(1, sizeof *r)))
        return MHD_NO;
    r->server = client->loop->server;
    r->inbox = &client->loop->inbox;
    r->connection = connection;
    r->client = client;
    r->is_http_1_0 = strcmp(version, MHD_HTTP_VERSION_1_0) == 0;
    r->job.engine = r->server->engine;
    r->job.began = clock_ms();
    r->upload.job = &r->job;
    r->upload.wanted = r->job.engine->config.max_body;
    r->upload.allocation.engine = r->job.engine;
    r->upload.allocation.task.group = &r->job.group;
    r->upload.allocation.task.finish = on_allocated;
    return begin(r, headers_target_path(path), method);
}

void request_complete(void *context, struct MHD_Connection *connection, void **state,
                      enum MHD_RequestTerminationCode reason)
{
    (void)context;
    (void)connection;
    struct request *r = *state;
    if (!r)
        return;
    struct server *server = r->server;
    const bool job_is_ours = !server->engine->forced_answer;
    *state = r->client->request = NULL;
    pace_begin(&r->client->pace, BEGIN_REQUEST, clock_ms());

    /* Over TCP anybody can send X-Forwarded-For, but only a local proxy can use a unix socket. */
    const char *peer = r->client->address, *proxied = *r->forwarded_for ? r->forwarded_for : NULL;
    observe_request(&(struct outcome){
        .id = r->id,
        .client = *peer     ? peer
                  : proxied ? proxied
                            : "unix",
        .forwarded_for = *peer ? proxied : NULL,
        .endpoint = r->endpoint ? r->endpoint->path : "unknown",
        .method = r->method,
        .path = r->path,
        .file = r->stored.path,
        .is_unchanged = job_is_ours && r->stored.is_unchanged,
        .error = r->refusal || r->client_has_gone ? r->refusal : &r->job.error,
        .abandoned = reason != MHD_REQUEST_TERMINATED_COMPLETED_OK,
        .received = r->upload.received,
        .job = job_is_ours ? &r->job : &(struct job){.began = r->job.began},
    });
    server->jobs -= r->has_job;
    if (job_is_ours) {
        upload_clear(&r->upload); /* and with it the job, whose results have now been sent */
        source_free(&r->source);
        stored_free(&r->stored);
        free(r->reply_memory);
        free(r);
    }
    server->active--;
}
