#include "common/status.h"

#include <stdarg.h>
#include <stdio.h>

static const struct {
    const char *name;
    unsigned http;
} statuses[] = {
    [STATUS_OK] = {"ok", 200},
    [STATUS_BAD_PARAMETER] = {"bad_parameter", 400},
    [STATUS_BAD_REQUEST] = {"bad_request", 400},
    [STATUS_UNAUTHORIZED] = {"unauthorized", 401},
    [STATUS_NOT_FOUND] = {"not_found", 404},
    [STATUS_METHOD_NOT_ALLOWED] = {"method_not_allowed", 405},
    [STATUS_BODY_TOO_LARGE] = {"body_too_large", 413},
    [STATUS_UNSUPPORTED_FORMAT] = {"unsupported_format", 415},
    [STATUS_BAD_IMAGE] = {"bad_image", 422},
    [STATUS_TOO_MANY_PIXELS] = {"too_many_pixels", 422},
    [STATUS_BUSY] = {"busy", 503},
    [STATUS_INTERNAL] = {"internal", 500},
    [STATUS_PRECONDITION_FAILED] = {"precondition_failed", 412},
};

const char *status_name(enum status status)
{
    return statuses[status].name;
}

unsigned status_http(enum status status)
{
    return statuses[status].http;
}

void error_set(struct error *err, enum status status, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    vsnprintf(err->message, sizeof err->message, format, args);
    va_end(args);

    err->status = status;
    for (char *c = err->message; *c; c++)
        if (*c < ' ' || *c > '~')
            *c = '?';
}

void error_prefix(struct error *err, const char *format, ...)
{
    char context[sizeof err->message];
    va_list args;
    va_start(args, format);
    vsnprintf(context, sizeof context, format, args);
    va_end(args);

    const struct error cause = *err;
    error_set(err, cause.status, "%s: %s", context, cause.message);
}
