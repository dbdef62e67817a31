/* Growing bytes. */
#ifndef PINPIX_CLIENT_BLOB_H
#define PINPIX_CLIENT_BLOB_H

#include <stdbool.h>

#include "common/util.h"

/* Zeroed is empty. A NUL always follows the bytes, and a failure sticks until blob_clear(). */
struct blob {
    char *data;
    size_t size, capacity;
    bool failed;
};

/* Room for `size` more bytes, or NULL. blob_commit() then counts those that were filled. */
char *blob_reserve(struct blob *blob, size_t size);
void blob_commit(struct blob *blob, size_t size);

bool blob_add(struct blob *blob, const void *data, size_t size);
bool blob_add_text(struct blob *blob, const char *text);

/* Adds all that is left of a file. Returns 0 or an errno. */
int blob_read(struct blob *blob, int fd);

/* Keeps the memory. */
void blob_clear(struct blob *blob);
void blob_free(struct blob *blob);

static inline const char *blob_text(const struct blob *blob)
{
    return blob->size ? blob->data : "";
}

#endif
