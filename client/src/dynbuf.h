/* A dynamic buffer: an array of bytes that grows as needed. */
#ifndef PINPIX_CLIENT_DYNBUF_H
#define PINPIX_CLIENT_DYNBUF_H

#include <stdbool.h>

#include "common/util.h"

/*
 * A zeroed struct is empty. A NUL always follows the bytes. Once memory has run out, `failed` stays
 * set and nothing is added until dynbuf_clear(), so a caller may check just once, at the end.
 */
struct dynbuf {
    char *data;
    size_t size, capacity;
    bool failed;
};

/* Returns space for `size` more bytes, or NULL. Then commit as many as you wrote there. */
char *dynbuf_reserve(struct dynbuf *buf, size_t size);
void dynbuf_commit(struct dynbuf *buf, size_t size);

bool dynbuf_add(struct dynbuf *buf, const void *data, size_t size);
bool dynbuf_add_text(struct dynbuf *buf, const char *text);

/* Reads a whole file into an empty buffer. Returns 0 or an errno. */
int dynbuf_read(struct dynbuf *buf, int fd);

/* Empties the buffer, but keeps its memory. */
void dynbuf_clear(struct dynbuf *buf);
void dynbuf_free(struct dynbuf *buf);

static inline const char *dynbuf_text(const struct dynbuf *buf)
{
    return buf->size ? buf->data : "";
}

#endif
