/* Passes and maps descriptors, in the same way in the server and in the library. */
#ifndef PINPIX_COMMON_DESCRIPTOR_H
#define PINPIX_COMMON_DESCRIPTOR_H

#include <stdbool.h>
#include <stddef.h>
#include <sys/uio.h>

/*
 * Like a non-blocking writev() to a unix socket, but passes `descriptor` along unless it is -1. A
 * call that passes one must send bytes of only one message.
 */
ssize_t descriptor_send(int socket, struct iovec *pieces, size_t count, int descriptor);

/* Buffers a socket's input, so that messages that came together cost one system call. */
struct read_ahead {
    size_t taken, size; /* it is empty when they are equal, as in a zeroed one */
    int descriptor;     /* unless it is empty: what came with its bytes, or -1 */
    char bytes[16384];
};

/*
 * Like a non-blocking recv(). A descriptor is given with some of its own message's bytes. It
 * replaces *descriptor, which is closed unless it is -1. The kernel closes any others that came.
 */
ssize_t descriptor_receive(int socket, struct read_ahead *ahead, void *to, size_t size,
                           int *descriptor);

static inline bool read_ahead_is_empty(const struct read_ahead *ahead)
{
    return ahead->taken == ahead->size;
}

/* Empties it, and closes any descriptor in it. */
void read_ahead_clear(struct read_ahead *ahead);

/* False if it was opened read-only, or is a memfd that is sealed against writing. */
bool descriptor_is_writable(int fd);

/*
 * Maps its first `size` bytes, or returns NULL and sets errno. Ask only once whether it is
 * `writable`, and keep that answer: its owner may add a seal at any moment.
 */
void *descriptor_map(int fd, size_t size, bool writable);

#endif
