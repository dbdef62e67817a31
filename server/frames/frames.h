/* The frame socket: local clients share frames in memory. common/frame_protocol.h has its rules. */
#ifndef PINPIX_FRAMES_FRAMES_H
#define PINPIX_FRAMES_FRAMES_H

#include "base/listener.h"
#include "pipeline/pipeline.h"

struct frames_config {
    struct address address;
    int socket_mode;
    const char *token; /* as token_matches() takes it; empty if none is needed */
    const struct workplace *place;
    struct pipeline *pipeline;
};

struct frames *frames_start(const struct frames_config *config, struct error *err);

/* Answers the requests that it has read, and closes every connection. Accepts NULL. */
void frames_stop(struct frames *frames);

#endif
