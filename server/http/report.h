/* The JSON that the server writes. Each value is new, or NULL if memory ran out. */
#ifndef PINPIX_HTTP_REPORT_H
#define PINPIX_HTTP_REPORT_H

#include <jansson.h>

#include "http/request.h"

/* Proxies give all of a reply's headers some 4 KB. */
enum { MAX_STATS_SIZE = 1500 };

json_t *report_error(const struct error *err);
json_t *report_stats(const struct backend *backend, const struct result *result);
json_t *report_source(const struct source *source, size_t file_size);
json_t *report_service(struct service *service);

/* The stats as the Pinpix-Stats header holds them. */
void report_stats_line(const struct backend *backend, const struct result *result,
                       char line[MAX_STATS_SIZE]);

/* One line with its newline, allocated and not terminated; or NULL. Takes over the value. */
char *report_text(json_t *json, size_t *size);

#endif
