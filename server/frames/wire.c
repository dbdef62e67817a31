#include "frames/wire.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>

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

bool wire_send(int fd, struct frame_reply reply, struct bytes json, struct bytes body,
               int descriptor)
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

    while (message.msg_iovlen) {
        const ssize_t count = sendmsg(fd, &message, MSG_NOSIGNAL);
        if (count >= 0)
            skip_sent(&message, count);
        else if (errno != EINTR)
            return false;
    }
    return true;
}
