#include "http/headers.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/token.h"

#define DIGITS "0123456789"
#define ALPHANUMERIC DIGITS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
#define IN_HEADER_NAME ALPHANUMERIC "!#$%&'*+-.^_`|~"
#define IN_HOST_NAME ALPHANUMERIC "-._~%!$&'()*+,;="

#define REFUSE(err, ...) FAIL(err, STATUS_BAD_REQUEST, __VA_ARGS__)

/* What one walk over the headers finds. */
struct tally {
    int hosts, lengths, chunked;
    uint64_t length;
    struct error *err;
    struct error coding; /* which matters only if the body is wanted */
};

/* A name or an IPv4 address, or an IPv6 address in brackets, and then perhaps a port. */
static bool is_host(const char *text)
{
    if (*text == '[') {
        text += 1 + strspn(text + 1, IN_HOST_NAME ":");
        if (*text++ != ']')
            return false;
    } else {
        text += strspn(text, IN_HOST_NAME);
    }
    if (*text == ':')
        text += 1 + strspn(text + 1, DIGITS);
    return !text[strspn(text, " \t")];
}

/*
 * A line that begins with white space continues the header before it. libmicrohttpd 1.0 joins it to
 * the value, as the RFC allows. Earlier versions join it to the name, so that any header can become
 * Content-Length. To make room they move the name behind the value, which is how it shows.
 */
static bool was_joined_to_name(const char *name, const char *value)
{
    return (uintptr_t)name > (uintptr_t)value;
}

static bool check_header(struct tally *tally, const char *name, const char *value)
{
    struct error *err = tally->err;
    if (was_joined_to_name(name, value))
        return REFUSE(err, "a header may not continue on a second line");
    if (!*name || name[strspn(name, IN_HEADER_NAME)])
        return REFUSE(err, "'%.40s' is not a valid name for a header", name);
    if (strchr(value, '\r'))
        return REFUSE(err, "the header %.40s has a carriage return in its value", name);

    if (strcasecmp(name, "Content-Length") == 0) {
        tally->lengths++;
        tally->length = strtoull(value, NULL, 10); /* libmicrohttpd has refused a malformed one */
    } else if (strcasecmp(name, "Transfer-Encoding") == 0) {
        tally->chunked++;
        if (strcasecmp(value, "chunked") != 0)
            return REFUSE(err, "Transfer-Encoding may only be chunked, got '%.40s'", value);
    } else if (strcasecmp(name, "Host") == 0) {
        tally->hosts++;
        if (!is_host(value))
            return REFUSE(err, "Host must be HOST or HOST:PORT, got '%.40s'", value);
    } else {
        multipart_check_coding(name, value, &tally->coding);
    }
    return true;
}

static mhd_result visit_header(void *tally, enum MHD_ValueKind kind, const char *name,
                               const char *value)
{
    (void)kind;
    return check_header(tally, name, value) ? MHD_YES : MHD_NO;
}

/*
 * Refuses headers from which a proxy could conclude another host, or another end of the body, than
 * libmicrohttpd does. RFC 9112 demands that they can be read in only one way.
 */
static bool check_framing(const struct request *r, struct tally *tally)
{
    struct error *err = tally->err;
    MHD_get_connection_values(r->connection, MHD_HEADER_KIND, visit_header, tally);
    if (err->status)
        return false;
    if (tally->lengths + tally->chunked > 1)
        return REFUSE(err, "send one Content-Length or one Transfer-Encoding, and no more");
    if (tally->chunked && r->is_http_1_0)
        return REFUSE(err, "HTTP/1.0 has no Transfer-Encoding: send Content-Length");
    if (tally->hosts > 1 || (!tally->hosts && !r->is_http_1_0))
        return REFUSE(err, "a request needs one Host header, and this has %d", tally->hosts);
    return true;
}

const char *headers_target_path(const char *target)
{
    if (strncasecmp(target, "http://", 7) != 0 && strncasecmp(target, "https://", 8) != 0)
        return target;
    const char *path = strchr(strstr(target, "//") + 2, '/');
    return path ? path : "/";
}

static bool authorize(const struct request *r, const char *path, struct error *err)
{
    static const char scheme[] = "Bearer ";
    if (!token_is_required() || (strncmp(path, "/v1/", 4) != 0 && strcmp(path, "/metrics") != 0))
        return true;

    const char *given = request_header(r, "Authorization");
    if (!given || strncasecmp(given, scheme, strlen(scheme)) != 0)
        return FAIL(err, STATUS_UNAUTHORIZED, "send the header Authorization: Bearer TOKEN");
    given += strlen(scheme);
    return token_matches(given + strspn(given, " ")) ||
           FAIL(err, STATUS_UNAUTHORIZED, "the bearer token is wrong");
}

static bool check_endpoint(const struct request *r, const char *path, const char *method,
                           struct error *err)
{
    if (!r->endpoint)
        return FAIL(err, STATUS_NOT_FOUND, "there is no route %.80s; images go to /v1/process",
                    path);
    if (r->endpoint->is_stored && !r->server->config.root)
        return FAIL(err, STATUS_NOT_FOUND, "this server has no --root, and so serves no files");
    const bool allowed = endpoint_takes_body(r->endpoint)
                             ? strcmp(method, "POST") == 0
                             : strcmp(method, "GET") == 0 || strcmp(method, "HEAD") == 0;
    return allowed || FAIL(err, STATUS_METHOD_NOT_ALLOWED, "%s takes %s, not %.20s", path,
                           endpoint_methods(r->endpoint), method);
}

static mhd_result read_parameter(void *context, enum MHD_ValueKind kind, const char *name,
                                 const char *value)
{
    (void)kind;
    struct request *r = context;
    if (!*name && !value) /* a stray '&' */
        return MHD_YES;
    return params_set(&r->query, name, value ? value : "", &r->job.error) ? MHD_YES : MHD_NO;
}

struct joining {
    const char *name;
    char **joined;
    bool ok;
};

static mhd_result join_line(void *context, enum MHD_ValueKind kind, const char *name,
                            const char *value)
{
    (void)kind;
    struct joining *j = context;
    char *earlier = *j->joined, *longer;
    if (strcasecmp(name, j->name) != 0)
        return MHD_YES;
    j->ok = asprintf(&longer, "%s%s%s", earlier ? earlier : "", earlier ? "," : "", value) >= 0;
    *j->joined = j->ok ? longer : NULL;
    free(earlier);
    return j->ok ? MHD_YES : MHD_NO;
}

bool headers_join(const struct request *r, const char *name, char **joined, struct error *err)
{
    struct joining joining = {name, joined, true};
    MHD_get_connection_values(r->connection, MHD_HEADER_KIND, join_line, &joining);
    return joining.ok || FAIL(err, STATUS_INTERNAL, "out of memory");
}

static bool can_send(const char *accept, enum format format)
{
    return accept && field_accepts(accept, result_format(format)->media_type) &&
           codec_can_encode(format);
}

/* For format=auto, which any of a batch's outputs may have. */
static bool read_accept(struct request *r, struct error *err)
{
    char *accept = NULL;
    r->follows_accept = r->query.format == FORMAT_BY_ACCEPT || r->endpoint->is_batch;
    if (r->follows_accept && !headers_join(r, "Accept", &accept, err))
        return false;
    r->query.accepted.avif = can_send(accept, FORMAT_AVIF);
    r->query.accepted.webp = can_send(accept, FORMAT_WEBP);
    free(accept);
    return true;
}

static bool prepare_job(struct request *r, struct error *err)
{
    const struct engine *engine = r->job.engine;
    const bool batch = r->endpoint->is_batch;
    params_init(&r->query);
    MHD_get_connection_values(r->connection, MHD_GET_ARGUMENT_KIND, read_parameter, r);
    if (err->status || (!batch && !params_finish(&r->query, err)))
        return false;
    r->job.max_wait = engine_max_wait(engine, &r->query);
    r->upload.kind = backend_upload_kind(
        engine->backend, batch || r->query.src_format); /* a batch may hold frames */
    return read_accept(r, err);
}

static bool prepare_upload(struct request *r, struct error *err)
{
    const struct engine *engine = r->job.engine;
    const bool batch = r->endpoint->is_batch;
    if (!multipart_boundary(request_header(r, "Content-Type"), r->boundary, err))
        return false;
    if (batch && !*r->boundary)
        return FAIL(err, STATUS_BAD_REQUEST,
                    "/v1/batch takes a multipart form, as curl -F file=@a.jpg sends");

    r->upload.expected = r->upload.length;
    if (!upload_check_length(engine, r->upload.expected, err))
        return false;
    if (batch || !r->query.src_format)
        return true;

    struct source *source = &r->source;
    if (!source_from_params(source, &r->query, err) ||
        !source_check_size(source, engine->config.max_pixels, err))
        return false;
    /* A buffer that had to grow would copy the pixels. The margin is for a form's own lines. */
    if (!r->upload.expected)
        r->upload.expected = pool_class_size(source->frame.size + 4 * KIB);
    if (*r->boundary)
        return true;
    r->upload.wanted = MIN(r->upload.wanted, source->frame.size);
    return source_check_length(source, &r->query, r->upload.length, err);
}

bool headers_check(struct request *r, const char *path, const char *method, struct error *err)
{
    struct tally tally = {.err = err};
    r->is_framed = check_framing(r, &tally);
    r->upload.length = tally.length;
    if (!r->is_framed || !authorize(r, path, err) || !check_endpoint(r, path, method, err))
        return false;
    if (MHD_get_connection_values(r->connection, MHD_GET_ARGUMENT_KIND, NULL, NULL) >
        MAX_QUERY_FIELDS)
        return FAIL(err, STATUS_BAD_PARAMETER,
                    "the query has over %d fields; crop may repeat %d times", MAX_QUERY_FIELDS,
                    PARAMS_MAX_CROPS);
    if (!endpoint_takes_body(r->endpoint))
        return !r->endpoint->open || prepare_job(r, err);
    *err = tally.coding;
    return !err->status && prepare_job(r, err) && prepare_upload(r, err);
}
