#include "frames/wire.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "admission/pace.h"
#include "base/clock.h"
#include "common/descriptor.h"

enum { RETRY_MS = 50 };

/* Waits a little for the socket. False if the client has stalled, and must be given up. */
static bool wait_for(const struct wire *wire, short event, struct pace *pace, ssize_t moved)
{
    const double now = clock_ms(), timeout = wire->engine->timeout_ms;
    if (moved > 0)
        pace_note_bytes(pace, moved, now);
    const bool others_wait =
        scheduler_memory_is_short(wire->engine->scheduler, now) || wire->is_in_the_way;
    if (pace_must_give_way(pace, others_wait, timeout, now))
        return false;
    poll(&(struct pollfd){wire->fd, event, 0}, 1, RETRY_MS);
    return true;
}

/* What has come of a part of a request, which is complete once it has `wanted` bytes. */
struct part {
    uint8_t *data;
    size_t size, wanted, capacity;
};

static bool receive_part(const struct wire *wire, struct part *part, int *descriptor,
                         double deadline)
{
    struct pace pace;
    pace_begin(&pace, SEND_BODY, clock_ms());
    while (part->size < part->wanted) {
        const ssize_t count = descriptor_receive(wire->fd, part->data + part->size,
                                                 part->capacity - part->size, descriptor);
        if (count == 0 || (count < 0 && errno != EAGAIN))
            return false;
        part->size += MAX(count, 0);
        if (part->size < part->wanted &&
            (clock_ms() >= deadline || !wait_for(wire, POLLIN, &pace, count)))
            return false;
    }
    return true;
}

/*
 * Receives the ranges and the text, and with the same system call perhaps the next head. It reads
 * no further, so that it is clear whose a descriptor is: each comes with its request's first byte.
 */
static bool receive_rest(const struct wire *wire, struct wire_request *r, struct wire_request *next,
                         double deadline)
{
    const size_t ranges = r->head.range_count * sizeof *r->ranges;
    const size_t size = ranges + r->head.text_size;
    struct part rest = {malloc(size + sizeof r->head), 0, size, size + (next ? sizeof r->head : 0)};
    r->text = (char *)rest.data;
    if (!rest.data || !receive_part(wire, &rest, &(next ? next : r)->descriptor, deadline))
        return false;
    if (next)
        memcpy(&next->head, rest.data + size, next->head_size = rest.size - size);
    memcpy(r->ranges, rest.data, ranges);
    memmove(r->text, rest.data + ranges, r->head.text_size);
    r->text[r->head.text_size] = '\0';
    return true;
}

bool wire_receive(const struct wire *wire, double timeout_ms, struct wire_request *r,
                  struct wire_request *next)
{
    const double deadline = clock_ms() + timeout_ms;
    const struct frame_request *head = &r->head;
    struct part first = {(uint8_t *)&r->head, r->head_size, sizeof *head, sizeof *head};
    if (!receive_part(wire, &first, &r->descriptor, deadline) || head->magic != FRAME_MAGIC ||
        head->range_count > FRAME_MAX_RANGES || head->text_size > FRAME_MAX_TEXT ||
        !receive_rest(wire, r, next, deadline))
        return false;
    for (unsigned i = 0; i < head->range_count; i++)
        if (r->ranges[i].reserved)
            return false;
    return strlen(r->text) == head->text_size;
}

void wire_request_clear(struct wire_request *request)
{
    free(request->text);
    if (request->descriptor >= 0)
        close(request->descriptor);
}

static bool send_all(const struct wire *wire, struct iovec *piece, const struct iovec *end,
                     int descriptor)
{
    struct pace pace;
    pace_begin(&pace, READ_REPLY, clock_ms());
    for (;;) {
        const ssize_t count = descriptor_send(wire->fd, piece, end - piece, descriptor);
        if (count < 0 && errno != EAGAIN)
            return false;
        size_t sent = MAX(count, 0);
        for (; sent >= piece->iov_len; sent -= piece++->iov_len)
            if (piece + 1 == end)
                return true;
        *piece = (struct iovec){(char *)piece->iov_base + sent, piece->iov_len - sent};
        descriptor = count > 0 ? -1 : descriptor;
        if (!wait_for(wire, POLLOUT, &pace, count))
            return false;
    }
}

bool wire_send(const struct wire *wire, const struct wire_reply *reply)
{
    struct frame_reply head = reply->head;
    struct iovec pieces[1 + COUNT_OF(reply->pieces)] = {{&head, sizeof head}};
    size_t size = 0;
    for (unsigned i = 0; i < reply->count; i++) {
        pieces[1 + i] = (struct iovec){(void *)reply->pieces[i].data, reply->pieces[i].size};
        size += reply->pieces[i].size;
    }
    head.magic = FRAME_MAGIC;
    head.body_size = size - head.json_size;
    return send_all(wire, pieces, pieces + 1 + reply->count, reply->descriptor);
}
