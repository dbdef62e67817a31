/* Stores a reply from either transport, and turns it into results. No part of it is trusted. */
#ifndef PINPIX_CLIENT_REPLY_H
#define PINPIX_CLIENT_REPLY_H

#include "src/types.h"

/* Empties the reply for a new attempt, but keeps its memory. */
void reply_clear(struct reply *reply);
void reply_free(struct reply *reply);

/*
 * Returns where to put the result's next `size` bytes, or NULL if they do not fit or memory ran
 * out. Commit the bytes in either case, so that PINPIX_TOO_SMALL can report the size needed.
 */
char *reply_reserve(pinpix_request *request, size_t size);
void reply_commit(pinpix_request *request, size_t size);

/* The trimmed value, if the line is the header `name`. Otherwise the returned data is NULL. */
struct bytes reply_header_value(struct bytes line, const char *name);

/* Parses a whole reply into the request's results, or sets the request's failure. */
void reply_read(pinpix_request *request);

/* Fills in the public pinpix_result structs. If the whole request failed, every result fails. */
void reply_publish(pinpix_request *request);

/* Gives a request that was never sent one result, with this failure. False if memory ran out. */
bool reply_publish_failure(pinpix_request *request, const struct failure *failure);

void reply_free_results(pinpix_request *request);

#endif
