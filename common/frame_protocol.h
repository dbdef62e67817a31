/*
 * The frame socket's messages. Both ends are on one machine, so numbers are in its byte order.
 *
 * The socket is a unix stream. The client sends requests, each followed by `text_size` bytes, and
 * may send more before the replies come. Each request gets one reply with its `tag`, followed by
 * `json_size` bytes of JSON and `body_size` bytes of result. Replies to FRAME_PROCESS may overtake
 * each other. The server closes a connection that breaks these rules, or whose replies go unread
 * for --timeout. Buffers belong to their connection, and end with it.
 */
#ifndef PINPIX_COMMON_FRAME_PROTOCOL_H
#define PINPIX_COMMON_FRAME_PROTOCOL_H

#include <stdint.h>

enum {
    FRAME_MAGIC = 0x31465050, /* "PPF1" */
    FRAME_MAX_TEXT = 32768,
    FRAME_MAX_BUFFERS = 256,  /* for a connection; more are refused as bad_request */
    FRAME_MAX_IN_FLIGHT = 64, /* for a connection; more are refused as busy */
};

enum frame_verb {
    /* Comes first. The text is the bearer token, or empty. After a refusal the server closes. */
    FRAME_HELLO = 1,

    /*
     * Asks for `size` zeroed bytes. The reply gives the buffer's number, and its first byte brings
     * a memfd (SCM_RIGHTS), sealed against any change of size.
     */
    FRAME_ALLOCATE,

    /* Ends buffer `source`, once the requests that use it are done. */
    FRAME_RELEASE,

    /*
     * As /v1/process, on the raw frame in buffer `source`. The text is the query, without percent-
     * encoding, and must have src_format. With a `target`, another buffer, the format must be raw:
     * the result lands there, and the reply has no body. The JSON is the stats.
     */
    FRAME_PROCESS,
};

struct frame_request {
    uint32_t magic;
    uint32_t verb;
    uint64_t tag; /* the client's own */
    uint64_t size;
    uint32_t source, target; /* buffers are numbered from 1; 0 is none */
    uint32_t text_size;
    uint32_t reserved; /* 0 */
};

struct frame_reply {
    uint32_t magic;
    uint32_t status; /* as in HTTP. Unless it is 200, the JSON is the error */
    uint64_t tag;
    uint64_t body_size;
    uint32_t buffer;
    uint32_t json_size;
};

#endif
