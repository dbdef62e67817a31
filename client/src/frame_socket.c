#include "src/frame_socket.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "common/version.h"
#include "src/device_memory.h"
#include "src/reply.h"

#define MAX_JSON_SIZE MIB
#define MAX_READ MIB

static void close_fd(int *fd)
{
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
}

/* Returns 0 or an errno. */
static int connect_unix(int fd, const char *path, uint32_t timeout_ms)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    if (strlen(path) >= sizeof address.sun_path)
        return ENAMETOOLONG;
    memcpy(address.sun_path, path, strlen(path));

    /* connect() blocks while the server's backlog is full. The send timeout limits that wait. */
    const struct timeval limit = {timeout_ms / 1000, timeout_ms % 1000 * 1000};
    setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof limit);
    while (connect(fd, (struct sockaddr *)&address, sizeof address) != 0)
        if (errno != EINTR)
            return errno;
    return 0;
}

pinpix_status frame_socket_connect(pinpix_client *client)
{
    const char *path = client->frame_socket_path;
    const int fd = client->frame_socket.fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    const int error = fd < 0 ? errno : connect_unix(fd, path, client->connect_timeout_ms);
    if (!error)
        return PINPIX_OK;
    close_fd(&client->frame_socket.fd);
    return FAILURE(&client->failure, PINPIX_UNREACHABLE, "cannot reach the frame socket %s: %s",
                   path, ERRNO_TEXT(error));
}

static pinpix_status fail_disconnected(pinpix_request *request)
{
    return FAILURE(&request->failure, PINPIX_DISCONNECTED,
                   "the server at %s went away, and its shared buffers with it",
                   request->client->frame_socket_path);
}

/* Fails the requests on the socket. `problem` is what the server did wrong, or NULL if nothing. */
static void disconnect(pinpix_client *client, const char *problem)
{
    struct frame_socket *sock = &client->frame_socket;
    notifier_forget(&client->notifier, TRANSPORT_FRAME_SOCKET);
    close_fd(&sock->fd);
    close_fd(&sock->received_fd);
    close_fd(&sock->unsent_fd);
    dynbuf_free(&sock->unsent);
    read_ahead_clear(&sock->ahead);
    sock->received = 0;

    for (pinpix_buffer *b = LIST_FIRST(&client->buffers); b; b = LIST_NEXT(b, link))
        b->number = 0;
    for (pinpix_request *r = TAILQ_FIRST(&client->requests[REQUEST_PENDING]), *next; r; r = next) {
        next = TAILQ_NEXT(r, link);
        if (!r->tag)
            continue;
        if (problem)
            failure_set(&r->failure, PINPIX_BAD_REPLY, "%s %s", client->frame_socket_path, problem);
        else
            fail_disconnected(r);
        request_set_state(r, REQUEST_ATTEMPT_ENDED);
    }
}

void frame_socket_close(pinpix_client *client)
{
    disconnect(client, NULL);
}

/* Returns its tag, which is new unless `head` has one. If memory runs out, the next flush() ends
 * the connection. */
static uint64_t queue_message(struct frame_socket *sock, struct frame_request head,
                              const struct frame_range *ranges, const char *text)
{
    head.magic = FRAME_MAGIC;
    head.version = FRAME_VERSION;
    head.tag = head.tag ? head.tag : ++sock->last_tag;
    head.text_size = strlen(text);
    dynbuf_add(&sock->unsent, &head, sizeof head);
    dynbuf_add(&sock->unsent, ranges, head.range_count * sizeof *ranges);
    dynbuf_add_text(&sock->unsent, text);
    return head.tag;
}

static struct frame_range describe(const struct buffer_range *range)
{
    if (!range->buffer)
        return (struct frame_range){0};
    return (struct frame_range){range->buffer->number, range->is_exact, range->offset, range->size};
}

static uint64_t queue_request(const pinpix_request *request)
{
    static const enum frame_verb verbs[] = {[CALL_PROCESS] = FRAME_PROCESS,
                                            [CALL_BATCH] = FRAME_BATCH,
                                            [CALL_HELLO] = FRAME_HELLO,
                                            [CALL_ALLOCATE_DEVICE] = FRAME_ALLOCATE_DEVICE,
                                            [CALL_IMPORT] = FRAME_IMPORT};
    const struct frame_request head = {
        .verb = verbs[request->call],
        .size = request->new_buffer ? request->new_buffer->size : 0,
        .range_count = request->source.buffer ? 1 + request->result_count : 0,
    };
    struct frame_range ranges[FRAME_MAX_RANGES] = {describe(&request->source)};
    for (unsigned i = 1; i < head.range_count; i++)
        ranges[i] = describe(&request->targets[i - 1]);
    return queue_message(&request->client->frame_socket, head, ranges, dynbuf_text(&request->text));
}

/*
 * Attaches a copy of the descriptor to the next message. One that still waits belongs to an import
 * that timed out. That will now be sent without it, and refused.
 */
static pinpix_status queue_descriptor(pinpix_request *request)
{
    struct frame_socket *sock = &request->client->frame_socket;
    close_fd(&sock->unsent_fd);
    sock->unsent_fd = fcntl(request->imported_fd, F_DUPFD_CLOEXEC, 0);
    sock->unsent_fd_at = sock->unsent.size;
    if (sock->unsent_fd >= 0)
        return PINPIX_OK;
    return FAILURE(&request->failure, PINPIX_IO, "cannot duplicate descriptor %d: %s",
                   request->imported_fd, ERRNO_TEXT(errno));
}

static bool has_lost_a_buffer(const pinpix_request *request)
{
    bool lost = request->source.buffer && !request->source.buffer->number;
    for (size_t i = 0; i < FRAME_MAX_OUTPUTS; i++)
        lost |= request->targets[i].buffer && !request->targets[i].buffer->number;
    return lost;
}

pinpix_status frame_socket_start(pinpix_request *request)
{
    if (request->client->frame_socket.fd < 0 || has_lost_a_buffer(request))
        return fail_disconnected(request);
    if (request->text.size > FRAME_MAX_TEXT)
        return FAILURE(&request->failure, PINPIX_BAD_PARAMETER,
                       "the parameters have %zu bytes, and the frame socket takes %d",
                       request->text.size, FRAME_MAX_TEXT);
    if (request->call == CALL_IMPORT && queue_descriptor(request))
        return request->failure.status;
    request->tag = queue_request(request);
    return PINPIX_OK;
}

void frame_socket_release(pinpix_client *client, uint32_t number)
{
    queue_message(&client->frame_socket,
                  (struct frame_request){.verb = FRAME_RELEASE, .buffer = number},
                  &(struct frame_range){0}, "");
}

/* Sends what the socket will take. Returns false if the connection must be closed. */
static bool flush(struct frame_socket *sock)
{
    struct dynbuf *unsent = &sock->unsent;
    while (unsent->size && !unsent->failed) {
        /* A descriptor goes with its own request alone, which is only a head. */
        const bool has_fd = sock->unsent_fd >= 0, passes_fd = has_fd && !sock->unsent_fd_at;
        struct iovec piece = {unsent->data, passes_fd ? sizeof(struct frame_request)
                                            : has_fd  ? sock->unsent_fd_at
                                                      : unsent->size};
        const ssize_t sent = descriptor_send(sock->fd, &piece, 1, passes_fd ? sock->unsent_fd : -1);
        if (sent < 0)
            return errno == EAGAIN || errno == EINTR;
        if (passes_fd)
            close_fd(&sock->unsent_fd);
        else if (has_fd)
            sock->unsent_fd_at -= sent;
        unsent->size -= sent;
        memmove(unsent->data, unsent->data + sent, unsent->size + 1);
    }
    return !unsent->failed;
}

void frame_socket_cancel(const pinpix_request *request)
{
    struct frame_socket *sock = &request->client->frame_socket;
    if (request->state != REQUEST_PENDING || !request->tag)
        return;
    queue_message(sock, (struct frame_request){.verb = FRAME_CANCEL, .tag = request->tag},
                  &(struct frame_range){0}, "");
    flush(sock); /* frame_socket_advance() will find any failure again */
}

static ssize_t receive(struct frame_socket *sock, void *to, size_t size)
{
    return descriptor_receive(sock->fd, &sock->ahead, to, size, &sock->received_fd);
}

/* The request that the arriving reply is for, or NULL if it was abandoned. */
static pinpix_request *find_request(pinpix_client *client)
{
    pinpix_request *r = TAILQ_FIRST(&client->requests[REQUEST_PENDING]);
    while (r && !(r->tag && r->tag == client->frame_socket.head.tag))
        r = TAILQ_NEXT(r, link);
    return r;
}

/* Receives more of the reply's head, JSON or body, into its final place. */
static ssize_t receive_some(pinpix_client *client)
{
    struct frame_socket *sock = &client->frame_socket;
    const struct frame_reply *head = &sock->head;
    if (sock->received < sizeof *head)
        return receive(sock, (char *)&sock->head + sock->received, sizeof *head - sock->received);

    const uint64_t past_head = sock->received - sizeof *head;
    const bool in_json = past_head < head->json_size;
    const uint64_t left = head->json_size + (in_json ? 0 : head->body_size) - past_head;
    const size_t size = MIN(left, MAX_READ);
    pinpix_request *request = find_request(client);
    char *space = !request  ? NULL
                  : in_json ? dynbuf_reserve(&request->reply.json, size)
                            : reply_reserve(request, size);

    char discarded[4096];
    const ssize_t got =
        receive(sock, space ? space : discarded, space ? size : MIN(size, sizeof discarded));
    if (got > 0 && in_json && space)
        dynbuf_commit(&request->reply.json, got);
    else if (got > 0 && !in_json && request)
        reply_commit(request, got);
    return got;
}

static pinpix_status fail_no_memory_came(pinpix_request *request)
{
    return FAILURE(&request->failure, PINPIX_BAD_REPLY,
                   "no memory came from %s, or this process may open no more files",
                   request->client->frame_socket_path);
}

static pinpix_status map_on_device(pinpix_request *request, int fd)
{
    pinpix_buffer *buffer = request->new_buffer;
    struct frame_device_memory description = {0};
    if (request->reply.body.size == sizeof description)
        memcpy(&description, request->reply.body.data, sizeof description);
    if (fd < 0 || description.size < buffer->size)
        return fail_no_memory_came(request);

    buffer->device = device_memory_map(fd, &description, &request->failure);
    if (!buffer->device)
        return request->failure.status;
    buffer->data = device_memory_address(buffer->device);
    return PINPIX_OK;
}

static pinpix_status take_buffer(pinpix_request *request, const struct frame_socket *sock)
{
    if (!sock->head.buffer)
        return fail_no_memory_came(request);
    if (request->call == CALL_ALLOCATE_DEVICE && map_on_device(request, sock->received_fd))
        return request->failure.status;
    request->new_buffer->number = sock->head.buffer;
    snprintf(request->new_buffer->memory, sizeof request->new_buffer->memory, "%.15s",
             request->new_buffer->device ? "device" : dynbuf_text(&request->reply.body));
    return PINPIX_OK;
}

static void take_greeting(pinpix_request *request, struct frame_socket *sock)
{
    const struct dynbuf *body = &request->reply.body;
    if (sock->head.version == FRAME_VERSION && body->size == sizeof sock->limits)
        memcpy(&sock->limits, body->data, sizeof sock->limits);
    else
        failure_set(&request->failure, PINPIX_BAD_REQUEST,
                    "the server at %s is older than this libpinpix, " PINPIX_VERSION
                    ": upgrade libpinpix together with the server",
                    request_address(request));
}

/* `request` is NULL if it was abandoned. */
static void take_success(pinpix_client *client, pinpix_request *request)
{
    struct frame_socket *sock = &client->frame_socket;
    if (request && request->call == CALL_HELLO)
        take_greeting(request, sock);
    /* Give back a new buffer that nobody waits for any more, or that cannot be mapped. */
    else if (request ? request->new_buffer && take_buffer(request, sock) : sock->head.buffer != 0)
        frame_socket_release(client, sock->head.buffer);
}

static void finish_reply(pinpix_client *client)
{
    struct frame_socket *sock = &client->frame_socket;
    pinpix_request *request = find_request(client);
    if (sock->head.status == 200)
        take_success(client, request);
    close_fd(&sock->received_fd);
    sock->received = 0;
    if (request) {
        request->reply.status = sock->head.status;
        request_set_state(request, REQUEST_ATTEMPT_ENDED);
    }
}

void frame_socket_advance(pinpix_client *client)
{
    struct frame_socket *sock = &client->frame_socket;
    const struct frame_reply *head = &sock->head;
    if (sock->fd < 0)
        return;

    /* Even if the server has closed, its last replies are still there to read. */
    const bool open = flush(sock);
    ssize_t got;
    while ((got = receive_some(client)) > 0) {
        sock->received += got;
        if (sock->received < sizeof *head)
            continue;
        if (head->magic != FRAME_MAGIC || head->json_size > MAX_JSON_SIZE ||
            head->body_size > PTRDIFF_MAX) {
            disconnect(client, "is not a pinpix frame socket");
            return;
        }
        if (sock->received == sizeof *head + head->json_size + head->body_size)
            finish_reply(client);
    }
    if (!open || got == 0 || (errno != EAGAIN && errno != EINTR))
        disconnect(client, NULL);
}
