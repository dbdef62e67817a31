/* Whole messages on a frame socket. A peer that stalls fails these, at the latest by --timeout. */
#ifndef PINPIX_FRAMES_WIRE_H
#define PINPIX_FRAMES_WIRE_H

#include <stdbool.h>

#include "common/frame_protocol.h"
#include "pipeline/process.h"

/* False at the stream's end, and for what is not a request. Terminates the text. */
bool wire_receive(int fd, struct frame_request *request, char text[FRAME_MAX_TEXT + 1]);

/* Fills in the reply's magic and sizes. Passes `descriptor` along unless it is -1. */
bool wire_send(const struct workplace *place, int fd, struct frame_reply reply, struct bytes json,
               struct bytes body, int descriptor);

#endif
