/* A request's inputs, destination and results. The other functions are in pinpix.h. */
#ifndef PINPIX_CLIENT_REQUEST_H
#define PINPIX_CLIENT_REQUEST_H

#include "src/types.h"

/* Fails with PINPIX_MISUSE if the request is in flight. */
pinpix_status request_check_idle(pinpix_request *request);

void request_clear_inputs(pinpix_request *request);
void request_clear_memory(pinpix_request *request); /* its inputs and its destinations */

/* Replaces `file` by the file's bytes. On failure it sets the client's failure. */
pinpix_status request_read_file(pinpix_client *client, const char *path, struct dynbuf *file);

#endif
