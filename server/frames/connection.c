#include "frames/connection.h"

#include <inttypes.h>
#include <math.h>
#include <poll.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/queue.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/token.h"
#include "frames/shared.h"
#include "frames/wire.h"
#include "pipeline/observe.h"
#include "pipeline/report.h"
#include "pipeline/watchdog.h"

enum { GPU_CHECK_MS = 250 };

/* A FRAME_PROCESS on its way. It keeps its buffers alive, whatever becomes of the client. */
struct call {
    struct job job; /* first, so that a job is its call */
    struct connection *connection;
    uint64_t tag;
    struct params params;
    struct shared *source, *target;
    bool answered; /* ahead of its job's end */
    LIST_ENTRY(call) in_flight;
    struct call *next; /* among the finished */
};

struct connection {
    const struct frames_config *config;
    int fd;
    bool greeted;
    bool reading; /* requests are still taken */
    bool writing; /* the client still takes replies */
    struct shared *buffers;
    LIST_HEAD(, call) calls;
    unsigned buffer_count, in_flight;
    uint32_t last_number;

    /* Workers hand calls back through these. All else is the connection's own thread's. */
    pthread_mutex_t lock;
    struct call *finished;
    int wake_fd;
};

/* Takes over the JSON, which may be NULL. */
static void send_reply(struct connection *c, struct frame_reply reply, json_t *json,
                       struct bytes body, int descriptor)
{
    size_t size = 0;
    char *text = report_text(json, &size);
    if (c->writing && !wire_send(c->config->place, c->fd, reply,
                                 (struct bytes){(uint8_t *)text, size}, body, descriptor))
        c->reading = c->writing = false;
    free(text);
}

/* A reply with no more to say than `err`, which may be a success. */
static void send_status(struct connection *c, uint64_t tag, const struct error *err)
{
    send_reply(c, (struct frame_reply){.status = status_http(err->status), .tag = tag},
               err->status ? report_error(err) : NULL, (struct bytes){0}, -1);
}

static void observe(const struct connection *c, uint64_t tag, const struct error *err,
                    const struct job *job)
{
    char id[24];
    snprintf(id, sizeof id, "%" PRIu64, tag);
    observe_request(&(struct outcome){
        .id = id, .route = "frame", .error = err, .abandoned = !c->writing, .job = job});
}

/* For a request that makes no job. Only a refusal is logged and counted. */
static void conclude(struct connection *c, uint64_t tag, const struct error *err)
{
    send_status(c, tag, err);
    if (err->status)
        observe(c, tag, err, &(struct job){.began = clock_ms()});
}

/* The link holds NULL if this client has no such buffer. */
static struct shared **find_buffer(struct connection *c, uint32_t number, struct error *err)
{
    struct shared **link = &c->buffers;
    while (*link && (*link)->number != number)
        link = &(*link)->next;
    if (!*link)
        error_set(err, STATUS_NOT_FOUND, "this connection has no shared buffer %u", number);
    return link;
}

static void greet(struct connection *c, const struct frame_request *request, const char *token)
{
    struct error err = {0};
    if (request->verb != FRAME_HELLO)
        error_set(&err, STATUS_BAD_REQUEST, "a connection must begin with a hello");
    else if (*c->config->token && !token_matches(c->config->token, token))
        error_set(&err, STATUS_UNAUTHORIZED, "the token is missing or wrong");
    c->greeted = c->reading = !err.status;
    conclude(c, request->tag, &err);
}

static void allocate(struct connection *c, const struct frame_request *request)
{
    struct error err = {0};
    struct shared *s = NULL;
    if (c->buffer_count == FRAME_MAX_BUFFERS || c->last_number == UINT32_MAX)
        error_set(&err, STATUS_BAD_REQUEST, "a connection may have at most %d shared buffers",
                  FRAME_MAX_BUFFERS);
    else
        s = shared_create(c->config->place, request->size, &err);
    if (!s) {
        conclude(c, request->tag, &err);
        return;
    }
    s->number = ++c->last_number;
    s->next = c->buffers;
    c->buffers = s;
    c->buffer_count++;
    send_reply(c, (struct frame_reply){.status = 200, .tag = request->tag, .buffer = s->number},
               NULL, (struct bytes){0}, s->fd);
    close(s->fd);
    s->fd = -1;
}

static void unlink_buffer(struct connection *c, struct shared **link)
{
    struct shared *s = *link;
    *link = s->next;
    c->buffer_count--;
    shared_drop(c->config->place, s);
}

static void release(struct connection *c, const struct frame_request *request)
{
    struct error err = {0};
    struct shared **link = find_buffer(c, request->source, &err);
    if (*link) {
        (*link)->given_up = true;
        unlink_buffer(c, link);
    }
    conclude(c, request->tag, &err);
}

static bool use_buffer(struct connection *c, uint32_t number, struct shared **use,
                       struct error *err)
{
    *use = *find_buffer(c, number, err);
    if (*use)
        (*use)->users++;
    return *use != NULL;
}

static bool read_call(struct call *call, const struct frame_request *request, char *query,
                      struct error *err)
{
    struct connection *c = call->connection;
    if (c->in_flight > FRAME_MAX_IN_FLIGHT)
        return FAIL(err, STATUS_BUSY, "a connection may have at most %d requests in flight",
                    FRAME_MAX_IN_FLIGHT);
    if (!params_parse(&call->params, query, err))
        return false;
    if (!call->params.src_format)
        return FAIL(err, STATUS_BAD_PARAMETER,
                    "a shared buffer holds a raw frame, so src_format is needed");
    if (request->target && call->params.format != FORMAT_RAW)
        return FAIL(err, STATUS_BAD_PARAMETER, "a result in a shared buffer needs format=raw");
    if (request->target && request->target == request->source)
        return FAIL(err, STATUS_BAD_REQUEST, "the result needs another buffer than the frame's");
    return use_buffer(c, request->source, &call->source, err) &&
           (!request->target || use_buffer(c, request->target, &call->target, err));
}

static void answer(struct connection *c, const struct call *call)
{
    const struct job *job = &call->job;
    const struct result *result = job->results;
    const struct error *err = job->error.status ? &job->error : &result->error;

    if (err->status)
        send_status(c, call->tag, err);
    else
        send_reply(c, (struct frame_reply){.status = 200, .tag = call->tag},
                   report_stats(c->config->place->backend, result),
                   call->target ? (struct bytes){0} : result->body, -1);
    observe(c, call->tag, err, job);
}

static void finish_call(struct connection *c, struct call *call)
{
    const struct workplace *place = c->config->place;
    if (!call->answered)
        answer(c, call);
    job_clear(&call->job, place->pool);
    shared_drop(place, call->source);
    shared_drop(place, call->target);
    LIST_REMOVE(call, in_flight);
    free(call);
    c->in_flight--;
}

/* Their jobs may never end. Those are still the workers', so they are neither read nor freed. */
static void give_up_on_calls(struct connection *c)
{
    for (struct call *call = LIST_FIRST(&c->calls); call; call = LIST_NEXT(call, in_flight)) {
        if (!call->answered)
            conclude(c, call->tag, &GPU_LOST);
        call->answered = true;
    }
}

static void hand_back(struct job *job)
{
    struct call *call = (struct call *)job;
    struct connection *c = call->connection;
    pthread_mutex_lock(&c->lock);
    struct call **link = &c->finished;
    while (*link)
        link = &(*link)->next;
    *link = call;
    eventfd_write(c->wake_fd, 1);
    pthread_mutex_unlock(&c->lock);
}

static void finish_calls(struct connection *c)
{
    eventfd_t count;
    pthread_mutex_lock(&c->lock);
    eventfd_read(c->wake_fd, &count);
    struct call *call = c->finished;
    c->finished = NULL;
    pthread_mutex_unlock(&c->lock);

    for (struct call *next; call; call = next) {
        next = call->next;
        finish_call(c, call);
    }
}

static void process(struct connection *c, const struct frame_request *request, char *query)
{
    struct call *call = calloc(1, sizeof *call);
    if (!call) {
        conclude(c, request->tag, &(struct error){STATUS_INTERNAL, "out of memory"});
        return;
    }
    struct job *job = &call->job;
    call->connection = c;
    call->tag = request->tag;
    job->began = clock_ms();
    LIST_INSERT_HEAD(&c->calls, call, in_flight);
    c->in_flight++;
    if (!read_call(call, request, query, &job->error)) {
        finish_call(c, call);
        return;
    }

    job->frame = &call->source->buffer;
    job->target = call->target ? &call->target->buffer : NULL;
    job->files[0] = (struct bytes){job->frame->data, job->frame->capacity};
    job->outputs = &call->params;
    job->file_count = job->output_count = 1;
    job->max_wait = workplace_max_wait(c->config->place, &call->params);
    job->done = hand_back;
    pipeline_submit(c->config->pipeline, job);
}

static void take_request(struct connection *c)
{
    struct frame_request request;
    char text[FRAME_MAX_TEXT + 1];

    if (!wire_receive(c->fd, &request, text))
        c->reading = false;
    else if (!c->greeted)
        greet(c, &request, text);
    else if (request.verb == FRAME_ALLOCATE)
        allocate(c, &request);
    else if (request.verb == FRAME_RELEASE)
        release(c, &request);
    else if (request.verb == FRAME_PROCESS)
        process(c, &request, text);
    else
        conclude(c, request.tag, &(struct error){STATUS_BAD_REQUEST, "unknown request"});
}

void connection_serve(const struct frames_config *config, int fd, int stop_fd)
{
    const int patience = (int)config->place->timeout_ms;
    const struct timeval timeout = {.tv_sec = patience / 1000};
    struct connection c = {
        .config = config,
        .fd = fd,
        .reading = true,
        .writing = true,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
    };
    if (c.wake_fd < 0)
        return;
    setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout);

    double give_up_at = INFINITY;
    while (c.reading || c.in_flight) {
        /* A camera may rest for hours, but a stranger may not. */
        const int rest = c.greeted ? -1 : patience;
        struct pollfd events[] = {{c.wake_fd, POLLIN, 0}, {stop_fd, POLLIN, 0}, {fd, POLLIN, 0}};
        const int ready = poll(events, c.reading ? 3 : 1, c.in_flight ? GPU_CHECK_MS : rest);
        if (events[0].revents)
            finish_calls(&c);
        if ((ready == 0 && !c.greeted) || events[1].revents)
            c.reading = false;
        if (c.reading && events[2].revents)
            take_request(&c);
        if (watchdog_should_give_up(config->place->backend, &give_up_at))
            give_up_on_calls(&c);
    }
    while (c.buffers)
        unlink_buffer(&c, &c.buffers);
    close(c.wake_fd);
}
