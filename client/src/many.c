/* A list of sources, each of which becomes a request of its own. Only a few are in flight. */
#include <stdlib.h>

#include "src/event_loop.h"
#include "src/params.h"
#include "src/reply.h"
#include "src/request.h"
#include "src/shared_buffer.h"
#include "src/staging.h"

#define GROUP 8 /* requests that are sent together, with one system call on the frame socket */
#define MAX_UPLOADING (32 * MIB) /* over HTTP, no more is started while this much is in flight */

struct item {
    pinpix_request *request;
    size_t size;         /* of its input */
    uint64_t staged_end; /* the ring's head after its input was copied there, or 0 */
};

struct pinpix_many {
    pinpix_client *client;
    const pinpix_params *common;
    const void *const *sources;
    const size_t *sizes;
    const char *const *queries;
    void *const *outs;
    size_t capacity;

    size_t freed, ended, started, count; /* items, from the first; none is above the next */
    size_t bytes_in_flight;
    struct failure failure; /* that ended all the work */
    struct staging staging;
    struct dynbuf file; /* if `has_file`, the next item's, which waits for room */
    bool has_file;
    pinpix_params *params; /* the next item's */
    struct item items[];
};

pinpix_many *pinpix_many_new(pinpix_client *client, const pinpix_params *params, size_t count,
                             const void *const *sources, const size_t *sizes,
                             const char *const *queries, void *const *outs, size_t capacity)
{
    pinpix_many *many = count < PTRDIFF_MAX / sizeof(struct item)
                            ? calloc(1, sizeof *many + count * sizeof(struct item))
                            : NULL;
    if (!many)
        return NULL;
    *many = (pinpix_many){client, params, sources, sizes, queries, outs, capacity, .count = count};
    if ((many->params = pinpix_params_new()))
        return many;
    free(many);
    return NULL;
}

static void free_requests(pinpix_many *many, size_t end)
{
    for (; many->freed < end; many->freed++)
        pinpix_request_free(many->items[many->freed].request);
}

void pinpix_many_free(pinpix_many *many)
{
    if (!many)
        return;
    free_requests(many, many->started);
    staging_close(&many->staging, many->client);
    dynbuf_free(&many->file);
    pinpix_params_free(many->params);
    free(many);
}

/* Finds the next item's bytes, in its file if it has one. */
static pinpix_status load(pinpix_many *many, struct bytes *input)
{
    *input = (struct bytes){many->sources[many->started], many->sizes[many->started]};
    if (input->size != PINPIX_PATH)
        return PINPIX_OK;
    const pinpix_status status =
        many->has_file ? PINPIX_OK
                       : request_read_file(many->client, (const char *)input->data, &many->file);
    many->has_file = true;
    *input = (struct bytes){(const uint8_t *)dynbuf_text(&many->file), many->file.size};
    return status;
}

static bool has_room(const pinpix_many *many, struct bytes input)
{
    if (!many->client->frame_socket_path)
        return many->bytes_in_flight < MAX_UPLOADING;
    return shared_buffer_find(many->client, input.data, input.size).buffer ||
           staging_has_room(&many->staging, input.size);
}

static pinpix_status add_input(pinpix_many *many, struct item *item, struct bytes input)
{
    pinpix_request *request = item->request;
    if (!many->client->frame_socket_path) {
        if (pinpix_input_memory(request, input.data, input.size))
            return many->client->failure.status;
        if (many->has_file) {
            request->inputs->file = many->file;
            many->file = (struct dynbuf){0};
        }
        return PINPIX_OK;
    }
    struct buffer_range range = shared_buffer_find(many->client, input.data, input.size);
    if (range.buffer)
        return pinpix_input_range(request, range.buffer, range.offset, range.size);

    const pinpix_status status = staging_add(&many->staging, many->client, input, &range);
    /* Each of the rest would wait as long in vain, unless a smaller buffer may yet be had. */
    if (status == PINPIX_TIMEOUT ||
        (status == PINPIX_BUSY && !staging_can_ask_for_less(many->client, input.size)))
        many->failure = many->client->failure;
    if (status)
        return status;
    item->staged_end = many->staging.head;
    return pinpix_input_exact(request, range.buffer, range.offset, range.size);
}

static pinpix_status submit(pinpix_many *many, size_t index)
{
    pinpix_request *request = many->items[index].request;
    void *out = many->outs ? many->outs[index] : NULL;
    const struct buffer_range range = shared_buffer_find(many->client, out, many->capacity);
    if (range.buffer)
        pinpix_output_range(request, 0, range.buffer, range.offset, range.size);
    else
        pinpix_output_memory(request, out, many->capacity);
    params_merge(many->params, many->common, many->queries ? many->queries[index] : NULL);
    return pinpix_submit(request, many->params);
}

/* Starts the next item, or fails it. Returns false if it must wait for room. */
static bool start_next(pinpix_many *many)
{
    struct bytes input;
    const bool is_loaded = load(many, &input) == PINPIX_OK;
    if (is_loaded && !has_room(many, input))
        return false;

    const size_t index = many->started++;
    struct item *item = &many->items[index];
    *item = (struct item){.request = pinpix_request_new(many->client, NULL), .size = input.size};
    many->bytes_in_flight += item->size;
    if (item->request)
        item->request->is_one_of_many = true;
    if (!item->request || ((!is_loaded || add_input(many, item, input) || submit(many, index)) &&
                           !reply_publish_failure(item->request, &many->client->failure)))
        (void)OUT_OF_MEMORY(&many->failure);
    many->has_file = false;
    return true;
}

/* The server's limit counts the client's other requests too. Returns how many were started. */
static size_t start_group(pinpix_many *many)
{
    const size_t first = many->started;
    size_t pending = 0;
    for (const pinpix_request *r = TAILQ_FIRST(&many->client->requests[REQUEST_PENDING]); r;
         r = TAILQ_NEXT(r, link))
        pending += r->is_one_of_many || r->tag;
    const size_t room = FRAME_MAX_IN_FLIGHT - MIN(pending, FRAME_MAX_IN_FLIGHT);
    const size_t end = MIN(first + MIN(room, GROUP), many->count);
    while (many->started < end && !many->failure.status && start_next(many))
        continue;
    return many->started - first;
}

/* Whether the other sources would fail likewise. */
static bool is_fatal(const pinpix_many *many, pinpix_status status)
{
    return status == PINPIX_UNREACHABLE || status == PINPIX_TLS || status == PINPIX_UNAUTHORIZED ||
           status == PINPIX_NOT_FOUND || status == PINPIX_MISUSE ||
           (status == PINPIX_DISCONNECTED && many->client->frame_socket_path);
}

/* Counts the items that have ended, in order, and lets go of their inputs. */
static void collect(pinpix_many *many)
{
    for (; many->ended < many->started && !many->failure.status; many->ended++) {
        const struct item *item = &many->items[many->ended];
        pinpix_request *request = item->request;
        if (request->state != REQUEST_IDLE)
            return;
        if (is_fatal(many, request->failure.status)) {
            many->failure = request->failure;
            return;
        }
        request_clear_inputs(request);
        many->bytes_in_flight -= item->size;
        if (item->staged_end) {
            many->staging.tail = item->staged_end;
            request->results->stats.bytes_host_copied += item->size;
        }
    }
}

pinpix_status pinpix_many_wait(pinpix_many *many, int timeout_ms, size_t *ended)
{
    const double limit = event_loop_limit(timeout_ms);
    free_requests(many, many->ended);
    collect(many);
    bool has_time = true, was_at_work = false;
    while (has_time && many->ended < many->count && !many->failure.status) {
        const bool has_started = start_group(many);
        was_at_work = many->ended < many->started;
        has_time = event_loop_step(many->client, !has_started, limit);
        collect(many);
    }
    /* With nothing in flight, no reply would make pinpix_client_fd() ask for the next call. */
    if (was_at_work && many->ended == many->started && many->ended < many->count)
        event_loop_notify(many->client);
    *ended = many->ended;
    if (many->failure.status)
        many->client->failure = many->failure;
    return many->failure.status;
}

const pinpix_result *pinpix_many_result(const pinpix_many *many, size_t index)
{
    const bool exists = index >= many->freed && index < many->ended;
    return exists ? pinpix_request_result(many->items[index].request, 0) : NULL;
}
