#include "common/descriptor.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include "common/util.h"

#ifndef F_SEAL_FUTURE_WRITE
#define F_SEAL_FUTURE_WRITE 0x10 /* from Linux 5.1 */
#endif

ssize_t descriptor_send(int socket, struct iovec *pieces, size_t count, int descriptor)
{
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof descriptor)] = {0};
    struct msghdr message = {.msg_iov = pieces, .msg_iovlen = count};
    if (descriptor >= 0) {
        struct cmsghdr *rights = message.msg_control = control;
        message.msg_controllen = sizeof control;
        rights->cmsg_len = CMSG_LEN(sizeof descriptor);
        rights->cmsg_level = SOL_SOCKET;
        rights->cmsg_type = SCM_RIGHTS;
        memcpy(CMSG_DATA(rights), &descriptor, sizeof descriptor);
    }
    return sendmsg(socket, &message, MSG_DONTWAIT | MSG_NOSIGNAL);
}

static void replace(int *descriptor, int with)
{
    if (*descriptor >= 0)
        close(*descriptor);
    *descriptor = with;
}

static ssize_t receive(int socket, void *to, size_t size, int *descriptor)
{
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof *descriptor)];
    struct msghdr message = {.msg_iov = &(struct iovec){to, size},
                             .msg_iovlen = 1,
                             .msg_control = control,
                             .msg_controllen = CMSG_LEN(sizeof *descriptor)};
    const ssize_t count = recvmsg(socket, &message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
    const struct cmsghdr *rights = count > 0 ? CMSG_FIRSTHDR(&message) : NULL;
    if (rights && rights->cmsg_level == SOL_SOCKET && rights->cmsg_type == SCM_RIGHTS &&
        rights->cmsg_len == CMSG_LEN(sizeof *descriptor)) {
        int arrived;
        memcpy(&arrived, CMSG_DATA(rights), sizeof arrived);
        replace(descriptor, arrived);
    }
    return count;
}

/*
 * The kernel ends a read no later than with the bytes that were sent along with a descriptor. So a
 * descriptor belongs to the message of the last byte that was read, and is given with that byte.
 */
ssize_t descriptor_receive(int socket, struct read_ahead *ahead, void *to, size_t size,
                           int *descriptor)
{
    if (read_ahead_is_empty(ahead)) {
        if (size >= sizeof ahead->bytes)
            return receive(socket, to, size, descriptor);
        ahead->descriptor = -1;
        const ssize_t count =
            receive(socket, ahead->bytes, sizeof ahead->bytes, &ahead->descriptor);
        if (count <= 0)
            return count;
        ahead->taken = 0;
        ahead->size = count;
    }
    size = MIN(size, ahead->size - ahead->taken);
    memcpy(to, ahead->bytes + ahead->taken, size);
    ahead->taken += size;
    if (read_ahead_is_empty(ahead) && ahead->descriptor >= 0)
        replace(descriptor, ahead->descriptor);
    return (ssize_t)size;
}

void read_ahead_clear(struct read_ahead *ahead)
{
    if (!read_ahead_is_empty(ahead))
        replace(&ahead->descriptor, -1);
    ahead->taken = ahead->size;
}

static bool has_any_seal(int fd, int wanted)
{
    const int seals = fcntl(fd, F_GET_SEALS);
    return seals >= 0 && seals & wanted;
}

bool descriptor_is_writable(int fd)
{
    return (fcntl(fd, F_GETFL) & O_ACCMODE) == O_RDWR &&
           !has_any_seal(fd, F_SEAL_WRITE | F_SEAL_FUTURE_WRITE);
}

void *descriptor_map(int fd, size_t size, bool writable)
{
    /*
     * Before Linux 6.7, F_SEAL_WRITE forbids even a read-only shared mapping. Such a file never
     * changes, so a private one does as well. MAP_POPULATE takes the page faults now, so that they
     * do not slow the first frame.
     */
    const int sharing = !writable && has_any_seal(fd, F_SEAL_WRITE) ? MAP_PRIVATE : MAP_SHARED;
    const int access = writable ? PROT_READ | PROT_WRITE : PROT_READ;
    void *data = mmap(NULL, size, access, sharing | MAP_POPULATE, fd, 0);
    return data == MAP_FAILED ? NULL : data;
}
