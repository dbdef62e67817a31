/* The API's error codes, and the struct through which functions report an error. */
#ifndef PINPIX_COMMON_STATUS_H
#define PINPIX_COMMON_STATUS_H

#include <stdbool.h>

#include "common/util.h"

enum status {
    STATUS_OK,
    STATUS_BAD_PARAMETER,
    STATUS_BAD_REQUEST,
    STATUS_UNAUTHORIZED,
    STATUS_NOT_FOUND,
    STATUS_METHOD_NOT_ALLOWED,
    STATUS_BODY_TOO_LARGE,
    STATUS_UNSUPPORTED_FORMAT,
    STATUS_BAD_IMAGE,
    STATUS_TOO_MANY_PIXELS,
    STATUS_BUSY,
    STATUS_INTERNAL,
    STATUS_PRECONDITION_FAILED, /* only for a stored file, so libpinpix has no constant for it */
    STATUS_COUNT,
};

/* A zeroed error means success. The message is printable ASCII, so it is safe in JSON and logs. */
struct error {
    enum status status;
    char message[256];
};

const char *status_name(enum status status);
unsigned status_http(enum status status);

void error_set(struct error *err, enum status status, const char *format, ...) PRINTF_LIKE(3);

/* Puts "CONTEXT: " before the message. */
void error_prefix(struct error *err, const char *format, ...) PRINTF_LIKE(2);

/* Functions that can fail return false and fill an error: `return FAIL(err, STATUS_…, "…");` */
#define FAIL(...) (error_set(__VA_ARGS__), false)

#endif
