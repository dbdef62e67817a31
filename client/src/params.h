/* Parameters are kept as the text that is sent. The server alone judges them. */
#ifndef PINPIX_CLIENT_PARAMS_H
#define PINPIX_CLIENT_PARAMS_H

#include <pinpix.h>

#include "src/blob.h"

/* All three take NULL for the defaults. A lack of memory, now or in a setter, fails the blob. */
void params_write_query(const pinpix_params *params, bool escape, struct blob *out);
void params_write_outputs(pinpix_params *const *outputs, size_t count, struct blob *out);
bool params_limit_wait(const pinpix_params *params);

#endif
