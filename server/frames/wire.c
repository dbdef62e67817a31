#include "frames/wire.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "admission/pace.h"
#include "base/clock.h"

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

static bool receive_all(struct wire *wire, void *to, size_t size, int *descriptor, double deadline)
{
    struct pace pace;
    pace_begin(&pace, SEND_BODY, clock_ms());
    for (size_t done = 0; done < size;) {
        const ssize_t count =
            descriptor_receive(wire->fd, &wire->ahead, (char *)to + done, size - done, descriptor);
        if (count == 0 || (count < 0 && errno != EAGAIN))
            return false;
        done += MAX(count, 0);
        if (done < size && (clock_ms() >= deadline || !wait_for(wire, POLLIN, &pace, count)))
            return false;
    }
    return true;
}

bool wire_receive(struct wire *wire, double timeout_ms, struct wire_request *r)
{
    const double deadline = clock_ms() + timeout_ms;
    const struct frame_request *head = &r->head;
    *r = (struct wire_request){.descriptor = -1};
    if (!receive_all(wire, &r->head, sizeof *head, &r->descriptor, deadline) ||
        head->magic != FRAME_MAGIC || head->range_count > FRAME_MAX_RANGES ||
        head->text_size > FRAME_MAX_TEXT || !(r->text = calloc(1, head->text_size + 1)) ||
        !receive_all(wire, r->ranges, head->range_count * sizeof *r->ranges, &r->descriptor,
                     deadline) ||
        !receive_all(wire, r->text, head->text_size, &r->descriptor, deadline))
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

bool wire_flush(struct wire *wire)
{
    struct iovec piece = {wire->unsent, wire->unsent_size};
    wire->unsent_size = 0;
    return !piece.iov_len || send_all(wire, &piece, &piece + 1, -1);
}

bool wire_send(struct wire *wire, const struct wire_reply *reply)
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

    const struct iovec *end = pieces + 1 + reply->count;
    if (reply->descriptor >= 0 || sizeof head + size > sizeof wire->unsent - wire->unsent_size)
        return wire_flush(wire) && send_all(wire, pieces, end, reply->descriptor);
    for (const struct iovec *piece = pieces; piece < end; wire->unsent_size += piece++->iov_len)
        if (piece->iov_len)
            memcpy(wire->unsent + wire->unsent_size, piece->iov_base, piece->iov_len);
    return true;
}
