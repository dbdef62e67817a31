#include "frames/wire.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>

#include "base/clock.h"

enum { LOOK_MS = 20 };

static bool receive_all(int fd, void *to, size_t size)
{
    for (size_t done = 0; done < size;) {
        const ssize_t count = recv(fd, (char *)to + done, size - done, MSG_WAITALL);
        if (count == 0 || (count < 0 && errno != EINTR))
            return false;
        done += MAX(count, 0);
    }
    return true;
}

bool wire_receive(int fd, struct frame_request *request, char text[FRAME_MAX_TEXT + 1])
{
    if (!receive_all(fd, request, sizeof *request) || request->magic != FRAME_MAGIC ||
        request->reserved || request->text_size > FRAME_MAX_TEXT ||
        !receive_all(fd, text, request->text_size))
        return false;
    text[request->text_size] = '\0';
    return strlen(text) == request->text_size;
}

static void skip_sent(struct msghdr *message, size_t count)
{
    for (; message->msg_iovlen && count >= message->msg_iov->iov_len; message->msg_iovlen--)
        count -= message->msg_iov++->iov_len;
    if (message->msg_iovlen) {
        message->msg_iov->iov_base = (char *)message->msg_iov->iov_base + count;
        message->msg_iov->iov_len -= count;
    }
    message->msg_control = NULL;
    message->msg_controllen = 0;
}

/* A body is in a pool buffer, so a client that is behind with one gives way when memory is short.
 */
static bool await_reader(const struct workplace *place, int fd, double began, size_t body_size)
{
    const double waited = clock_ms() - began;
    if (waited > place->timeout_ms ||
        (body_size && waited > reading_time(body_size) && pool_is_short(place->pool)))
        return false;
    poll(&(struct pollfd){fd, POLLOUT, 0}, 1, LOOK_MS);
    return true;
}

bool wire_send(const struct workplace *place, int fd, struct frame_reply reply, struct bytes json,
               struct bytes body, int descriptor)
{
    reply.magic = FRAME_MAGIC;
    reply.json_size = json.size;
    reply.body_size = body.size;
    struct iovec pieces[] = {
        {&reply, sizeof reply}, {(void *)json.data, json.size}, {(void *)body.data, body.size}};
    struct msghdr message = {.msg_iov = pieces, .msg_iovlen = COUNT_OF(pieces)};

    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof descriptor)] = {0};
    if (descriptor >= 0) {
        struct cmsghdr *rights = message.msg_control = control;
        message.msg_controllen = sizeof control;
        rights->cmsg_len = CMSG_LEN(sizeof descriptor);
        rights->cmsg_level = SOL_SOCKET;
        rights->cmsg_type = SCM_RIGHTS;
        memcpy(CMSG_DATA(rights), &descriptor, sizeof descriptor);
    }

    for (const double began = clock_ms(); message.msg_iovlen;) {
        const ssize_t count = sendmsg(fd, &message, MSG_NOSIGNAL | MSG_DONTWAIT);
        if (count >= 0)
            skip_sent(&message, count);
        else if (errno != EAGAIN || !await_reader(place, fd, began, body.size))
            return false;
    }
    return true;
}
