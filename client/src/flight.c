#include "src/flight.h"

#include <limits.h>
#include <math.h>
#include <poll.h>
#include <stdlib.h>
#include <time.h>

#include "src/channel.h"
#include "src/http.h"
#include "src/reply.h"
#include "src/request.h"

enum { FIRST_PAUSE_MS = 100, LONGEST_PAUSE_MS = 2000 };

static double now_ms(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec * 1e3 + (double)time.tv_nsec / 1e6;
}

/* Scattered by a quarter either way, so that clients refused together do not return together. */
static double pause_ms(uint32_t retries, double now)
{
    const int pause = MIN(FIRST_PAUSE_MS << MIN(retries, 8), LONGEST_PAUSE_MS);
    return pause * (0.75 + fmod(now * 1e3, 1) / 2);
}

void flight_prepare(pinpix_request *request, enum call call)
{
    request_drop_results(request);
    blob_clear(&request->text);
    request->call = call;
    request->retries = 0;
    request->most_retries = request->client->busy_retries;
}

void flight_stop(pinpix_request *request)
{
    http_stop(request);
    request->tag = 0;
    request->retry_at = INFINITY;
}

void flight_land(pinpix_request *request)
{
    flight_stop(request);
    if (!request->failure.status)
        reply_read(request);

    if (request->failure.status == PINPIX_BUSY && request->retries < request->most_retries) {
        const double now = now_ms(), then = now + pause_ms(request->retries++, now);
        if (then < request->deadline) {
            request->retry_at = then;
            return;
        }
    }
    reply_publish(request);
    request_move(request, PHASE_DONE);
}

static void attempt(pinpix_request *request)
{
    request->retry_at = INFINITY;
    request->failure = (struct failure){0};
    reply_clear(&request->reply);
    if (request_uses_channel(request) ? channel_start(request) : http_start(request))
        flight_land(request);
}

static void expire(pinpix_request *request)
{
    failure_set(&request->failure, PINPIX_TIMEOUT, "no reply from %s in time",
                reply_sender(request));
    flight_land(request);
}

/* Acts on the timers that are due. */
static void run_timers(pinpix_client *client)
{
    const double now = now_ms();
    for (pinpix_request *r = TAILQ_FIRST(&client->requests[PHASE_FLYING]), *next; r; r = next) {
        next = TAILQ_NEXT(r, link);
        if (now >= r->deadline)
            expire(r);
        else if (now >= r->retry_at)
            attempt(r);
    }
}

/* Does all that needs no waiting. Timers come last: a reply that is already here is not late. */
static void advance(pinpix_client *client)
{
    http_advance(client);
    channel_advance(client);
    run_timers(client);
}

/* Sleeps until there may be more to do, or until `limit`. */
static void doze(pinpix_client *client, double limit)
{
    for (const pinpix_request *r = TAILQ_FIRST(&client->requests[PHASE_FLYING]); r;
         r = TAILQ_NEXT(r, link))
        limit = fmin(limit, fmin(r->deadline, r->retry_at));
    const int ms = (int)fmin(fmax(ceil(limit - now_ms()), 0), INT_MAX);

    struct pollfd channel = {client->channel.fd,
                             POLLIN | (client->channel.unsent.size ? POLLOUT : 0), 0};
    if (client->transfers)
        http_poll(client, channel, ms);
    else
        poll(&channel, 1, ms);
}

pinpix_status flight_begin(pinpix_request *request, size_t results)
{
    pinpix_client *client = request->client;
    if (request->text.failed || !(request->outcomes = calloc(results, sizeof *request->outcomes)))
        return OUT_OF_MEMORY(&client->failure);
    request->outcome_count = results;
    request->deadline = client->timeout_ms ? now_ms() + client->timeout_ms : INFINITY;
    request_move(request, PHASE_FLYING);
    attempt(request);
    advance(client);
    return PINPIX_OK;
}

pinpix_status flight_finish(pinpix_request *request)
{
    while (request->phase == PHASE_FLYING) {
        doze(request->client, INFINITY);
        advance(request->client);
    }
    request_move(request, PHASE_IDLE);
    if (request->failure.status)
        request->client->failure = request->failure;
    return request->failure.status;
}

pinpix_status flight_run(pinpix_request *request)
{
    const pinpix_status status = flight_begin(request, 1);
    return status ? status : flight_finish(request);
}

pinpix_request *pinpix_wait(pinpix_client *client, int timeout_ms)
{
    const double limit = timeout_ms < 0 ? INFINITY : now_ms() + timeout_ms;
    for (;; doze(client, limit)) {
        advance(client);
        pinpix_request *request = TAILQ_FIRST(&client->requests[PHASE_DONE]);
        if (request) {
            flight_finish(request);
            return request;
        }
        if (TAILQ_EMPTY(&client->requests[PHASE_FLYING]) || now_ms() >= limit)
            return NULL;
    }
}
