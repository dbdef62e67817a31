/* The transport for shared buffers; see common/frame_protocol.h. Only connecting ever blocks. */
#ifndef PINPIX_CLIENT_FRAME_SOCKET_H
#define PINPIX_CLIENT_FRAME_SOCKET_H

#include "src/types.h"

/* On failure it sets the client's failure. On success the first request must be CALL_HELLO. */
pinpix_status frame_socket_connect(pinpix_client *client);

/* Call it only when no request is in flight on the socket. The buffers can no longer be sent. */
void frame_socket_close(pinpix_client *client);

/* Queues an attempt for sending, or sets the request's failure. */
pinpix_status frame_socket_start(pinpix_request *request);

/* Tells the server to stop the attempt, if it is one that waits for a reply on this socket. */
void frame_socket_cancel(const pinpix_request *request);

/* Queues a message that frees the server's side of a buffer. Its reply is ignored. */
void frame_socket_release(pinpix_client *client, uint32_t number);

/*
 * Sends and receives what it can without waiting. A request whose reply is complete, or whose
 * connection has ended, moves to REQUEST_ATTEMPT_ENDED.
 */
void frame_socket_advance(pinpix_client *client);

#endif
