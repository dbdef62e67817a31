/*
 * A shared buffer that inputs are copied to, since the frame socket takes only shared ones. It is a
 * ring: inputs leave it in the order in which they came. Positions count bytes, and never wrap.
 */
#ifndef PINPIX_CLIENT_STAGING_H
#define PINPIX_CLIENT_STAGING_H

#include "src/types.h"

/* A zeroed struct is empty. */
struct staging {
    pinpix_buffer *buffer;
    uint64_t head; /* where the newest input ends */
    uint64_t tail; /* the caller sets it to an input's end once that and all before it are done */
};

/* Whether `size` bytes can be added now. An empty ring takes any size. */
bool staging_has_room(const struct staging *staging, size_t size);

/* Whether some smaller input would ask the server for a smaller buffer than this size does. */
bool staging_can_ask_for_less(const pinpix_client *client, size_t size);

/* Copies an input for which there is room. On failure it sets the client's failure. */
pinpix_status staging_add(struct staging *staging, pinpix_client *client, struct bytes input,
                          struct buffer_range *copy);

/* Leaves the buffer with the client for the next ring, as making one takes milliseconds. */
void staging_close(struct staging *staging, pinpix_client *client);

#endif
