/* The API's description: assets/openapi.json has the words, and the code's tables the rest. */
#ifndef PINPIX_HTTP_OPENAPI_H
#define PINPIX_HTTP_OPENAPI_H

#include <jansson.h>

/* A new value, or NULL if memory ran out. */
json_t *openapi_describe(void);

#endif
