/* Takes in a reply from either transport, and turns it into results. Nothing in it is trusted. */
#ifndef PINPIX_CLIENT_REPLY_H
#define PINPIX_CLIENT_REPLY_H

#include "src/client.h"

void reply_clear(struct reply *reply);

/* Where the result's next `size` bytes go, or NULL if nowhere. Commit them in both cases. */
char *reply_room(pinpix_request *request, size_t size);
void reply_commit(pinpix_request *request, size_t size);

/* The trimmed value, if the line is that header. Otherwise its data is NULL. */
struct bytes reply_header_value(struct bytes line, const char *name);

/* The address that the request goes to. */
const char *reply_sender(const pinpix_request *request);

/* Fills the outcomes from a whole reply, or sets the request's failure. */
void reply_read(pinpix_request *request);

/* Completes the public results. A failure of the whole becomes that of each. */
void reply_publish(pinpix_request *request);

#endif
