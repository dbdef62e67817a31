/* A status with its message. */
#ifndef PINPIX_CLIENT_FAILURE_H
#define PINPIX_CLIENT_FAILURE_H

#include <pinpix.h>

#include "common/util.h"

struct failure {
    pinpix_status status;
    char message[512]; /* one line, without control characters */
};

void failure_set(struct failure *failure, pinpix_status status, const char *format, ...)
    PRINTF_LIKE(3);

/* `return FAILURE(failure, PINPIX_…, "…");` evaluates the status twice. */
#define FAILURE(failure, status, ...) (failure_set(failure, status, __VA_ARGS__), (status))
#define OUT_OF_MEMORY(failure) FAILURE(failure, PINPIX_NO_MEMORY, "out of memory")

/* The status for a server's error code, which may be NULL or unknown, and else its HTTP status. */
pinpix_status failure_status(const char *code, long http);

#endif
