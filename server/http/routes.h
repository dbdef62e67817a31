#ifndef PINPIX_HTTP_ROUTES_H
#define PINPIX_HTTP_ROUTES_H

#include "http/request.h"

/* NULL if there is none. */
const struct route *route_find(const char *path);

/* As an Allow header lists them. */
const char *route_methods(const struct route *route);

#endif
