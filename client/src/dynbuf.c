#include "src/dynbuf.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

char *dynbuf_reserve(struct dynbuf *buf, size_t size)
{
    buf->failed |= size > PTRDIFF_MAX / 2 - buf->size;
    if (!buf->failed && buf->size + size >= buf->capacity) {
        const size_t capacity = MAX(buf->size + size + 1, 2 * buf->size + 64);
        char *data = realloc(buf->data, capacity);
        buf->failed = !data;
        if (data) {
            buf->data = data;
            buf->capacity = capacity;
        }
    }
    return buf->failed ? NULL : buf->data + buf->size;
}

void dynbuf_commit(struct dynbuf *buf, size_t size)
{
    buf->size += size;
    buf->data[buf->size] = '\0';
}

bool dynbuf_add(struct dynbuf *buf, const void *data, size_t size)
{
    char *end = dynbuf_reserve(buf, size);
    if (!end)
        return false;
    memcpy(end, data, size);
    dynbuf_commit(buf, size);
    return true;
}

bool dynbuf_add_text(struct dynbuf *buf, const char *text)
{
    return dynbuf_add(buf, text, strlen(text));
}

int dynbuf_read(struct dynbuf *buf, int fd)
{
    struct stat file_stat;
    const size_t size =
        fstat(fd, &file_stat) == 0 && S_ISREG(file_stat.st_mode) ? (size_t)file_stat.st_size : 0;
    dynbuf_reserve(buf, size + 1);

    for (char *end; (end = dynbuf_reserve(buf, 1));) {
        const ssize_t got = read(fd, end, buf->capacity - buf->size - 1);
        if (got < 0 && errno != EINTR)
            return errno;
        dynbuf_commit(buf, MAX(got, 0));
        /* There was room for more than the file's size, so no other read need find its end. */
        if (got == 0 || (size && buf->size == size))
            return 0;
    }
    return ENOMEM;
}

void dynbuf_clear(struct dynbuf *buf)
{
    buf->size = 0;
    buf->failed = false;
}

void dynbuf_free(struct dynbuf *buf)
{
    free(buf->data);
    *buf = (struct dynbuf){0};
}
