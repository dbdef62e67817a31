/* Results and errors as text. */
#ifndef PINPIX_PIPELINE_REPORT_H
#define PINPIX_PIPELINE_REPORT_H

#include "pipeline/job.h"

/* Each writes one terminated line, without a newline. The first two are JSON. */
void report_stats(const struct result *result, const struct route_request *request,
                  const struct plan *plan, char text[MAX_REPORT_SIZE]);
void report_error(const struct error *err, char text[MAX_REPORT_SIZE]);

/* The value of a Server-Timing header. */
void report_timing(const struct stats *stats, char text[MAX_REPORT_SIZE]);

#endif
