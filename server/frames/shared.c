#include "frames/shared.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* The pages exist from the start and the size is sealed, so no access can raise SIGBUS. */
static bool map_sealed(struct shared *s, struct error *err)
{
    const size_t size = s->buffer.capacity;
    void *data = MAP_FAILED;
    s->fd = memfd_create("pinpix-frame", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (s->fd >= 0 && fallocate(s->fd, 0, 0, (off_t)size) == 0 &&
        fcntl(s->fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) == 0)
        data = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_POPULATE, s->fd, 0);
    if (data == MAP_FAILED)
        return FAIL(err, STATUS_INTERNAL, "cannot make a shared buffer of %zu bytes: %s", size,
                    strerror(errno));
    s->buffer.data = data;
    return true;
}

struct shared *shared_create(const struct workplace *place, uint64_t size, struct error *err)
{
    struct pool_usage host, device;
    pool_usage(place->pool, &host, &device);
    if (!size || size > host.capacity / 2) {
        error_set(err, size ? STATUS_BODY_TOO_LARGE : STATUS_BAD_REQUEST,
                  "a shared buffer takes 1 to %zu bytes (half of --pool-size), got %" PRIu64,
                  host.capacity / 2, size);
        return NULL;
    }

    struct shared *s = malloc(sizeof *s);
    if (!s) {
        error_set(err, STATUS_INTERNAL, "out of memory");
        return NULL;
    }
    *s =
        (struct shared){.buffer = {.capacity = size, .kind = MEMORY_OUTSIDE}, .fd = -1, .users = 1};

    const size_t pages = ROUND_UP(size, (size_t)getpagesize());
    if (!pool_set_aside(place->pool, pages, &s->room, err) || !map_sealed(s, err)) {
        shared_drop(place, s);
        return NULL;
    }
    backend_adopt(place->backend, &s->buffer);
    return s;
}

void shared_drop(const struct workplace *place, struct shared *s)
{
    if (!s || --s->users)
        return;
    if (s->buffer.data && backend_disown(place->backend, &s->buffer)) {
        /* Pages that we paid for go now, unless a client may be reading its last result. */
        if (s->given_up)
            madvise(s->buffer.data, s->room->capacity, MADV_REMOVE);
        munmap(s->buffer.data, s->buffer.capacity);
    }
    if (s->fd >= 0)
        close(s->fd);
    pool_release(place->pool, &s->room);
    free(s);
}
