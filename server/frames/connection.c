/*
 * A connection takes its requests one by one. A job runs on while it takes the next, and comes back
 * through its inbox. While a request waits for a new buffer's room, no other is read, but replies
 * are still sent: this client's own results may hold the memory that is needed.
 */
#include "frames/connection.h"

#include <inttypes.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/token.h"
#include "common/version.h"
#include "frames/frame_job.h"
#include "pipeline/observe.h"
#include "pipeline/report.h"

enum {
    CHECK_MS = 50,  /* how often a connection with jobs looks for max_wait and a forced answer */
    HELLO_MS = 250, /* to wait for a hello that will be refused; the next client waits too */
    ROOM_MS = 6000, /* to wait for a buffer's room: long enough for stalled clients to give way */
    MAX_TEXT_IN_FLIGHT = 2 * FRAME_MAX_TEXT, /* for a connection; the pool does not count it */
    REQUESTS_IN_A_ROW = 16,                  /* after which it sees to the replies */
};

struct connection {
    struct engine *engine;
    struct wire wire;
    struct inbox inbox;
    bool reading; /* requests are still taken */
    bool writing; /* the client still takes replies */
    struct shared_buffers buffers;
    uint32_t last_number;
    LIST_HEAD(, frame_job) jobs;
    unsigned in_flight;
    size_t text_in_flight;
    bool has_cancelled; /* any job, ever */

    /* The wait for a new buffer's room. */
    struct allocation room;
    struct task_group room_group;
    struct message room_ended;
    bool awaits_room;
};

static void cancel(struct frame_job *f)
{
    f->is_cancelled = f->connection->has_cancelled = true;
    job_cancel(&f->job, &CLIENT_GONE);
}

/* Nobody will read another reply, so all that the client has asked for is stopped. */
static void hang_up(struct connection *c)
{
    c->reading = c->writing = false;
    for (struct frame_job *f = LIST_FIRST(&c->jobs); f; f = LIST_NEXT(f, in_flight))
        cancel(f);
    scheduler_stop(c->engine->scheduler, &c->room_group, &CLIENT_GONE);
}

static void send_reply(struct connection *c, struct wire_reply reply)
{
    if (c->writing && !wire_send(&c->wire, &reply))
        hang_up(c);
}

static void flush_replies(struct connection *c)
{
    if (c->writing && !wire_flush(&c->wire))
        hang_up(c);
}

static void observe(uint64_t tag, const struct error *err, const struct job *job, bool abandoned)
{
    char id[24];
    snprintf(id, sizeof id, "%" PRIu64, tag);
    observe_request(&(struct outcome){
        .id = id, .endpoint = "frame", .error = err, .abandoned = abandoned, .job = job});
}

static void send_error(struct connection *c, uint64_t tag, const struct error *err)
{
    char json[MAX_REPORT_SIZE];
    report_error(err, json);
    const struct frame_reply head = {
        .status = status_http(err->status), .tag = tag, .json_size = strlen(json)};
    send_reply(c, (struct wire_reply){head, -1, {{(const uint8_t *)json, head.json_size}}, 1});
}

/* For a request that has no job. Only such a refusal is logged and counted, and no success. */
static void refuse(struct connection *c, uint64_t tag, const struct error *err)
{
    send_error(c, tag, err);
    observe(tag, err, &(struct job){.began = clock_ms()}, !c->writing);
}

static void finish_job(struct message *message)
{
    struct frame_job *f = CONTAINER_OF(message, struct frame_job, message);
    struct connection *c = f->connection;
    const struct error *err = frame_job_error(f);
    if (err->status)
        send_error(c, f->tag, err);
    else
        send_reply(c, frame_job_reply(f));
    if (c->in_flight == 1) /* no other reply can join it, so it need not wait for the log */
        flush_replies(c);
    observe(f->tag, f->is_cancelled ? NULL : err, &f->job, f->is_cancelled);
    LIST_REMOVE(f, in_flight);
    c->in_flight--;
    c->text_in_flight -= f->text_size;
    frame_job_free(f);
}

static void on_job_done(struct job *job)
{
    struct frame_job *f = CONTAINER_OF(job, struct frame_job, job);
    dma_turn_end(&f->turn); /* now, so that no other client waits for this one to read */
    inbox_post(&f->connection->inbox, &f->message, finish_job);
}

/* A client reuses a destination as soon as it has cancelled, but that job may still write to it. */
static bool follows_cancelled_job(const struct frame_job *f)
{
    for (const struct frame_job *older = f; (older = LIST_NEXT(older, in_flight));)
        if (older->is_cancelled && frame_job_depends_on(f, older))
            return true;
    return false;
}

/*
 * Submits it if its turn at its buffers has come, as it has at once for most. It joins the queue
 * for dma-bufs on arrival, so it only ever waits for older jobs, and no two wait for each other.
 */
static void try_to_submit(struct connection *c, struct frame_job *f)
{
    f->awaits_turn =
        !dma_turn_ask(&f->turn, c->inbox.fd) || (c->has_cancelled && follows_cancelled_job(f));
    if (f->awaits_turn)
        c->wire.is_in_the_way |= f->turn.queued;
    else if (dma_turn_begin(&f->turn, &f->job.error))
        job_submit(&f->job);
    else
        on_job_done(&f->job);
}

static void give_up_turn(struct frame_job *f)
{
    if (f->is_cancelled)
        f->job.error = CLIENT_GONE;
    else
        error_set(&f->job.error, STATUS_BUSY,
                  "its buffers did not come free within max_wait (%.0f ms)", f->job.max_wait);
    f->awaits_turn = false;
    on_job_done(&f->job);
}

static void see_to_waiting_jobs(struct connection *c)
{
    c->wire.is_in_the_way = false;
    for (struct frame_job *f = LIST_FIRST(&c->jobs); f; f = LIST_NEXT(f, in_flight)) {
        if (!f->awaits_turn)
            continue;
        if (f->is_cancelled || clock_ms() > f->job.began + f->job.max_wait)
            give_up_turn(f);
        else
            try_to_submit(c, f);
    }
}

/* Waits for the client or the inbox, and deals with all but `events`. True if those have come. */
static bool wait_for_client(struct connection *c, short events)
{
    const bool has_come = events && !read_ahead_is_empty(&c->wire.ahead);
    struct pollfd ready[] = {{c->writing ? c->wire.fd : -1, events, 0}, {c->inbox.fd, POLLIN, 0}};
    poll(ready, COUNT_OF(ready), has_come ? 0 : c->in_flight ? CHECK_MS : -1);
    if (ready[0].revents & (POLLHUP | POLLERR))
        hang_up(c);
    if (ready[1].revents) {
        inbox_handle_all(&c->inbox);
        flush_replies(c); /* now, since a turn may wait for a dma-buf's device */
    }
    see_to_waiting_jobs(c);

    const struct error *forced_answer = c->engine->forced_answer;
    if (!forced_answer)
        return has_come || ready[0].revents & events;
    for (const struct frame_job *f = LIST_FIRST(&c->jobs); f; f = LIST_NEXT(f, in_flight))
        refuse(c, f->tag, forced_answer);
    flush_replies(c);
    for (;;) /* until the process exits, since those jobs may still post to the inbox */
        pause();
}

static void end_wait_for_room(struct message *ended)
{
    CONTAINER_OF(ended, struct connection, room_ended)->awaits_room = false;
}

static void on_room_ended(struct task *task)
{
    struct connection *c = CONTAINER_OF(task, struct connection, room.task);
    inbox_post(&c->inbox, &c->room_ended, end_wait_for_room);
}

static bool wait_for_room(struct connection *c, struct shared_buffer *s, struct error *err)
{
    c->room_group = (struct task_group){0};
    c->room = (struct allocation){
        c->engine,
        s->need,
        {.group = &c->room_group,
         .max_wait = MIN(c->engine->timeout_ms, ROOM_MS),
         .memory = {SHARE_SHARED_BUFFERS, .into = &s->reservation, .held = &s->reservation},
         .finish = on_room_ended}};
    c->awaits_room = true;
    flush_replies(c);
    allocation_start(&c->room);
    while (c->awaits_room)
        wait_for_client(c, 0);
    *err = *allocation_error(&c->room);
    return !err->status;
}

static bool add_buffer(struct connection *c, struct wire_request *request, struct error *err)
{
    const bool imports = request->head.verb == FRAME_IMPORT;
    if (c->buffers.count == FRAME_MAX_BUFFERS || c->last_number == UINT32_MAX)
        return FAIL(err, STATUS_BAD_REQUEST, "a connection may have at most %d shared buffers",
                    FRAME_MAX_BUFFERS);
    if (imports && request->descriptor < 0)
        return FAIL(err, STATUS_BAD_REQUEST,
                    "no descriptor came with the import, or the server may open no more files");

    struct shared_buffer *s =
        shared_new(c->engine, imports ? request->descriptor : -1, request->head.size, err);
    request->descriptor = imports ? -1 : request->descriptor;
    if (!s || !wait_for_room(c, s, err) || !shared_open(s, err)) {
        shared_drop(s);
        return false;
    }
    c->buffers.at[c->buffers.count++] = s;
    s->number = ++c->last_number;

    struct frame_device_memory memory = {.size = s->export.size};
    memcpy(memory.gpu_uuid, s->export.gpu_uuid, sizeof memory.gpu_uuid);
    const struct frame_reply head = {.status = 200, .tag = request->head.tag, .buffer = s->number};
    const char *mode = backend_memory_of(c->engine->backend, &s->buffer);
    const struct bytes body = imports ? (struct bytes){(const uint8_t *)mode, strlen(mode)}
                                      : (struct bytes){(const uint8_t *)&memory, sizeof memory};
    send_reply(c, (struct wire_reply){head, imports ? -1 : s->fd, {body}, 1});
    if (!s->is_dma_buf) {
        close(s->fd);
        s->fd = -1;
    }
    return true;
}

static bool release_buffer(struct connection *c, const struct frame_request *request,
                           struct error *err)
{
    struct shared_buffer **found = shared_find(&c->buffers, request->buffer, err);
    if (!found)
        return false;
    shared_drop(*found);
    *found = c->buffers.at[--c->buffers.count];
    send_reply(c, (struct wire_reply){{.status = 200, .tag = request->tag}, .descriptor = -1});
    return true;
}

static bool start_job(struct connection *c, struct wire_request *request, struct error *err)
{
    if (c->in_flight == FRAME_MAX_IN_FLIGHT)
        return FAIL(err, STATUS_BUSY, "a connection may have at most %d requests in flight",
                    FRAME_MAX_IN_FLIGHT);
    if (request->head.verb == FRAME_BATCH &&
        c->text_in_flight + request->head.text_size > MAX_TEXT_IN_FLIGHT)
        return FAIL(err, STATUS_BUSY,
                    "a connection's batches in flight may have at most %d bytes of parameters",
                    MAX_TEXT_IN_FLIGHT);
    struct frame_job *f = frame_job_new();
    if (!f)
        return FAIL(err, STATUS_INTERNAL, "out of memory");

    f->connection = c;
    f->job.engine = c->engine;
    f->job.done = on_job_done;
    f->awaits_turn = frame_job_prepare(f, request, &c->buffers);
    LIST_INSERT_HEAD(&c->jobs, f, in_flight);
    c->in_flight++;
    c->text_in_flight += f->text_size;
    if (f->awaits_turn)
        try_to_submit(c, f);
    else
        finish_job(&f->message);
    return true;
}

static bool cancel_job(struct connection *c, uint64_t tag)
{
    for (struct frame_job *f = LIST_FIRST(&c->jobs); f; f = LIST_NEXT(f, in_flight))
        if (f->tag == tag)
            cancel(f);
    return true;
}

static bool obey(struct connection *c, struct wire_request *request, struct error *err)
{
    const enum frame_verb verb = request->head.verb;
    if (verb == FRAME_PROCESS || verb == FRAME_BATCH)
        return start_job(c, request, err);
    if (verb == FRAME_IMPORT || verb == FRAME_ALLOCATE_DEVICE)
        return add_buffer(c, request, err);
    if (verb == FRAME_CANCEL)
        return cancel_job(c, request->head.tag);
    if (verb == FRAME_RELEASE)
        return release_buffer(c, &request->head, err);
    return FAIL(err, STATUS_BAD_REQUEST, "unknown request");
}

static bool greet(struct connection *c, struct wire_request *request, struct error *err)
{
    const struct frame_request *hello = &request->head;
    if (hello->verb != FRAME_HELLO)
        return FAIL(err, STATUS_BAD_REQUEST, "a connection must begin with a hello");
    if (hello->version != FRAME_VERSION)
        return FAIL(err, STATUS_BAD_REQUEST,
                    "this libpinpix is %s than the server, pinpixd " PINPIX_VERSION
                    ": upgrade libpinpix together with the server",
                    hello->version < FRAME_VERSION ? "older" : "newer");
    if (token_is_required() && !token_matches(request->text))
        return FAIL(err, STATUS_UNAUTHORIZED, "the token is missing or wrong");

    const struct frame_limits limits = {shared_max_size(c->engine, ORIGIN_SHARED)};
    const struct frame_reply head = {.status = 200, .tag = hello->tag, .version = FRAME_VERSION};
    c->reading = true;
    send_reply(c, (struct wire_reply){head, -1, {{(const uint8_t *)&limits, sizeof limits}}, 1});
    return true;
}

/* Takes a request, and a few that came with it. The first must be a hello, which sets `reading`. */
static void take_requests(struct connection *c)
{
    unsigned taken = 0;
    do {
        struct wire_request request;
        struct error err;
        if (!wire_receive(&c->wire, c->engine->timeout_ms, &request))
            c->reading = false;
        else if (!(c->reading ? obey(c, &request, &err) : greet(c, &request, &err)))
            refuse(c, request.head.tag, &err);
        wire_request_clear(&request);
    } while (c->reading && !read_ahead_is_empty(&c->wire.ahead) && ++taken < REQUESTS_IN_A_ROW);
    flush_replies(c);
}

void connection_serve(struct engine *engine, int fd)
{
    struct connection c = {engine, {engine, .fd = fd}, .writing = true};
    if (!inbox_open(&c.inbox)) {
        connection_refuse(engine, fd,
                          &(struct error){STATUS_BUSY, "the server is out of descriptors"});
        return;
    }
    take_requests(&c);
    while (c.reading || c.in_flight)
        if (wait_for_client(&c, c.reading ? POLLIN : 0) && c.reading)
            take_requests(&c);
    while (c.buffers.count)
        shared_drop(c.buffers.at[--c.buffers.count]);
    read_ahead_clear(&c.wire.ahead);
    inbox_close(&c.inbox);
}

/* A client takes a reply as the answer to its hello only if it has the hello's tag. */
void connection_refuse(struct engine *engine, int fd, const struct error *why)
{
    struct connection c = {engine, {engine, .fd = fd}, .writing = true};
    struct wire_request hello;
    refuse(&c, wire_receive(&c.wire, HELLO_MS, &hello) ? hello.head.tag : 0, why);
    flush_replies(&c);
    wire_request_clear(&hello);
    read_ahead_clear(&c.wire.ahead);
}
