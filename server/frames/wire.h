/* Whole messages on a frame socket. They fail if the peer stalls, as admission/pace.h decides. */
#ifndef PINPIX_FRAMES_WIRE_H
#define PINPIX_FRAMES_WIRE_H

#include "common/descriptor.h"
#include "common/frame_protocol.h"
#include "pipeline/engine.h"

struct wire {
    const struct engine *engine;
    int fd;
    bool is_in_the_way; /* one of its requests waits for a dma-buf, and others may wait behind it */
    struct read_ahead ahead;
    size_t unsent_size;
    char unsent[16384];
};

struct wire_request {
    struct frame_request head;
    struct frame_range ranges[FRAME_MAX_RANGES];
    char *text;     /* terminated, and from malloc() */
    int descriptor; /* that came with it, or -1 */
};

struct wire_reply {
    struct frame_reply head;                    /* all but its magic and its body_size */
    int descriptor;                             /* to pass along, or -1 */
    struct bytes pieces[4 * FRAME_MAX_OUTPUTS]; /* the JSON, and then the body */
    unsigned count;
};

/*
 * False at the stream's end, for what is not a request, and if all of it has not come within
 * `timeout_ms`. The caller always clears the request.
 */
bool wire_receive(struct wire *wire, double timeout_ms, struct wire_request *request);

/* Frees its text, and closes its descriptor. */
void wire_request_clear(struct wire_request *request);

/* A small reply is only buffered, so that those that are ready together cost one system call. */
bool wire_send(struct wire *wire, const struct wire_reply *reply);
bool wire_flush(struct wire *wire);

#endif
