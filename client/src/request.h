/* A request's inputs, destination and results. */
#ifndef PINPIX_CLIENT_REQUEST_H
#define PINPIX_CLIENT_REQUEST_H

#include "src/client.h"

void request_move(pinpix_request *request, enum phase phase);

/* PINPIX_MISUSE if it is in flight. */
pinpix_status request_check_idle(pinpix_request *request);

void request_drop_results(pinpix_request *request);

static inline bool request_uses_channel(const pinpix_request *request)
{
    return request->source || request->call == CALL_HELLO || request->call == CALL_ALLOCATE;
}

#endif
