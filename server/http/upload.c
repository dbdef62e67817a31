#include "http/upload.h"

#include <inttypes.h>
#include <string.h>

#include "base/copy.h"

#define FIRST_GUESS (256 * KIB)

bool upload_check_length(const struct upload *upload, uint64_t length, struct error *err)
{
    return length <= upload->limit ||
           FAIL(err, STATUS_BODY_TOO_LARGE,
                "the body has at least %" PRIu64 " bytes, and the limit is %zu (--max-body)",
                length, upload->limit);
}

/* The buffer that `more` bytes call for, or 0 if the present one will do. */
static size_t next_size(const struct upload *upload, size_t more)
{
    const size_t need = MIN(upload->size + more, upload->wanted);
    if (upload->buffer && need <= upload->buffer->capacity)
        return 0;
    const size_t guess = need <= upload->expected ? upload->expected : MAX(2 * need, FIRST_GUESS);
    return MIN(guess, MIN(upload->wanted, upload->limit));
}

bool upload_must_pin(const struct upload *upload, struct pool *pool, size_t size)
{
    const struct claim claim = {upload->kind, next_size(upload, size), NULL};
    return claim.kind == MEMORY_SHARED && claim.size && !pool_has_idle(pool, &claim);
}

static bool make_room(struct upload *upload, struct pool *pool, size_t size, struct error *err)
{
    struct buffer *larger = NULL;
    if (!size)
        return true;
    if (!pool_borrow(pool, &(struct claim){upload->kind, size, &larger}, upload->buffer, err))
        return false;

    if (upload->buffer) {
        memcpy(larger->data, upload->buffer->data, upload->size);
        larger->fresh |= upload->buffer->fresh;
        upload->copied += upload->size;
        pool_release(pool, &upload->buffer);
    }
    upload->buffer = larger;
    return true;
}

bool upload_reserve(struct upload *upload, struct pool *pool, size_t size, struct error *err)
{
    return upload_check_length(upload, upload->received + size, err) &&
           make_room(upload, pool, next_size(upload, size), err);
}

void upload_append(struct upload *upload, struct bytes bytes)
{
    const size_t kept = MIN(bytes.size, upload->wanted - upload->size);
    uint8_t *end = upload->buffer->data + upload->size;
    if (upload->kind == MEMORY_SHARED)
        copy_for_device(end, bytes.data, kept);
    else
        memcpy(end, bytes.data, kept);
    upload->size += kept;
}
