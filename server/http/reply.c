#include "http/reply.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "pipeline/report.h"

static ssize_t read_pieces(void *context, uint64_t position, char *to, size_t room)
{
    const struct bytes *piece = context;
    for (; position >= piece->size; piece++)
        position -= piece->size;
    const size_t size = MIN(room, piece->size - position);
    memcpy(to, piece->data + position, size);
    return (ssize_t)size;
}

/* The pieces pass through the connection's own buffer. */
static struct MHD_Response *response_from_callback(const struct bytes *pieces, size_t count)
{
    uint64_t total = 0;
    for (size_t i = 0; i < count; i++)
        total += pieces[i].size;
    return MHD_create_response_from_callback(total, 64 * KIB, read_pieces, (void *)pieces, NULL);
}

static struct MHD_Response *gather(const struct bytes *pieces, size_t count)
{
#if MHD_VERSION >= 0x00097300
    /* Given more than one write can take, libmicrohttpd waits for an event that never comes. */
    if (count <= IOV_MAX) {
        struct MHD_IoVec vectors[IOV_MAX];
        for (size_t i = 0; i < count; i++)
            vectors[i] = (struct MHD_IoVec){pieces[i].data, pieces[i].size};
        return MHD_create_response_from_iovec(vectors, count, NULL, NULL);
    }
#endif
    return response_from_callback(pieces, count);
}

struct MHD_Response *reply_over(const struct bytes *pieces, size_t count)
{
    if (count > 1)
        return gather(pieces, count);
    return MHD_create_response_from_buffer(pieces->size, (void *)pieces->data,
                                           MHD_RESPMEM_PERSISTENT);
}

void reply_add_header(struct MHD_Response *response, const char *name, const char *value)
{
    if (response && value)
        MHD_add_response_header(response, name, value);
}

void reply_add_timing(struct MHD_Response *response, const struct stats *stats)
{
    char timing[MAX_REPORT_SIZE];
    report_timing(stats, timing);
    reply_add_header(response, "Server-Timing", timing);
}

struct MHD_Response *reply_with_result(const struct result *result)
{
    struct MHD_Response *response = reply_over(&result->body, 1);
    reply_add_header(response, "Pinpix-Stats", result->report);
    reply_add_timing(response, &result->stats);
    return response;
}

mhd_result reply_send(struct request *r, unsigned code, const char *media_type,
                      struct MHD_Response *response)
{
    if (!response)
        return MHD_NO;
    reply_add_header(response, "Content-Type", media_type);
    reply_add_header(response, "X-Request-Id", r->id);
    if (r->follows_accept)
        reply_add_header(response, "Vary", "Accept");
    if (r->server->draining || server_is_short_of(r->server, r->server->connections))
        reply_add_header(response, "Connection", "close");
    const mhd_result queued = MHD_queue_response(r->connection, code, response);
    MHD_destroy_response(response);
    return queued;
}

/* `text` has room for a newline after its `size` bytes. */
static struct MHD_Response *copy_line(char *text, size_t size)
{
    text[size] = '\n';
    return MHD_create_response_from_buffer(size + 1, text, MHD_RESPMEM_MUST_COPY);
}

/* Not json_dumps(), which leaves a key out if its buffer fails to grow just then. */
mhd_result reply_json(struct request *r, json_t *json)
{
    const size_t style =
        JSON_COMPACT | JSON_PRESERVE_ORDER | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(12);
    const size_t size = json ? json_dumpb(json, NULL, 0, style) : 0;
    char *text = r->reply_memory = size ? malloc(size + 1) : NULL;
    const bool is_whole = text && json_dumpb(json, text, size, style) == size;
    json_decref(json);
    return reply_send(r, MHD_HTTP_OK, "application/json", is_whole ? copy_line(text, size) : NULL);
}

mhd_result reply_error(struct request *r, const struct error *err)
{
    char text[MAX_REPORT_SIZE];
    report_error(err, text);
    struct MHD_Response *response = copy_line(text, strlen(text));
    r->refusal = err;
    reply_add_header(response, "Cache-Control", "no-store");
    if (err->status == STATUS_BUSY)
        reply_add_header(response, "Retry-After", "1");
    else if (err->status == STATUS_UNAUTHORIZED)
        reply_add_header(response, "WWW-Authenticate", "Bearer");
    else if (err->status == STATUS_METHOD_NOT_ALLOWED)
        reply_add_header(response, "Allow", endpoint_methods(r->endpoint));
    return reply_send(r, status_http(err->status), "application/json", response);
}
