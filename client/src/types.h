/*
 * The library's objects. Its files call one another only downward:
 *
 *   many.c, staging.c        a list of sources, as one request for each
 *   client.c, calls.c, shared_buffer.c, request.c, setters.c   the public functions
 *   event_loop.c             sends requests, and retries them, times them out and waits for them
 *   http.c, frame_socket.c   the two transports, which only move bytes
 *   reply.c, reply_json.c    turn a reply into results
 *   the rest                 helpers
 */
#ifndef PINPIX_CLIENT_TYPES_H
#define PINPIX_CLIENT_TYPES_H

#include <curl/curl.h>
#include <jansson.h>
#include <sys/queue.h>

#include "common/descriptor.h"
#include "common/frame_protocol.h"
#include "src/dynbuf.h"
#include "src/failure.h"
#include "src/notifier.h"

/*
 * A client has a list of requests for each state. An attempt is one sending of a request; there
 * are several if the server answers `busy`. pinpix.h calls every state but the first "in flight".
 */
enum request_state {
    REQUEST_IDLE,          /* the program may change it, and read its results */
    REQUEST_PENDING,       /* it waits for a reply, or for the time to retry */
    REQUEST_ATTEMPT_ENDED, /* a transport has its whole reply, or has set its failure */
    REQUEST_DONE,          /* its results are ready, but the program has not been told */
    REQUEST_STATE_COUNT,
};

/* What a request asks of the server. */
enum call {
    CALL_PROCESS,
    CALL_BATCH,
    CALL_INFO,
    CALL_STATUS,

    /* The library makes the rest itself, on the frame socket. */
    CALL_HELLO,
    CALL_ALLOCATE_DEVICE,
    CALL_IMPORT,
};

/* A part of a shared buffer. */
struct buffer_range {
    pinpix_buffer *buffer; /* NULL for none */
    size_t offset, size;
    bool is_exact; /* see pinpix_input_exact() */
};

struct input {
    struct bytes bytes;
    struct dynbuf file; /* owns the bytes, if they came from a file */
};

/* A public result, with the memory that it points to. */
struct result_data {
    pinpix_result result;
    pinpix_stats stats;
    const char *warnings[16]; /* for `stats`, with room for those of later servers */
    struct failure failure;
    json_t *json; /* owns the strings in `stats` */
};

/* One attempt over HTTP. */
struct transfer {
    CURL *easy;
    curl_mime *form;
    struct curl_slist *headers;
    char error[CURL_ERROR_SIZE];
};

/* What has arrived for the latest attempt. */
struct reply {
    long status;        /* an HTTP status, on either transport */
    size_t size;        /* of the result, even if it does not fit in the destination */
    struct dynbuf body; /* the result, if the request has no destination */
    struct dynbuf json; /* the stats, or the error */
    struct dynbuf media_type, id;
};

struct pinpix_request {
    TAILQ_ENTRY(pinpix_request) link;
    pinpix_client *client;
    void *user;
    enum request_state state;
    bool is_one_of_many; /* many.c sends it, and takes its result in place of pinpix_wait() */

    struct input *inputs;
    size_t input_count;
    struct buffer_range source;                     /* the shared input */
    struct buffer_range targets[FRAME_MAX_OUTPUTS]; /* each output's shared destination */
    struct {
        char *data; /* NULL for the library's memory, or for a shared destination */
        size_t capacity;
    } destination;

    enum call call;
    struct dynbuf text;        /* the query, a batch's outputs, or the token for CALL_HELLO */
    pinpix_buffer *new_buffer; /* the buffer that the call makes, if it makes one */
    int imported_fd;           /* for CALL_IMPORT; the request does not own it */
    uint32_t retries, max_retries;
    double deadline, retry_at; /* in ms on the monotonic clock; INFINITY for none */
    uint64_t tag;              /* matches a frame socket's reply to this attempt; otherwise 0 */
    struct transfer transfer;
    struct reply reply;

    struct failure failure; /* of the whole request; each result of a batch has its own too */
    struct result_data *results;
    size_t result_count;
    pinpix_image_info image_info;
};

struct pinpix_buffer {
    LIST_ENTRY(pinpix_buffer) link;
    pinpix_client *client;
    void *data; /* for the CPU, or if `device` is set, for the GPU */
    struct device_memory *device;
    size_t size;
    char memory[16]; /* its mode */
    uint32_t number; /* by which the server knows it; 0 once the connection has ended */
};

/* The connection to the server's frame socket. */
struct frame_socket {
    int fd;                     /* -1 if not connected */
    struct frame_limits limits; /* the server's */
    uint64_t last_tag;
    struct dynbuf unsent;
    int unsent_fd;       /* a descriptor to send, or -1 */
    size_t unsent_fd_at; /* the byte of `unsent` that it goes with */

    /* The reply that is arriving. */
    struct read_ahead ahead;
    struct frame_reply head;
    uint64_t received; /* bytes so far, counting the head */
    int received_fd;   /* the descriptor that came with it, or -1 */
};

struct pinpix_client {
    char *address; /* unix:PATH, or a URL without a trailing slash */
    char *token, *ca_file, *frame_socket_path;
    uint32_t timeout_ms, connect_timeout_ms, busy_retries;
    bool parses_stats;
    struct failure failure; /* for pinpix_client_error() */

    TAILQ_HEAD(, pinpix_request) requests[REQUEST_STATE_COUNT];
    LIST_HEAD(, pinpix_buffer) buffers;
    pinpix_buffer *idle_staging; /* one of them, or NULL; see staging.h */
    CURLM *multi;
    int http_sockets; /* an epoll instance with libcurl's sockets; -1 until the first attempt */
    size_t transfers; /* HTTP attempts under way */
    struct frame_socket frame_socket;
    struct notifier notifier;

    pinpix_request *status_request; /* kept for pinpix_get_status() */
    pinpix_server_info server_info;
};

/* Moves the request to the end of its client's list for `state`. */
static inline void request_set_state(pinpix_request *request, enum request_state state)
{
    TAILQ_REMOVE(&request->client->requests[request->state], request, link);
    TAILQ_INSERT_TAIL(&request->client->requests[state], request, link);
    request->state = state;
}

static inline bool request_uses_frame_socket(const pinpix_request *request)
{
    return request->source.buffer || request->call >= CALL_HELLO;
}

/* Whether its input or one of its destinations is in the buffer. */
static inline bool request_uses_buffer(const pinpix_request *request, const pinpix_buffer *buffer)
{
    bool uses = request->source.buffer == buffer;
    for (size_t i = 0; i < FRAME_MAX_OUTPUTS; i++)
        uses |= request->targets[i].buffer == buffer;
    return uses;
}

/* Where the request is sent, for messages. */
static inline const char *request_address(const pinpix_request *request)
{
    const pinpix_client *client = request->client;
    return request_uses_frame_socket(request) ? client->frame_socket_path : client->address;
}

#endif
