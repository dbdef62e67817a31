/* The frame socket's transport, by common/frame_protocol.h. Only connecting ever blocks. */
#ifndef PINPIX_CLIENT_CHANNEL_H
#define PINPIX_CLIENT_CHANNEL_H

#include "src/client.h"

/* Leaves its failure with the client. CALL_HELLO must follow. */
pinpix_status channel_connect(pinpix_client *client);

/* Fails the requests in flight on it, and leaves the buffers without their numbers. */
void channel_close(pinpix_client *client);

/* Queues an attempt, or sets the request's failure. */
pinpix_status channel_start(pinpix_request *request);

/* Queues the end of a buffer. Nobody waits for the reply. */
void channel_release(pinpix_client *client, uint32_t number);

/* Moves what bytes it can without waiting, and lands the attempts that end. */
void channel_advance(pinpix_client *client);

#endif
