/* What a request's line and headers decide, before its body. */
#ifndef PINPIX_HTTP_HEADERS_H
#define PINPIX_HTTP_HEADERS_H

#include "http/request.h"

/* A request's target is a path, or for a proxy's sake an absolute URL. Returns the path. */
const char *headers_target_path(const char *target);

/* Refuses all that the headers alone can, and says where the body shall go. */
bool headers_check(struct request *request, const char *path, const char *method,
                   struct error *err);

/*
 * Gives all the lines of a header as one list, which the caller frees. *joined must be NULL, and
 * stays so if there are none.
 */
bool headers_join(const struct request *request, const char *name, char **joined,
                  struct error *err);

#endif
