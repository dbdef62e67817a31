#include "src/blob.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

char *blob_reserve(struct blob *blob, size_t size)
{
    blob->failed |= size > PTRDIFF_MAX / 2 - blob->size;
    if (!blob->failed && blob->size + size >= blob->capacity) {
        const size_t capacity = MAX(blob->size + size + 1, 2 * blob->size + 64);
        char *data = realloc(blob->data, capacity);
        blob->failed = !data;
        if (data) {
            blob->data = data;
            blob->capacity = capacity;
        }
    }
    return blob->failed ? NULL : blob->data + blob->size;
}

void blob_commit(struct blob *blob, size_t size)
{
    blob->size += size;
    blob->data[blob->size] = '\0';
}

bool blob_add(struct blob *blob, const void *data, size_t size)
{
    char *end = blob_reserve(blob, size);
    if (!end)
        return false;
    memcpy(end, data, size);
    blob_commit(blob, size);
    return true;
}

bool blob_add_text(struct blob *blob, const char *text)
{
    return blob_add(blob, text, strlen(text));
}

int blob_read(struct blob *blob, int fd)
{
    struct stat about;
    if (fstat(fd, &about) == 0 && S_ISREG(about.st_mode))
        blob_reserve(blob, (size_t)about.st_size + 1);

    for (char *end; (end = blob_reserve(blob, 1));) {
        const ssize_t got = read(fd, end, blob->capacity - blob->size - 1);
        if (got < 0 && errno != EINTR)
            return errno;
        blob_commit(blob, MAX(got, 0));
        if (got == 0)
            return 0;
    }
    return ENOMEM;
}

void blob_clear(struct blob *blob)
{
    blob->size = 0;
    blob->failed = false;
}

void blob_free(struct blob *blob)
{
    free(blob->data);
    *blob = (struct blob){0};
}
