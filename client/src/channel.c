#include "src/channel.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "src/flight.h"
#include "src/guest.h"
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
static int dial(int fd, const char *path, uint32_t timeout_ms)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    if (strlen(path) >= sizeof address.sun_path)
        return ENAMETOOLONG;
    memcpy(address.sun_path, path, strlen(path));

    /* This is what limits connect() when the backlog is full. */
    const struct timeval limit = {timeout_ms / 1000, timeout_ms % 1000 * 1000};
    setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof limit);
    while (connect(fd, (struct sockaddr *)&address, sizeof address) != 0)
        if (errno != EINTR)
            return errno;
    return 0;
}

pinpix_status channel_connect(pinpix_client *client)
{
    const char *path = client->frame_socket;
    const int fd = client->channel.fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    const int error = fd < 0 ? errno : dial(fd, path, client->connect_timeout_ms);
    if (!error)
        return PINPIX_OK;
    close_fd(&client->channel.fd);
    return FAILURE(&client->failure, PINPIX_UNREACHABLE, "cannot reach the frame socket %s: %s",
                   path, ERRNO_TEXT(error));
}

static pinpix_status report_loss(pinpix_request *request)
{
    return FAILURE(&request->failure, PINPIX_DISCONNECTED,
                   "the server at %s went away, and its shared buffers with it",
                   request->client->frame_socket);
}

/* `fault` is what the server did wrong, or NULL if the connection just ended. */
static void hang_up(pinpix_client *client, const char *fault)
{
    struct channel *channel = &client->channel;
    close_fd(&channel->fd);
    close_fd(&channel->memfd);
    blob_free(&channel->unsent);
    channel->received = 0;

    for (pinpix_buffer *b = LIST_FIRST(&client->buffers); b; b = LIST_NEXT(b, link))
        b->number = 0;
    for (pinpix_request *r = TAILQ_FIRST(&client->requests[PHASE_FLYING]), *next; r; r = next) {
        next = TAILQ_NEXT(r, link);
        if (!r->tag)
            continue;
        if (fault)
            failure_set(&r->failure, PINPIX_BAD_REPLY, "%s %s", client->frame_socket, fault);
        else
            report_loss(r);
        flight_land(r);
    }
}

void channel_close(pinpix_client *client)
{
    hang_up(client, NULL);
}

/* A lack of memory fails `unsent`, which ends the connection. */
static uint64_t enqueue(struct channel *channel, struct frame_request head, const char *text)
{
    head.magic = FRAME_MAGIC;
    head.tag = ++channel->last_tag;
    head.text_size = strlen(text);
    blob_add(&channel->unsent, &head, sizeof head);
    blob_add_text(&channel->unsent, text);
    return head.tag;
}

pinpix_status channel_start(pinpix_request *request)
{
    struct channel *channel = &request->client->channel;
    const pinpix_buffer *source = request->source, *target = request->target;
    if (channel->fd < 0 || (source && !source->number) || (target && !target->number))
        return report_loss(request);
    if (request->text.size > FRAME_MAX_TEXT)
        return FAILURE(&request->failure, PINPIX_BAD_PARAMETER,
                       "the parameters have %zu bytes, and the frame socket takes %d",
                       request->text.size, FRAME_MAX_TEXT);

    const struct frame_request head = {
        .verb = source                        ? FRAME_PROCESS
                : request->call == CALL_HELLO ? FRAME_HELLO
                                              : FRAME_ALLOCATE,
        .size = request->allocating ? request->allocating->size : 0,
        .source = source ? source->number : 0,
        .target = target ? target->number : 0,
    };
    request->tag = enqueue(channel, head, blob_text(&request->text));
    return PINPIX_OK;
}

void channel_release(pinpix_client *client, uint32_t number)
{
    enqueue(&client->channel, (struct frame_request){.verb = FRAME_RELEASE, .source = number}, "");
}

/* False if the connection is of no more use. */
static bool flush(struct channel *channel)
{
    struct blob *unsent = &channel->unsent;
    if (unsent->failed || !unsent->size)
        return !unsent->failed;
    const ssize_t sent = send(channel->fd, unsent->data, unsent->size, MSG_DONTWAIT | MSG_NOSIGNAL);
    if (sent < 0)
        return errno == EAGAIN || errno == EINTR;
    unsent->size -= sent;
    memmove(unsent->data, unsent->data + sent, unsent->size + 1);
    return true;
}

/* As recv(), but keeps a descriptor that comes along. */
static ssize_t receive(struct channel *channel, void *to, size_t size)
{
    union {
        struct cmsghdr header;
        char bytes[CMSG_SPACE(sizeof(int))];
    } control;
    struct msghdr message = {.msg_iov = &(struct iovec){to, size},
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = CMSG_LEN(sizeof(int))};
    const ssize_t got = recvmsg(channel->fd, &message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
    const struct cmsghdr *header = got > 0 ? CMSG_FIRSTHDR(&message) : NULL;
    if (header && header->cmsg_level == SOL_SOCKET && header->cmsg_type == SCM_RIGHTS) {
        close_fd(&channel->memfd);
        memcpy(&channel->memfd, CMSG_DATA(header), sizeof(int));
    }
    return got;
}

/* The request that the arriving reply is for, or NULL if it was abandoned. */
static pinpix_request *addressee(pinpix_client *client)
{
    pinpix_request *r = TAILQ_FIRST(&client->requests[PHASE_FLYING]);
    while (r && !(r->tag && r->tag == client->channel.head.tag))
        r = TAILQ_NEXT(r, link);
    return r;
}

/* Reads on in the reply's head, JSON or body, straight to where that belongs. */
static ssize_t receive_piece(pinpix_client *client)
{
    struct channel *channel = &client->channel;
    const struct frame_reply *head = &channel->head;
    if (channel->received < sizeof *head)
        return receive(channel, (char *)&channel->head + channel->received,
                       sizeof *head - channel->received);

    const uint64_t past_head = channel->received - sizeof *head;
    const bool in_json = past_head < head->json_size;
    const uint64_t left = head->json_size + (in_json ? 0 : head->body_size) - past_head;
    const size_t size = MIN(left, MAX_READ);
    pinpix_request *request = addressee(client);
    char *room = !request  ? NULL
                 : in_json ? blob_reserve(&request->reply.json, size)
                           : reply_room(request, size);

    char waste[4096];
    const ssize_t got =
        receive(channel, room ? room : waste, room ? size : MIN(size, sizeof waste));
    if (got > 0 && in_json && room)
        blob_commit(&request->reply.json, got);
    else if (got > 0 && !in_json && request)
        reply_commit(request, got);
    return got;
}

static pinpix_status map_buffer(pinpix_request *request, const struct channel *channel)
{
    pinpix_buffer *buffer = request->allocating;
    struct stat about;
    if (!channel->head.buffer || channel->memfd < 0 || fstat(channel->memfd, &about) != 0 ||
        (uint64_t)about.st_size < buffer->size)
        return FAILURE(&request->failure, PINPIX_BAD_REPLY,
                       "no memory came from %s, or this process may open no more files",
                       request->client->frame_socket);

    /* Populated, so that the first frame does not pay for its page faults. */
    void *data = mmap(NULL, buffer->size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_POPULATE,
                      channel->memfd, 0);
    if (data == MAP_FAILED)
        return FAILURE(&request->failure, PINPIX_NO_MEMORY, "cannot map a shared buffer: %s",
                       ERRNO_TEXT(errno));
    buffer->data = data;
    buffer->number = channel->head.buffer;
    return PINPIX_OK;
}

static void deliver(pinpix_client *client)
{
    struct channel *channel = &client->channel;
    pinpix_request *request = addressee(client);
    const bool granted = channel->head.status == 200 &&
                         (request ? request->call == CALL_ALLOCATE : channel->memfd >= 0);
    if (granted && (!request || map_buffer(request, channel)))
        channel_release(client, channel->head.buffer);
    close_fd(&channel->memfd);
    channel->received = 0;
    if (request) {
        request->reply.status = channel->head.status;
        flight_land(request);
    }
}

void channel_advance(pinpix_client *client)
{
    struct channel *channel = &client->channel;
    const struct frame_reply *head = &channel->head;
    if (channel->fd < 0)
        return;

    /* Even if the server has closed, its last replies are still there to read. */
    const bool open = flush(channel);
    ssize_t got;
    while ((got = receive_piece(client)) > 0) {
        channel->received += got;
        if (channel->received < sizeof *head)
            continue;
        if (head->magic != FRAME_MAGIC || head->json_size > MAX_JSON_SIZE ||
            head->body_size > PTRDIFF_MAX) {
            hang_up(client, "is not a pinpix frame socket");
            return;
        }
        if (channel->received == sizeof *head + head->json_size + head->body_size)
            deliver(client);
    }
    if (!open || got == 0 || (errno != EAGAIN && errno != EINTR))
        hang_up(client, NULL);
}
