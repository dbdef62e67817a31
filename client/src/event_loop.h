/*
 * Drives a client's requests over both transports: attempts, retries and deadlines. There is no
 * thread, so the loop runs only inside these functions and pinpix_wait().
 */
#ifndef PINPIX_CLIENT_EVENT_LOOP_H
#define PINPIX_CLIENT_EVENT_LOOP_H

#include "src/types.h"

/* Clears an idle request's results and text for a new call. The caller then writes the text. */
void event_loop_prepare(pinpix_request *request, enum call call);

/*
 * Submit starts a prepared request, wait blocks until it is done and makes it idle again, and run
 * does both for one result. On failure, each sets the message of pinpix_client_error().
 */
pinpix_status event_loop_submit(pinpix_request *request, size_t result_count);
pinpix_status event_loop_wait(pinpix_request *request);
pinpix_status event_loop_run(pinpix_request *request);

/* The time at which a wait of `timeout_ms` ends. A negative one never does. */
double event_loop_limit(int timeout_ms);

/*
 * Sends and receives what it can. If `may_sleep`, it first waits for something to do, at most until
 * `limit`. Returns false once that time has come.
 */
bool event_loop_step(pinpix_client *client, bool may_sleep, double limit);

/* Makes pinpix_client_fd() readable, until the loop next runs. */
void event_loop_notify(pinpix_client *client);

/* Abandons the request if it is in flight, and makes it idle. */
void event_loop_cancel(pinpix_request *request);

/* Sends and receives on the frame socket without waiting, and handles the attempts that end. */
void event_loop_poll_frame_socket(pinpix_client *client);

#endif
