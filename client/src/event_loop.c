#include "src/event_loop.h"

#include <limits.h>
#include <math.h>
#include <poll.h>
#include <stdlib.h>
#include <time.h>

#include "src/frame_socket.h"
#include "src/http.h"
#include "src/reply.h"

enum { FIRST_PAUSE_MS = 100, LONGEST_PAUSE_MS = 2000 };

static double now_ms(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec * 1e3 + (double)time.tv_nsec / 1e6;
}

/*
 * Exponential backoff with up to 25% of jitter, so that clients that were refused together do not
 * all retry together. The clock's nanoseconds serve as the random number.
 */
static double backoff_ms(uint32_t retries, double now)
{
    const int pause = MIN(FIRST_PAUSE_MS << MIN(retries, 8), LONGEST_PAUSE_MS);
    return pause * (0.75 + fmod(now * 1e3, 1) / 2);
}

static void list_sockets(const pinpix_client *client, struct pollfd sockets[TRANSPORT_COUNT])
{
    const struct frame_socket *sock = &client->frame_socket;
    sockets[TRANSPORT_HTTP] = (struct pollfd){client->http_sockets, POLLIN, 0};
    sockets[TRANSPORT_FRAME_SOCKET] =
        (struct pollfd){sock->fd, POLLIN | (sock->unsent.size ? POLLOUT : 0), 0};
}

/* The time of the next deadline, retry or timer of libcurl's; INFINITY if there is none. */
static double next_timer(const pinpix_client *client)
{
    double due = now_ms() + http_timeout_ms(client);
    for (const pinpix_request *r = TAILQ_FIRST(&client->requests[REQUEST_PENDING]); r;
         r = TAILQ_NEXT(r, link))
        due = fmin(due, fmin(r->deadline, r->retry_at));
    return due;
}

static void set_notifier(pinpix_client *client, bool has_work)
{
    if (!client->notifier.open)
        return;
    struct pollfd sockets[TRANSPORT_COUNT];
    list_sockets(client, sockets);
    notifier_set(&client->notifier, sockets, has_work ? 0 : next_timer(client));
}

/* Keeps pinpix_client_fd() true. Call it after any change, before returning to the program. */
static void update_notifier(pinpix_client *client)
{
    set_notifier(client, !TAILQ_EMPTY(&client->requests[REQUEST_DONE]));
}

void event_loop_notify(pinpix_client *client)
{
    set_notifier(client, true);
}

void event_loop_prepare(pinpix_request *request, enum call call)
{
    reply_free_results(request);
    dynbuf_clear(&request->text);
    request->call = call;
    request->retries = 0;
    request->max_retries = request->client->busy_retries;
}

static void stop_attempt(pinpix_request *request)
{
    http_stop(request);
    frame_socket_cancel(request);
    request->tag = 0; /* so that a late reply on the frame socket is discarded */
    request->retry_at = INFINITY;
}

void event_loop_cancel(pinpix_request *request)
{
    stop_attempt(request);
    if (request->state == REQUEST_IDLE)
        return;
    request_set_state(request, REQUEST_IDLE);
    update_notifier(request->client);
}

/* The attempt has a whole reply, or has failed. Schedules a retry, or completes the request. */
static void finish_attempt(pinpix_request *request)
{
    stop_attempt(request);
    if (!request->failure.status)
        reply_read(request);

    if (request->failure.status == PINPIX_BUSY && request->retries < request->max_retries) {
        const double now = now_ms(), retry_at = now + backoff_ms(request->retries++, now);
        if (retry_at < request->deadline) {
            request->retry_at = retry_at;
            request_set_state(request, REQUEST_PENDING);
            return;
        }
    }
    reply_publish(request);
    request_set_state(request, request->is_one_of_many ? REQUEST_IDLE : REQUEST_DONE);
}

static void finish_ended_attempts(pinpix_client *client)
{
    while (!TAILQ_EMPTY(&client->requests[REQUEST_ATTEMPT_ENDED]))
        finish_attempt(TAILQ_FIRST(&client->requests[REQUEST_ATTEMPT_ENDED]));
}

void event_loop_poll_frame_socket(pinpix_client *client)
{
    frame_socket_advance(client);
    finish_ended_attempts(client);
    update_notifier(client);
}

static void start_attempt(pinpix_request *request)
{
    request->retry_at = INFINITY;
    request->failure = (struct failure){0};
    reply_clear(&request->reply);
    if (request_uses_frame_socket(request) ? frame_socket_start(request) : http_start(request))
        finish_attempt(request);
}

static void time_out(pinpix_request *request)
{
    failure_set(&request->failure, PINPIX_TIMEOUT, "no reply from %s in time",
                request_address(request));
    finish_attempt(request);
}

/* Times out the requests that are past their deadlines, and starts the retries that are due. */
static void run_timers(pinpix_client *client)
{
    const double now = now_ms();
    for (pinpix_request *r = TAILQ_FIRST(&client->requests[REQUEST_PENDING]), *next; r; r = next) {
        next = TAILQ_NEXT(r, link);
        if (now >= r->deadline)
            time_out(r);
        else if (now >= r->retry_at)
            start_attempt(r);
    }
}

/* Never blocks. The timers come last, so that a reply that has already arrived beats a timeout. */
static void advance(pinpix_client *client)
{
    http_advance(client);
    finish_ended_attempts(client);
    frame_socket_advance(client);
    finish_ended_attempts(client);
    run_timers(client);
}

/* Sleeps until a socket is ready, a timer is due, or the clock reaches `limit`. */
static void sleep_until_ready(pinpix_client *client, double limit)
{
    struct pollfd sockets[TRANSPORT_COUNT];
    list_sockets(client, sockets);
    const double ms = ceil(fmin(limit, next_timer(client)) - now_ms());
    poll(sockets, TRANSPORT_COUNT, (int)fmin(fmax(ms, 0), INT_MAX));
}

double event_loop_limit(int timeout_ms)
{
    return timeout_ms < 0 ? INFINITY : now_ms() + timeout_ms;
}

bool event_loop_step(pinpix_client *client, bool may_sleep, double limit)
{
    if (may_sleep)
        sleep_until_ready(client, limit);
    advance(client);
    update_notifier(client);
    return now_ms() < limit;
}

pinpix_status event_loop_submit(pinpix_request *request, size_t result_count)
{
    pinpix_client *client = request->client;
    if (request->text.failed ||
        !(request->results = calloc(result_count, sizeof *request->results)))
        return OUT_OF_MEMORY(&client->failure);
    request->result_count = result_count;
    request->deadline = client->timeout_ms ? now_ms() + client->timeout_ms : INFINITY;
    request_set_state(request, REQUEST_PENDING);
    start_attempt(request);
    if (!request->is_one_of_many)
        event_loop_step(client, false, 0);
    return PINPIX_OK;
}

pinpix_status event_loop_wait(pinpix_request *request)
{
    while (request->state == REQUEST_PENDING) {
        sleep_until_ready(request->client, INFINITY);
        advance(request->client);
    }
    request_set_state(request, REQUEST_IDLE);
    update_notifier(request->client);
    if (request->failure.status)
        request->client->failure = request->failure;
    return request->failure.status;
}

pinpix_status event_loop_run(pinpix_request *request)
{
    const pinpix_status status = event_loop_submit(request, 1);
    return status ? status : event_loop_wait(request);
}

pinpix_request *pinpix_wait(pinpix_client *client, int timeout_ms)
{
    const double limit = event_loop_limit(timeout_ms);
    for (;; sleep_until_ready(client, limit)) {
        advance(client);
        pinpix_request *request = TAILQ_FIRST(&client->requests[REQUEST_DONE]);
        if (request) {
            event_loop_wait(request);
            return request;
        }
        if (TAILQ_EMPTY(&client->requests[REQUEST_PENDING]) || now_ms() >= limit) {
            update_notifier(client);
            return NULL;
        }
    }
}

int pinpix_client_fd(pinpix_client *client)
{
    const int error = client->notifier.open ? 0 : notifier_open(&client->notifier);
    if (error) {
        failure_set(&client->failure, PINPIX_IO, "cannot make a descriptor to wait on: %s",
                    ERRNO_TEXT(error));
        return -1;
    }
    update_notifier(client);
    return client->notifier.epoll;
}
