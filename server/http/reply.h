/* Makes and sends replies. A NULL response, as from a failed allocation, closes the connection. */
#ifndef PINPIX_HTTP_REPLY_H
#define PINPIX_HTTP_REPLY_H

#include <jansson.h>

#include "http/request.h"

/* A response that sends the pieces from where they lie. All must last as long as the request. */
struct MHD_Response *reply_over(const struct bytes *pieces, size_t count);

/* Does nothing if the response or the value is NULL. */
void reply_add_header(struct MHD_Response *response, const char *name, const char *value);

void reply_add_timing(struct MHD_Response *response, const struct stats *stats);

/* The result's body, and the headers with its stats. */
struct MHD_Response *reply_with_result(const struct result *result);

/* Adds the headers that every reply has. Takes over the response. */
mhd_result reply_send(struct request *request, unsigned code, const char *media_type,
                      struct MHD_Response *response);

/* A 200. Takes over the value. */
mhd_result reply_json(struct request *request, json_t *json);

/* The error must last as long as the request. */
mhd_result reply_error(struct request *request, const struct error *err);

#endif
