/* Buffers that both the server and this process map. The other functions are in pinpix.h. */
#ifndef PINPIX_CLIENT_SHARED_BUFFER_H
#define PINPIX_CLIENT_SHARED_BUFFER_H

#include "src/types.h"

/* Connects to the frame socket if need be. On failure it sets the client's failure. */
pinpix_status shared_buffer_connect(pinpix_client *client);

/* The range of one of the client's buffers that these bytes are. Its buffer is NULL if none. */
struct buffer_range shared_buffer_find(const pinpix_client *client, const void *data, size_t size);

#endif
