#include "http/upload.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/copy.h"

/* A chunked body gets a small buffer, then one that holds most photos, and then twice that. */
#define FIRST_GUESS (512 * KIB)
#define SECOND_GUESS (8 * MIB)

/*
 * While the pool has no room, an upload sets this much aside before it waits for some. So a client
 * that stalls at once never joins the queue, and we know how fast any other is when it does.
 */
#define FIRST_BYTES (48 * KIB)
enum { FAST_START_MS = 200 };

#define ASIDE_PER_UPLOAD (64 * KIB)
#define ASIDE_IN_ALL (16 * MIB)
static _Atomic size_t aside_in_all;

bool upload_check_length(const struct engine *engine, uint64_t length, struct error *err)
{
    return length <= engine->config.max_body ||
           FAIL(err, STATUS_BODY_TOO_LARGE,
                "the input has at least %" PRIu64 " bytes, and the limit is %zu (--max-body)",
                length, engine->config.max_body);
}

/* The new buffer must fit beside the old one, even when it is rounded up to its size class. */
static size_t guess_size(const struct job *job)
{
    if (!job->upload)
        return FIRST_GUESS;
    const size_t pool = job->engine->capacity[BUDGET_HOST], has = job->upload->capacity;
    return MIN(MAX(2 * has, MIN(SECOND_GUESS, pool / 16)), (pool - has) / 5 * 4);
}

/* The size of the buffer that so many more bytes call for, or 0 if the present one will do. */
static size_t next_size(const struct upload *u, size_t more)
{
    const size_t need = MIN(u->received + more, u->wanted);
    if (need <= (u->job->upload ? u->job->upload->capacity : 0))
        return 0;
    const size_t guess =
        need <= u->expected ? u->expected : pool_class_size(MAX(need, guess_size(u->job)));
    return MIN(guess, u->wanted);
}

static bool has_first_bytes(const struct upload *u, size_t more)
{
    return !more || u->received + more >= (u->length ? MIN(u->length, FIRST_BYTES) : FIRST_BYTES);
}

/*
 * A short max_wait is taken on trust. Otherwise the client must have been seen to be fast, because
 * a slow upload holds its memory for long however small it is. A disk may always be slow.
 */
static bool is_quick(const struct upload *u, size_t more)
{
    const struct job *job = u->job;
    return !job->upload && !u->is_stored &&
           (job->max_wait <= QUICK_MS ||
            (has_first_bytes(u, more) && clock_ms() <= job->began + FAST_START_MS));
}

static void move_to_next_buffer(struct upload *u)
{
    struct job *job = u->job;
    if (job->upload) {
        memcpy(u->next_buffer->data, job->upload->data, u->size);
        u->next_buffer->fresh |= job->upload->fresh;
        job->host_copied += u->size;
        engine_put_buffer(job->engine, &job->memory, &job->upload);
    }
    job->upload = u->next_buffer;
    u->next_buffer = NULL;
}

/* Sets up the allocation for so many more bytes, and tries it. */
static enum verdict try_next_buffer(struct upload *u, size_t more)
{
    struct job *job = u->job;
    struct allocation *a = &u->allocation;
    a->need = (struct buffer_need){u->kind, next_size(u, more), &u->next_buffer};
    a->task.max_wait = job->max_wait;
    a->task.memory = (struct memory_request){SHARE_CLIENTS, .into = &job->memory,
                                             .held = &job->memory, .is_quick = is_quick(u, more)};
    return allocation_try(a);
}

static void append(struct upload *u, struct bytes bytes)
{
    bytes.size = MIN(bytes.size, u->wanted - u->size);
    if (bytes.size && u->kind == MEMORY_GPU_VISIBLE)
        copy_for_device(u->job->upload->data + u->size, bytes.data, bytes.size);
    else if (bytes.size)
        memcpy(u->job->upload->data + u->size, bytes.data, bytes.size);
    u->size += bytes.size;
}

bool upload_set_aside(struct upload *u, struct bytes piece)
{
    uint8_t *aside = u->aside_size < ASIDE_PER_UPLOAD && aside_in_all < ASIDE_IN_ALL
                         ? realloc(u->aside, u->aside_size + piece.size)
                         : NULL;
    if (!aside)
        return false;
    memcpy(aside + u->aside_size, piece.data, piece.size);
    u->aside = aside;
    u->aside_size += piece.size;
    aside_in_all += piece.size;
    return true;
}

static void free_aside(struct upload *u)
{
    if (u->aside)
        aside_in_all -= u->aside_size;
    free(u->aside);
    u->aside = NULL;
    u->aside_size = 0;
}

enum room { ROOM_IS_DECIDED, POOL_IS_FULL, MUST_BE_ALLOCATED };

/* Once it is decided, the buffer has room for so many more bytes, or the job has an error. */
static enum room make_room(struct upload *u, size_t more)
{
    struct error *err = &u->job->error;
    upload_check_length(u->job->engine, u->received + more, err);
    while (!err->status && next_size(u, more)) {
        if (u->next_buffer) {
            move_to_next_buffer(u);
        } else if (allocation_error(&u->allocation)->status) {
            *err = *allocation_error(&u->allocation);
            if (err->status == STATUS_TOO_MANY_PIXELS)
                err->status = STATUS_BODY_TOO_LARGE;
        } else {
            const enum verdict verdict = try_next_buffer(u, more);
            if (verdict == MUST_WAIT)
                return POOL_IS_FULL;
            if (verdict == GRANTED && !u->next_buffer)
                return MUST_BE_ALLOCATED;
        }
    }
    if (err->status)
        upload_clear(u);
    return ROOM_IS_DECIDED;
}

bool upload_take(struct upload *u, struct bytes piece)
{
    const enum room room = make_room(u, piece.size);
    if (room != ROOM_IS_DECIDED)
        return room == POOL_IS_FULL && !has_first_bytes(u, piece.size) &&
               upload_set_aside(u, piece);
    if (!u->job->error.status) {
        append(u, (struct bytes){u->aside, u->aside_size});
        append(u, piece);
        free_aside(u);
    }
    return true;
}

bool upload_make_room(struct upload *u, size_t size)
{
    u->is_stored = true;
    u->received = 0;
    u->length = u->expected = size;
    return make_room(u, MAX(size, 1)) == ROOM_IS_DECIDED;
}

void upload_clear(struct upload *u)
{
    free_aside(u);
    pool_put(u->job->engine->pool, &u->next_buffer);
    job_clear(u->job);
}
