/*
 * The frame socket's messages. Both ends are on one machine, so numbers are in its byte order.
 *
 * The socket is a unix stream. The client sends requests, each followed by `range_count` ranges and
 * `text_size` bytes, and may send more before the replies come. Each request gets one reply with
 * its `tag`, followed by `json_size` bytes of JSON and `body_size` bytes of result. Replies may
 * come in any order. The server closes a connection that breaks these rules, or whose replies go
 * unread for --timeout. Buffers belong to their connection, and end with it. A sendmsg() that
 * passes a descriptor has no bytes of another message.
 *
 * Both ends must have the same FRAME_VERSION. So that each can tell the user when they do not, the
 * magic number, the two heads and FRAME_HELLO's number never change.
 */
#ifndef PINPIX_COMMON_FRAME_PROTOCOL_H
#define PINPIX_COMMON_FRAME_PROTOCOL_H

#include <stdint.h>

enum {
    FRAME_MAGIC = 0x31465050, /* "PPF1" */
    FRAME_VERSION = 300,      /* names the release that last changed the protocol: 0.3.0 */
    FRAME_MAX_TEXT = 1 << 20, /* as for the outputs of /v1/batch */
    FRAME_MAX_OUTPUTS = 16,
    FRAME_MAX_RANGES = 1 + FRAME_MAX_OUTPUTS,
    FRAME_MAX_BUFFERS = 256,  /* for a connection; more are refused as bad_request */
    FRAME_MAX_IN_FLIGHT = 64, /* for a connection; more are refused as busy */
    FRAME_RESULT_ALIGNMENT = 16,
};

enum frame_verb {
    /*
     * Comes first. The text is the bearer token, or empty. The reply's body is a struct
     * frame_limits. After a refusal the server closes.
     */
    FRAME_HELLO = 1,

    /*
     * Makes a buffer of the first `size` bytes of a dma-buf, or of a memfd that is sealed against
     * shrinking. The request brings the descriptor (SCM_RIGHTS). The reply gives the buffer's
     * number, and its body is the buffer's memory mode, as the stats name it.
     */
    FRAME_IMPORT,

    /* Ends `buffer`, once the requests that use it are done. Its memory keeps its contents. */
    FRAME_RELEASE,

    /*
     * As /v1/process. The text is the query, without percent-encoding. There are two ranges, which
     * must not overlap: the input, and the result's destination. The JSON is the stats, whose
     * bytes.sent is the result's size. The body is the result, unless that has a destination.
     */
    FRAME_PROCESS,

    /*
     * As /v1/batch, with one input. The text is the list of outputs. The ranges are the input, and
     * then a destination for each output. The JSON has a line for each output: its stats, or its
     * error. The body has the results that have no destination, in order, each starting at a
     * multiple of FRAME_RESULT_ALIGNMENT.
     */
    FRAME_BATCH,

    /*
     * Asks for `size` zeroed bytes in the GPU's memory. The reply gives the buffer's number, and
     * brings a descriptor for CUDA's cuMemImportFromShareableHandle(). The body is a
     * struct frame_device_memory. Such a buffer holds only raw frames and results of format=raw.
     */
    FRAME_ALLOCATE_DEVICE,

    /*
     * Stops the request that has the same `tag`, if that is still in flight. Only that one gets a
     * reply. Until it has, the connection's later requests wait to use any of its destinations.
     */
    FRAME_CANCEL,
};

struct frame_request {
    uint32_t magic;
    uint32_t verb;
    uint64_t tag; /* the client's own */
    uint64_t size;
    uint32_t buffer;  /* buffers are numbered from 1; 0 is none */
    uint32_t version; /* in a hello */
    uint32_t text_size;
    uint32_t range_count;
};

struct frame_range {
    uint32_t buffer;   /* 0 for a result that has no destination */
    uint32_t is_exact; /* 1 if it holds just the input, as an upload does; else 0 */
    uint64_t offset, size;
};

struct frame_limits {
    uint64_t max_buffer_size; /* for FRAME_IMPORT */
};

struct frame_device_memory {
    uint64_t size; /* to map: the buffer's, rounded up to the driver's granularity */
    uint8_t gpu_uuid[16];
};

struct frame_reply {
    uint32_t magic;
    uint32_t status; /* as in HTTP. Unless it is 200, the JSON is the error */
    uint64_t tag;
    uint64_t body_size;
    union {
        uint32_t version; /* in the reply to a hello */
        uint32_t buffer;  /* in any other: the buffer that was made, or 0 */
    };
    uint32_t json_size;
};

#endif
