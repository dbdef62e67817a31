/* What a request's line and headers decide, before its body. */
#ifndef PINPIX_HTTP_ADMIT_H
#define PINPIX_HTTP_ADMIT_H

#include "http/request.h"

/* libmicrohttpd's first callback. It gives a request this state if it had to cut its query short.
 */
void *admit_screen_url(void *context, const char *url, struct MHD_Connection *connection);
extern char admit_cut_query;

/* Refuses all that the headers alone can, and says where the body shall go. */
bool admit(struct request *request, const char *path, const char *method, bool was_cut,
           struct error *err);

/* 0 if the body is chunked. libmicrohttpd has refused a malformed length. */
uint64_t declared_length(const struct request *request);

#endif
