#include "src/reply.h"

#include <stdalign.h>
#include <stdlib.h>
#include <string.h>

#include "src/reply_json.h"

void reply_clear(struct reply *reply)
{
    reply->status = 0;
    reply->size = 0;
    dynbuf_clear(&reply->body);
    dynbuf_clear(&reply->json);
    dynbuf_clear(&reply->media_type);
    dynbuf_clear(&reply->id);
}

void reply_free(struct reply *reply)
{
    dynbuf_free(&reply->body);
    dynbuf_free(&reply->json);
    dynbuf_free(&reply->media_type);
    dynbuf_free(&reply->id);
}

static bool has_destination(const pinpix_request *request)
{
    return request->call == CALL_PROCESS && request->destination.data;
}

char *reply_reserve(pinpix_request *request, size_t size)
{
    if (!has_destination(request))
        return dynbuf_reserve(&request->reply.body, size);
    const size_t used = request->reply.size, capacity = request->destination.capacity;
    return used <= capacity && size <= capacity - used ? request->destination.data + used : NULL;
}

void reply_commit(pinpix_request *request, size_t size)
{
    request->reply.size += size;
    if (!has_destination(request) && !request->reply.body.failed)
        dynbuf_commit(&request->reply.body, size);
}

struct bytes reply_header_value(struct bytes line, const char *name)
{
    size_t begin = strlen(name), end = line.size;
    if (end <= begin || line.data[begin] != ':' ||
        !curl_strnequal((const char *)line.data, name, begin))
        return (struct bytes){0};
    for (begin++; begin < end && line.data[begin] <= ' ';)
        begin++;
    while (end > begin && line.data[end - 1] <= ' ')
        end--;
    return (struct bytes){line.data + begin, end - begin};
}

static void fail_bad_reply(pinpix_request *request, const char *problem)
{
    failure_set(&request->failure, PINPIX_BAD_REPLY, "no pinpix reply from %s: %s",
                request_address(request), problem);
}

static void read_error(pinpix_request *request)
{
    const struct reply *reply = &request->reply;
    /* These come from a proxy that got no answer from the server, so their body is ignored. */
    const bool no_server = reply->status == 502 || reply->status == 504;
    if (no_server || !reply_json_read_error(dynbuf_text(&reply->json), reply->json.size,
                                            reply->status, &request->failure))
        failure_set(&request->failure, failure_status(NULL, reply->status),
                    "%s answered with HTTP status %ld", request_address(request), reply->status);
}

/* A result in a shared destination has its size only in its stats. False if that cannot be true. */
static bool find_in_target(const struct buffer_range *target, struct result_data *data)
{
    data->result.data = (const char *)target->buffer->data + target->offset;
    data->result.size = data->stats.bytes_sent;
    return data->stats.bytes_sent <= target->size;
}

static void read_single(pinpix_request *request)
{
    const struct reply *reply = &request->reply;
    struct result_data *data = request->results;
    pinpix_result *result = &data->result;
    if (!reply_json_read_stats(request->client, dynbuf_text(&reply->json), reply->json.size,
                               data)) {
        fail_bad_reply(request, "it has no valid stats");
        return;
    }
    if (request->targets->buffer) {
        if (!find_in_target(request->targets, data))
            fail_bad_reply(request, "its result is larger than the destination");
        return;
    }
    result->size = reply->size;
    result->data = has_destination(request) ? request->destination.data : dynbuf_text(&reply->body);

    /* A proxy may send no length, and then a reply that ends early looks complete to libcurl. */
    const size_t sent = data->stats.bytes_sent;
    if (result->size < sent)
        failure_set(&request->failure, PINPIX_DISCONNECTED,
                    "lost the connection to %s after %zu of the result's %zu bytes",
                    request_address(request), result->size, sent);
    else if (sent && result->size > sent)
        fail_bad_reply(request, "its result is longer than its stats say");
    else if (has_destination(request) && result->size > request->destination.capacity)
        failure_set(&request->failure, PINPIX_TOO_SMALL,
                    "the result has %zu bytes, and its destination holds %zu", result->size,
                    request->destination.capacity);
}

/* Reads one part of a batch's reply: from the CRLF after a delimiter to the next delimiter. */
static bool read_part(const pinpix_client *client, char *at, const char *end,
                      struct result_data *data)
{
    char *body = memmem(at, end - at, "\r\n\r\n", 4);
    if (!body)
        return false;
    struct bytes stats = {0};
    for (char *line = at + 2, *stop; !stats.data && line < body; line = stop + 2) {
        stop = memmem(line, body + 2 - line, "\r\n", 2);
        stats = reply_header_value((struct bytes){(uint8_t *)line, stop - line}, "Pinpix-Stats");
    }
    body += 4;
    const size_t size = end - body;
    if (!stats.data)
        return reply_json_read_error(body, size, 500, &data->failure);
    if (!reply_json_read_stats(client, (const char *)stats.data, stats.size, data))
        return false;

    /* A tensor must be aligned, so move the body back over its header, which has been read. */
    _Static_assert(alignof(max_align_t) <= sizeof "Pinpix-Stats:{}\r\n", "no room to align");
    data->result.data = memmove(body - (uintptr_t)body % alignof(max_align_t), body, size);
    data->result.size = size;
    return true;
}

/* Reads a batch's multipart reply, which must have one part for each result. */
static bool read_form(pinpix_request *request)
{
    struct dynbuf *body = &request->reply.body;
    const char *boundary = strstr(dynbuf_text(&request->reply.media_type), "boundary=");
    if (!boundary || !body->size)
        return false;
    boundary += strlen("boundary=");
    boundary += *boundary == '"';

    char delimiter[80];
    const size_t length = snprintf(delimiter, sizeof delimiter, "\r\n--%.*s",
                                   (int)strcspn(boundary, "\"; "), boundary);
    const char *end = body->data + body->size;
    char *at = length < sizeof delimiter ? memmem(body->data, body->size, delimiter + 2, length - 2)
                                         : NULL;
    if (!at)
        return false;
    at += length - 2;
    for (size_t i = 0; i < request->result_count; i++) {
        char *next = memmem(at, end - at, delimiter, length);
        if (!next || !read_part(request->client, at, next, &request->results[i]))
            return false;
        at = next + length;
    }
    return strncmp(at, "--", 2) == 0;
}

/* Takes the next result from the body. `*used` is where the one before ended. */
static bool find_in_body(const struct dynbuf *body, size_t *used, struct result_data *data)
{
    _Static_assert(FRAME_RESULT_ALIGNMENT % alignof(max_align_t) == 0, "as pinpix.h promises");
    const size_t begin = ROUND_UP(*used, FRAME_RESULT_ALIGNMENT);
    if (begin > body->size || data->stats.bytes_sent > body->size - begin)
        return false;
    data->result.data = dynbuf_text(body) + begin;
    data->result.size = data->stats.bytes_sent;
    *used = begin + data->result.size;
    return true;
}

/* Reads a batch's reply from the frame socket, which has a line of JSON for each result. */
static bool read_lines(pinpix_request *request)
{
    const struct dynbuf *body = &request->reply.body;
    const char *line = dynbuf_text(&request->reply.json);
    size_t used = 0;
    for (size_t i = 0; i < request->result_count; i++) {
        const struct buffer_range *target = &request->targets[i];
        struct result_data *data = &request->results[i];
        const char *end = strchr(line, '\n');
        if (!end)
            return false;
        if (!reply_json_read_stats(request->client, line, end - line, data)) {
            if (!reply_json_read_error(line, end - line, 500, &data->failure))
                return false;
        } else if (!(target->buffer ? find_in_target(target, data)
                                    : find_in_body(body, &used, data))) {
            return false;
        }
        line = end + 1;
    }
    return !*line && used == body->size;
}

static void read_batch(pinpix_request *request)
{
    if (request_uses_frame_socket(request) && !read_lines(request))
        fail_bad_reply(request, "it does not describe each result");
    else if (!request_uses_frame_socket(request) && !read_form(request))
        fail_bad_reply(request, "it is not a form with a part for each result");
}

void reply_read(pinpix_request *request)
{
    const struct reply *reply = &request->reply;
    const char *body = dynbuf_text(&reply->body);
    json_t **json = &request->results->json;

    if (reply->body.failed || reply->json.failed)
        (void)OUT_OF_MEMORY(&request->failure);
    else if (reply->status != 200)
        read_error(request);
    else if (request->call == CALL_PROCESS)
        read_single(request);
    else if (request->call == CALL_BATCH)
        read_batch(request);
    else if (request->call == CALL_INFO &&
             !reply_json_read_image_info(body, json, &request->image_info))
        fail_bad_reply(request, "it does not describe an image");
    else if (request->call == CALL_STATUS &&
             !reply_json_read_server_info(body, json, &request->client->server_info))
        fail_bad_reply(request, "it does not describe a server");
}

void reply_publish(pinpix_request *request)
{
    for (size_t i = 0; i < request->result_count; i++) {
        struct result_data *data = &request->results[i];
        const struct failure *failure =
            request->failure.status ? &request->failure : &data->failure;
        const pinpix_status status = failure->status;
        data->result = (pinpix_result){
            .struct_size = sizeof(pinpix_result),
            .status = status,
            .message = failure->message,
            .request_id = dynbuf_text(&request->reply.id),
            .data = status ? NULL : data->result.data,
            .size = status && status != PINPIX_TOO_SMALL ? 0 : data->result.size,
            .stats = status || !data->stats.json ? NULL : &data->stats,
        };
    }
}

bool reply_publish_failure(pinpix_request *request, const struct failure *failure)
{
    request->failure = *failure;
    request->results = calloc(1, sizeof *request->results);
    request->result_count = request->results ? 1 : 0;
    reply_publish(request);
    return request->results;
}

void reply_free_results(pinpix_request *request)
{
    for (size_t i = 0; i < request->result_count; i++)
        json_decref(request->results[i].json);
    free(request->results);
    request->results = NULL;
    request->result_count = 0;
}
