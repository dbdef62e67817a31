/* Parameters are stored as the text to send. Only the server checks their names and values. */
#ifndef PINPIX_CLIENT_PARAMS_H
#define PINPIX_CLIENT_PARAMS_H

#include <pinpix.h>

#include "src/dynbuf.h"

/*
 * A NULL pinpix_params means the defaults. The writers set out->failed if memory runs out, or if it
 * ran out earlier in a setter.
 */

/* Writes "name=value&...", percent-encoded for a URL if `escape`, or else for the frame socket. */
void params_write_query(const pinpix_params *params, bool escape, struct dynbuf *out);

/* Writes the JSON list that is a batch's `outputs`. */
void params_write_outputs(pinpix_params *const *outputs, size_t count, struct dynbuf *out);

/* Makes `params` a copy of `common` that `query` has changed; see pinpix_many_new(). */
void params_merge(pinpix_params *params, const pinpix_params *common, const char *query);

bool params_have_max_wait(const pinpix_params *params);

#endif
