#include "http/endpoints.h"

#include <string.h>

#include "http/assets.h"
#include "http/stored.h"
#include "pipeline/observe.h"

static mhd_result reply_process(struct request *r)
{
    const struct result *result = &r->job.results[0];
    if (result->error.status)
        return reply_error(r, &result->error);
    return reply_send(r, MHD_HTTP_OK, result_format(result->format)->media_type,
                      reply_with_result(result));
}

static mhd_result reply_alive(struct request *r)
{
    return reply_json(r, json_pack("{ss}", "status", "ok"));
}

static mhd_result reply_ready(struct request *r)
{
    struct error *err = &r->job.error;
    if (backend_is_lost(r->job.engine->backend))
        error_set(err, STATUS_BUSY, "the GPU has failed");
    else if (r->server->draining)
        error_set(err, STATUS_BUSY, "the server is stopping");
    return err->status ? reply_error(r, err) : reply_alive(r);
}

static mhd_result reply_metrics(struct request *r)
{
    char *text = NULL;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    if (!out)
        return MHD_NO;
    observe_print_metrics(out, r->job.engine);
    const bool whole = fclose(out) == 0;
    r->reply_memory = text;
    return reply_send(r, MHD_HTTP_OK, "text/plain; version=0.0.4; charset=utf-8",
                      whole ? reply_over(&(struct bytes){(const uint8_t *)text, size}, 1) : NULL);
}

static mhd_result reply_playground(struct request *r)
{
    const struct bytes page = {(const uint8_t *)asset_playground, strlen(asset_playground)};
    struct MHD_Response *response = reply_over(&page, 1);
    /* The page may hold a token, so it talks to no other origin, and none may frame it. */
    reply_add_header(response, "Content-Security-Policy",
                     "default-src 'none'; script-src 'unsafe-inline' blob:; "
                     "style-src 'unsafe-inline'; img-src blob: data:; connect-src 'self'; "
                     "frame-ancestors 'self'");
    return reply_send(r, MHD_HTTP_OK, "text/html; charset=utf-8", response);
}

static const struct endpoint endpoints[] = {
    {"/v1/process", .open = form_open, .reply = reply_process},
    {"/v1/batch", .open = form_open, .reply = batch_reply, .is_batch = true},
    {"/v1/info", .open = describe_open, .reply = describe_source},
    {"/v1/files/", .open = form_open, .reply = stored_reply, .is_stored = true},
    {"/v1/status", .reply = describe_server},
    {"/healthz", .reply = reply_alive},
    {"/readyz", .reply = reply_ready},
    {"/metrics", .reply = reply_metrics},
    {"/openapi.json", .reply = openapi_reply},
    {"/", .reply = reply_playground},
};

const struct endpoint *endpoint_find(const char *path)
{
    for (const struct endpoint *e = endpoints; e < endpoints + COUNT_OF(endpoints); e++)
        if ((e->is_stored ? strncmp(e->path, path, strlen(e->path)) : strcmp(e->path, path)) == 0)
            return e;
    return NULL;
}
