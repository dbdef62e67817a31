/* Reads multipart/form-data in place. libmicrohttpd's own parser has had remote crashes. */
#ifndef PINPIX_HTTP_MULTIPART_H
#define PINPIX_HTTP_MULTIPART_H

#include "common/status.h"

enum { MAX_BOUNDARY = 200 };

struct multipart {
    struct bytes rest; /* after the last delimiter found */
    char delimiter[MAX_BOUNDARY + 5];
    size_t delimiter_size;
};

struct part {
    char name[64]; /* cut short if longer */
    bool is_file;
    struct bytes content;
};

/* Leaves `boundary` empty if the type, which may be NULL, is not a form's. */
bool multipart_boundary(const char *content_type, char boundary[MAX_BOUNDARY + 1],
                        struct error *err);

/*
 * Refuses a header, of a request or of a form's part, that says that the content is coded. The
 * server unpacks no gzip or base64, and in a raw frame it would pass for pixels.
 */
bool multipart_check_coding(const char *name, const char *value, struct error *err);

bool multipart_open(struct multipart *form, struct bytes body, const char *boundary,
                    struct error *err);

/* False at the form's end, and also if the form is broken. Only the second sets `err`. */
bool multipart_next(struct multipart *form, struct part *part, struct error *err);

#endif
