#include "src/reply.h"

#include <stdalign.h>
#include <string.h>

#include "src/fields.h"
#include "src/request.h"

void reply_clear(struct reply *reply)
{
    reply->status = 0;
    reply->size = 0;
    blob_clear(&reply->body);
    blob_clear(&reply->json);
    blob_clear(&reply->media_type);
    blob_clear(&reply->id);
}

static bool has_destination(const pinpix_request *request)
{
    return request->call == CALL_PROCESS && request->destination.data;
}

char *reply_room(pinpix_request *request, size_t size)
{
    if (!has_destination(request))
        return blob_reserve(&request->reply.body, size);
    const size_t used = request->reply.size, capacity = request->destination.capacity;
    return used <= capacity && size <= capacity - used ? request->destination.data + used : NULL;
}

void reply_commit(pinpix_request *request, size_t size)
{
    request->reply.size += size;
    if (!has_destination(request) && !request->reply.body.failed)
        blob_commit(&request->reply.body, size);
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

const char *reply_sender(const pinpix_request *request)
{
    return request_uses_channel(request) ? request->client->frame_socket : request->client->address;
}

static void reject(pinpix_request *request, const char *fault)
{
    failure_set(&request->failure, PINPIX_BAD_REPLY, "no pinpix reply from %s: %s",
                reply_sender(request), fault);
}

static void read_refusal(pinpix_request *request)
{
    const struct reply *reply = &request->reply;
    const bool no_server = reply->status == 502 || reply->status == 504; /* whatever a proxy says */
    if (no_server || !fields_read_error(blob_text(&reply->json), reply->json.size, reply->status,
                                        &request->failure))
        failure_set(&request->failure, failure_status(NULL, reply->status),
                    "%s answered with HTTP status %ld", reply_sender(request), reply->status);
}

static void read_single(pinpix_request *request)
{
    const struct reply *reply = &request->reply;
    struct outcome *outcome = request->outcomes;
    pinpix_result *result = &outcome->result;
    if (!fields_read_stats(blob_text(&reply->json), reply->json.size, outcome)) {
        reject(request, "it has no valid stats");
        return;
    }
    result->size = request->target ? fields_tensor_size(&outcome->stats) : reply->size;
    result->data = has_destination(request) ? request->destination.data : blob_text(&reply->body);
    if (has_destination(request) && result->size > request->destination.capacity)
        failure_set(&request->failure, PINPIX_TOO_SMALL,
                    "the result has %zu bytes, and its destination holds %zu", result->size,
                    request->destination.capacity);
}

/* A batch's part, from the line end after its boundary up to the next boundary. */
static bool read_part(char *at, const char *end, struct outcome *outcome)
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
        return fields_read_error(body, size, 500, &outcome->failure);
    if (!fields_read_stats((const char *)stats.data, stats.size, outcome))
        return false;

    /* A tensor must be aligned. The header that was just read makes room to move it down. */
    _Static_assert(alignof(max_align_t) <= sizeof "Pinpix-Stats:{}\r\n", "no room to align");
    outcome->result.data = memmove(body - (uintptr_t)body % alignof(max_align_t), body, size);
    outcome->result.size = size;
    return true;
}

static bool read_form(pinpix_request *request)
{
    struct blob *body = &request->reply.body;
    const char *boundary = strstr(blob_text(&request->reply.media_type), "boundary=");
    if (!boundary || !body->size)
        return false;
    boundary += strlen("boundary=");
    boundary += *boundary == '"';

    char mark[80];
    const size_t length =
        snprintf(mark, sizeof mark, "\r\n--%.*s", (int)strcspn(boundary, "\"; "), boundary);
    const char *end = body->data + body->size;
    char *at = length < sizeof mark ? memmem(body->data, body->size, mark + 2, length - 2) : NULL;
    if (!at)
        return false;
    at += length - 2;
    for (size_t i = 0; i < request->outcome_count; i++) {
        char *next = memmem(at, end - at, mark, length);
        if (!next || !read_part(at, next, &request->outcomes[i]))
            return false;
        at = next + length;
    }
    return strncmp(at, "--", 2) == 0;
}

void reply_read(pinpix_request *request)
{
    const struct reply *reply = &request->reply;
    const char *body = blob_text(&reply->body);
    json_t **json = &request->outcomes->json;

    if (reply->body.failed || reply->json.failed)
        (void)OUT_OF_MEMORY(&request->failure);
    else if (reply->status != 200)
        read_refusal(request);
    else if (request->call == CALL_PROCESS)
        read_single(request);
    else if (request->call == CALL_BATCH && !read_form(request))
        reject(request, "it is not a form with a part for each result");
    else if (request->call == CALL_INFO && !fields_read_image(body, json, &request->image_info))
        reject(request, "it does not describe an image");
    else if (request->call == CALL_STATUS &&
             !fields_read_server(body, json, &request->client->server_info))
        reject(request, "it does not describe a server");
}

void reply_publish(pinpix_request *request)
{
    for (size_t i = 0; i < request->outcome_count; i++) {
        struct outcome *outcome = &request->outcomes[i];
        const struct failure *failure =
            request->failure.status ? &request->failure : &outcome->failure;
        const pinpix_status status = failure->status;
        outcome->result = (pinpix_result){
            .struct_size = sizeof(pinpix_result),
            .status = status,
            .message = failure->message,
            .request_id = blob_text(&request->reply.id),
            .data = status ? NULL : outcome->result.data,
            .size = status && status != PINPIX_TOO_SMALL ? 0 : outcome->result.size,
            .stats = status || !outcome->stats.json ? NULL : &outcome->stats,
        };
    }
}
