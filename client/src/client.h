/* The library's objects. */
#ifndef PINPIX_CLIENT_CLIENT_H
#define PINPIX_CLIENT_CLIENT_H

#include <curl/curl.h>
#include <jansson.h>
#include <sys/queue.h>

#include "common/frame_protocol.h"
#include "src/blob.h"
#include "src/failure.h"

/* A request is always in its client's list for its phase. */
enum phase { PHASE_IDLE, PHASE_FLYING, PHASE_DONE, PHASE_COUNT };

enum call { CALL_PROCESS, CALL_BATCH, CALL_INFO, CALL_STATUS, CALL_HELLO, CALL_ALLOCATE };

struct input {
    struct bytes bytes;
    struct blob file; /* holds the bytes, if they came from a file */
};

struct outcome {
    pinpix_result result;
    pinpix_stats stats;
    struct failure failure;
    json_t *json; /* holds the stats' strings */
};

/* One attempt over HTTP. */
struct transfer {
    CURL *easy;
    curl_mime *form;
    struct curl_slist *headers;
    char error[CURL_ERROR_SIZE];
};

/* What has come back for the latest attempt. */
struct reply {
    long status;      /* as in HTTP */
    size_t size;      /* of the result, even if it does not fit the destination */
    struct blob body; /* the result, if there is no destination */
    struct blob json; /* its stats, or the error */
    struct blob media_type, id;
};

struct pinpix_request {
    TAILQ_ENTRY(pinpix_request) link;
    pinpix_client *client;
    void *user;
    enum phase phase;

    struct input *inputs;
    size_t input_count;
    pinpix_buffer *source, *target;
    struct {
        char *data; /* NULL for the library's memory */
        size_t capacity;
    } destination;

    enum call call;
    struct blob text;          /* the query, a batch's outputs, or the token for CALL_HELLO */
    pinpix_buffer *allocating; /* for CALL_ALLOCATE to fill in */
    uint32_t retries, most_retries;
    double deadline, retry_at; /* INFINITY for none */
    uint64_t tag;              /* of an attempt on the frame socket, or 0 */
    struct transfer transfer;
    struct reply reply;

    struct failure failure; /* of the whole */
    struct outcome *outcomes;
    size_t outcome_count;
    pinpix_image_info image_info;
};

struct pinpix_buffer {
    LIST_ENTRY(pinpix_buffer) link;
    pinpix_client *client;
    void *data;
    size_t size;
    uint32_t number; /* the server's; 0 once the connection has ended */
};

/* The connection to the frame socket. */
struct channel {
    int fd; /* or -1 */
    uint64_t last_tag;
    struct blob unsent;

    /* The reply that is arriving. */
    struct frame_reply head;
    uint64_t received;
    int memfd; /* or -1 */
};

struct pinpix_client {
    char *address; /* as it is shown */
    char *token, *ca_file, *frame_socket;
    uint32_t timeout_ms, connect_timeout_ms, busy_retries;
    struct failure failure;

    TAILQ_HEAD(, pinpix_request) requests[PHASE_COUNT];
    LIST_HEAD(, pinpix_buffer) buffers;
    CURLM *multi;
    size_t transfers;
    struct channel channel;

    pinpix_request *status_request;
    pinpix_server_info server_info;
};

#endif
