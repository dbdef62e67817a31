/*
 * A request's life. libmicrohttpd calls request_handle() once for the headers, once for each piece
 * of the body, twice at its end, and once more when a worker has resumed the connection.
 */
#include "http/request.h"

#include <errno.h>
#include <inttypes.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

#include "base/clock.h"
#include "http/admit.h"
#include "http/reply.h"
#include "http/routes.h"
#include "pipeline/observe.h"
#include "pipeline/watchdog.h"

/*
 * A proxy that is cut off in mid-upload reports 502 instead of our refusal, so a refused body is
 * read to its end, up to this far past --max-body.
 */
#define DRAIN_MARGIN (256 * MIB)

enum {
    /* Long enough for the warden to cut off whoever has stalled, and no longer. */
    ROOM_PATIENCE_MS = 3000,
    LONG_WAIT_MS = 1000,
};

static void choose_id(struct request *r, uint64_t serial)
{
    static const char allowed[] =
        "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789._-";
    const char *own = request_header(r, "X-Request-Id");
    if (own && *own && strlen(own) < sizeof r->id && !own[strspn(own, allowed)])
        snprintf(r->id, sizeof r->id, "%s", own);
    else
        snprintf(r->id, sizeof r->id, "%016" PRIx64, r->service->id_seed + serial);
}

static bool may_drain(const struct request *r, uint64_t length)
{
    return length <= r->service->config->max_body + DRAIN_MARGIN;
}

static bool has_hung_up(const struct request *r)
{
    char next;
    const ssize_t count = recv(r->fd, &next, 1, MSG_PEEK | MSG_DONTWAIT);
    return count == 0 || (count < 0 && errno == ECONNRESET);
}

/*
 * libmicrohttpd waits on edges, and misses a hang-up that came with the last bytes that it read.
 * The request would then keep its buffer until the timeout. shutdown() makes a new edge.
 */
static void notice_hang_up(const struct request *r)
{
    if (has_hung_up(r))
        shutdown(r->fd, SHUT_RD);
}

static mhd_result begin(struct request *r, const char *path, const char *method, bool was_cut)
{
    struct error *err = &r->job.error;
    r->job.began = clock_ms();
    r->service->active++;
    choose_id(r, r->service->requests++);
    memcpy(r->method, method, strnlen(method, sizeof r->method - 1));
    memcpy(r->path, path, strnlen(path, sizeof r->path - 1));
    r->route = route_find(path);
    notice_hang_up(r);
    client_begins(r->client);

    if (r->service->closed)
        error_set(err, STATUS_BUSY, "the server is stopping");
    else if (admit(r, path, method, was_cut, err))
        return MHD_YES;

    /* A reply at this point closes the connection, and the body is never read. */
    const char *expect = request_header(r, "Expect");
    const bool client_waits = expect && strcasecmp(expect, "100-continue") == 0;
    return client_waits || !may_drain(r, declared_length(r)) ? reply_error(r, err) : MHD_YES;
}

/* False if the upload should wait. Otherwise it has its room, or the request has its error. */
static bool settle_room(struct request *r)
{
    struct pool *pool = r->service->place->pool;
    struct error err;
    if (upload_reserve(&r->upload, pool, r->room_wanted, &err))
        return true;
    if (err.status == STATUS_BUSY && clock_ms() < r->room_deadline)
        return false;
    r->job.error = err;
    pool_release(pool, &r->upload.buffer);
    return true;
}

void request_evict_upload(struct request *r)
{
    if (pthread_mutex_trylock(&r->upload_lock) != 0)
        return;
    if (r->upload.buffer)
        error_set(&r->job.error, STATUS_BUSY, "the upload was too slow while memory was short");
    pool_release(r->service->place->pool, &r->upload.buffer);
    pthread_mutex_unlock(&r->upload_lock);
}

bool request_retry_upload(struct request *r, bool last_chance)
{
    if (last_chance)
        r->room_deadline = 0;
    if (!settle_room(r))
        return false;
    MHD_resume_connection(r->connection);
    return true;
}

/* False if the request is now suspended. libmicrohttpd will offer the same piece again. */
static bool keep(struct request *r, struct bytes piece)
{
    const double max_wait = workplace_max_wait(r->service->place, &r->query);
    r->room_wanted = piece.size;
    r->room_deadline = clock_ms() + MIN(max_wait, ROOM_PATIENCE_MS);
    /* Pinning is left to the warden: here it would hold up this thread's other clients. */
    if (upload_must_pin(&r->upload, r->service->place->pool, piece.size) || !settle_room(r)) {
        MHD_suspend_connection(r->connection);
        client_awaits_room(r->client, r);
        return false;
    }
    if (!r->job.error.status)
        upload_append(&r->upload, piece);
    return true;
}

static mhd_result receive(struct request *r, const char *data, size_t *size)
{
    const struct bytes piece = {(const uint8_t *)data, *size};
    if (!r->job.error.status && r->route->open && !keep(r, piece))
        return MHD_YES;
    *size = 0;
    r->upload.received += piece.size;
    client_sent(r->client, r, piece.size, r->upload.buffer ? r->upload.buffer->capacity : 0);
    if (r->upload.received != declared_length(r))
        notice_hang_up(r);
    /* libmicrohttpd cannot reply in mid-upload, so an endless body can only be cut off. */
    return may_drain(r, r->upload.received) ? MHD_YES : MHD_NO;
}

static void resume(struct job *job)
{
    struct request *r = request_of(job);
    r->service->jobs--;
    if (!atomic_exchange(&r->resumed, true))
        MHD_resume_connection(r->connection);
}

void request_give_up(struct request *r)
{
    if (atomic_exchange(&r->resumed, true))
        return;
    r->given_up = true;
    MHD_resume_connection(r->connection);
}

static bool may_submit(const struct request *r, struct error *err)
{
    if (!r->upload.size)
        return FAIL(err, STATUS_BAD_REQUEST,
                    "the body is empty: send the image, as curl --data-binary @a.jpg does");
    return r->service->jobs < r->service->max_jobs ||
           FAIL(err, STATUS_BUSY, "the queue is full: %u connections wait for results",
                r->service->max_jobs);
}

/*
 * Nothing watches a suspended socket. A client that only shut its sending side looks the same as
 * one that left, so it is taken for gone only after a long wait.
 */
static bool open_job(struct job *job)
{
    const struct request *r = request_of(job);
    if (clock_ms() - job->submitted > LONG_WAIT_MS && has_hung_up(r))
        return FAIL(&job->error, STATUS_BUSY, "the client hung up while the request was queued");
    return r->route->open(job);
}

static void submit(struct request *r)
{
    struct job *job = &r->job;
    job->upload = r->upload.buffer;
    r->upload.buffer = NULL;
    job->host_copied = r->upload.copied;
    job->max_wait = workplace_max_wait(r->service->place, &r->query);
    job->probe_only = r->route->probe_only;
    job->open = open_job;
    job->done = resume;
    r->submitted = true;
    r->service->jobs++;

    /* In this order: only a suspended connection can be resumed. */
    MHD_suspend_connection(r->connection);
    client_awaits_job(r->client, r);
    pipeline_submit(r->service->pipeline, job);
}

static size_t reply_size(const struct request *r)
{
    const struct job *job = &r->job;
    size_t sum = r->batch_room ? r->batch_room->capacity : 0;
    for (unsigned i = 0; job->results && i < job->file_count * job->output_count; i++)
        sum += job->results[i].body.size;
    return sum;
}

/* The body has ended, or the job has. */
static mhd_result conclude(struct request *r)
{
    if (r->given_up) {
        client_reads(r->client, 0);
        return reply_error(r, &GPU_LOST);
    }

    struct error *err = &r->job.error;
    if (!r->submitted && !err->status && r->route->open) {
        /*
         * Suspended now, the connection would be resumed with a read, and closed if the client had
         * shut its sending side. libmicrohttpd calls again at once, no longer meaning to read.
         */
        if (!r->body_ended) {
            r->body_ended = true;
            return MHD_YES;
        }
        if (may_submit(r, err)) {
            submit(r);
            return MHD_YES;
        }
    }
    client_reads(r->client, reply_size(r));
    return err->status ? reply_error(r, err) : r->route->reply(r);
}

mhd_result request_handle(void *context, struct MHD_Connection *connection, const char *path,
                          const char *method, const char *version, const char *data, size_t *size,
                          void **state)
{
    (void)version;
    struct request *r = *state;
    const bool was_cut = *state == &admit_cut_query;
    if (r && !was_cut) {
        pthread_mutex_lock(&r->upload_lock);
        const mhd_result result = *size ? receive(r, data, size) : conclude(r);
        pthread_mutex_unlock(&r->upload_lock);
        return result;
    }

    struct client *client =
        MHD_get_connection_info(connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
    if (!client || !(r = *state = calloc(1, sizeof *r)))
        return MHD_NO;
    r->service = context;
    r->connection = connection;
    r->client = client;
    r->fd = MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
    pthread_mutex_init(&r->upload_lock, NULL);
    return begin(r, path, method, was_cut);
}

static void destroy(struct request *r)
{
    struct pool *pool = r->service->place->pool;
    pool_release(pool, &r->upload.buffer);
    job_clear(&r->job, pool);
    free(r->outputs);
    free(r->reply_memory);
    pool_release(pool, &r->batch_room);
    pthread_mutex_destroy(&r->upload_lock);
    free(r);
}

void request_complete(void *context, struct MHD_Connection *connection, void **state,
                      enum MHD_RequestTerminationCode reason)
{
    (void)connection;
    struct service *service = context;
    struct request *r = *state;
    if (!r || *state == &admit_cut_query)
        return;
    *state = NULL;
    client_idles(r->client);
    observe_request(&(struct outcome){
        .id = r->id,
        .route = r->route ? r->route->path : "unknown",
        .method = r->method,
        .path = r->path,
        .error = r->refusal ? r->refusal : &r->job.error,
        .abandoned = reason != MHD_REQUEST_TERMINATED_COMPLETED_OK,
        .received = r->upload.received,
        .job = r->given_up ? &(struct job){.began = r->job.began} : &r->job,
    });
    if (!r->given_up)
        destroy(r);
    service->active--;
}
