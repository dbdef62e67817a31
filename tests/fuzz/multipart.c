/* A line with the Content-Type, then the body. Parts must lie in the body, in order. */
#include <stdlib.h>
#include <string.h>

#include "fuzz/fuzz.h"
#include "http/multipart.h"

static void read_parts(struct multipart *form, struct bytes body, struct error *err)
{
    const uint8_t *seen = body.data;
    for (struct part part; multipart_next(form, &part, err);) {
        REQUIRE(memchr(part.name, '\0', sizeof part.name));
        REQUIRE(part.content.data > seen && part.content.size <= body.size);
        seen = part.content.data + part.content.size;
        REQUIRE(seen <= body.data + body.size);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct bytes body = {data, size};
    char *type = take_line(&body), boundary[MAX_BOUNDARY + 1];
    struct multipart form;
    struct error err = {0};

    if (multipart_boundary(type, boundary, &err) && *boundary &&
        multipart_open(&form, body, boundary, &err))
        read_parts(&form, body, &err);
    if (err.status)
        check_refusal(&err);
    free(type);
    return 0;
}
