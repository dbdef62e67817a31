/* Requests in flight: attempts, retries, deadlines, and the loop that drives both transports. */
#ifndef PINPIX_CLIENT_FLIGHT_H
#define PINPIX_CLIENT_FLIGHT_H

#include "src/client.h"

/* Readies an idle request for a call. The caller then fills in its text. */
void flight_prepare(pinpix_request *request, enum call call);

/* Begin sends, finish waits, and run does both. They leave their failures with the client. */
pinpix_status flight_begin(pinpix_request *request, size_t results);
pinpix_status flight_finish(pinpix_request *request);
pinpix_status flight_run(pinpix_request *request);

/* Lets go of the current attempt, if there is one. */
void flight_stop(pinpix_request *request);

/* A transport calls this when an attempt's reply is whole, or it has set the request's failure. */
void flight_land(pinpix_request *request);

#endif
