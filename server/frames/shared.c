#include "frames/shared.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "common/descriptor.h"
#include "frames/import.h"

static _Atomic unsigned dma_buf_count;

static enum memory_kind room_kind(enum buffer_origin origin)
{
    return origin == ORIGIN_DEVICE ? MEMORY_EXTERNAL_DEVICE : MEMORY_EXTERNAL;
}

size_t shared_max_size(const struct engine *engine, enum buffer_origin origin)
{
    return engine->capacity[pool_budget(engine->pool, room_kind(origin))] / 2;
}

static bool check_size(const struct engine *engine, enum buffer_origin origin, uint64_t size,
                       struct error *err)
{
    const bool on_host = pool_budget(engine->pool, room_kind(origin)) == BUDGET_HOST;
    const size_t largest = shared_max_size(engine, origin);
    return (size && size <= largest) ||
           FAIL(err, size ? STATUS_BODY_TOO_LARGE : STATUS_BAD_REQUEST,
                "a shared buffer takes 1 to %zu bytes (half of %s), got %" PRIu64, largest,
                on_host ? "--pool-size" : "--device-pool-size", size);
}

static bool check_descriptor(struct shared_buffer *s, struct error *err)
{
    const bool ok = import_check(s->fd, s->buffer.capacity, &s->is_dma_buf, err);
    const bool is_too_many = s->is_dma_buf && ++dma_buf_count > MAX_DMA_BUFS;
    return ok &&
           (!is_too_many ||
            FAIL(err, STATUS_BUSY, "the server holds at most %d imported dma-bufs", MAX_DMA_BUFS));
}

struct shared_buffer *shared_new(struct engine *engine, int fd, uint64_t size, struct error *err)
{
    const enum buffer_origin origin = fd < 0 ? ORIGIN_DEVICE : ORIGIN_SHARED;
    struct shared_buffer *s = malloc(sizeof *s);
    if (!s) {
        error_set(err, STATUS_INTERNAL, "out of memory");
        close(fd);
        return NULL;
    }
    *s = (struct shared_buffer){engine, {.capacity = size, .origin = origin}, .fd = fd, .users = 1};
    if (check_size(engine, origin, size, err) &&
        (fd < 0 ? backend_plan_export(engine->backend, size, &s->export, err)
                : check_descriptor(s, err))) {
        const size_t room = MAX(ROUND_UP(size, (size_t)getpagesize()), s->export.size);
        s->need = (struct buffer_need){room_kind(origin), room, &s->room};
        return s;
    }
    shared_drop(s);
    return NULL;
}

bool shared_open(struct shared_buffer *s, struct error *err)
{
    struct backend *backend = s->engine->backend;
    struct buffer *buffer = &s->buffer;
    if (buffer->origin == ORIGIN_DEVICE) {
        const bool ok = backend_export(backend, &s->export, &s->fd, err);
        buffer->data = buffer->device = s->export.address;
        buffer->in_place = true;
        return ok;
    }

    buffer->read_only = !descriptor_is_writable(s->fd);
    if (!(buffer->data = descriptor_map(s->fd, buffer->capacity, !buffer->read_only)))
        return FAIL(err, STATUS_BAD_REQUEST, "cannot map the %s: %s",
                    s->is_dma_buf ? "dma-buf" : "memfd", strerror(errno));
    backend_register(backend, buffer);
    return true;
}

struct shared_buffer **shared_find(struct shared_buffers *buffers, uint32_t number,
                                   struct error *err)
{
    for (unsigned i = 0; i < buffers->count; i++)
        if (buffers->at[i]->number == number)
            return &buffers->at[i];
    error_set(err, STATUS_NOT_FOUND, "this connection has no shared buffer %u", number);
    return NULL;
}

void shared_drop(struct shared_buffer *s)
{
    if (!s || --s->users)
        return;
    struct engine *engine = s->engine;
    if (s->buffer.origin == ORIGIN_DEVICE)
        backend_free_export(engine->backend, &s->export);
    else if (s->buffer.data && backend_unregister(engine->backend, &s->buffer))
        munmap(s->buffer.data, s->buffer.capacity);
    if (s->fd >= 0)
        close(s->fd);
    dma_buf_count -= s->is_dma_buf;
    pool_put(engine->pool, &s->room);
    scheduler_release(engine->scheduler, &s->reservation, NULL, 0);
    free(s);
}
