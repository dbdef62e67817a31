/* A batch's `outputs` part: a JSON list of objects, with the parameters as keys. */
#ifndef PINPIX_HTTP_OUTPUTS_H
#define PINPIX_HTTP_OUTPUTS_H

#include "common/params.h"

/* Allocates *outputs, which the caller frees even on failure. `defaults` are the query's. */
bool outputs_parse(struct bytes json, const struct params *defaults, struct params **outputs,
                   unsigned *count, struct error *err);

#endif
