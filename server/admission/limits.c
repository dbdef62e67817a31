#include "admission/limits.h"

#include "base/machine.h"

enum {
    /* Their buffers take 96 MiB in all, outside the pool. */
    MAX_CONNECTIONS = 768,
    SPARE_DESCRIPTORS = 128,
    /* So that a crowd on one address leaves a way in for the metrics on another. */
    KEPT_FOR_EACH_ADDRESS = 2,
    /* A burst of this many uploads is read in a few milliseconds, however short the queue is. */
    HARMLESS_BACKLOG = 64,
};

bool limits_allow_waiting(unsigned waiting, unsigned queue_size, struct error *err)
{
    return waiting < queue_size ||
           FAIL(err, STATUS_BUSY, "the queue is full: %u requests wait (--queue-size)", queue_size);
}

void connections_init(struct connections *c)
{
    const unsigned descriptors = machine_reserve_descriptors(MAX_CONNECTIONS + SPARE_DESCRIPTORS);
    *c = (struct connections){.limit = descriptors - MIN(descriptors / 2, SPARE_DESCRIPTORS)};
}

bool connections_may_accept(const struct connections *c, unsigned here)
{
    return c->open < c->limit || here < KEPT_FOR_EACH_ADDRESS;
}

bool connections_are_short(const struct connections *c)
{
    return c->open >= c->limit - c->limit / 8;
}

bool connections_may_post(const struct connections *c, struct error *err)
{
    const unsigned most = c->limit - c->limit / 8;
    return c->posting < most || FAIL(err, STATUS_BUSY, "%u other requests are under way", most);
}

bool connections_may_upload(const struct connections *c, unsigned queue_size, struct error *err)
{
    const unsigned most = MAX(queue_size, HARMLESS_BACKLOG);
    return c->backlog < most ||
           FAIL(err, STATUS_BUSY, "the queue is full: %u uploads wait to be read (--queue-size)",
                most);
}

bool connections_may_await_job(const struct connections *c, struct error *err)
{
    const unsigned most = c->limit - c->limit / 4;
    return c->awaiting_jobs < most ||
           FAIL(err, STATUS_BUSY, "the queue is full: %u connections wait for results", most);
}

bool connections_may_await_memory(const struct connections *c, unsigned waiting, struct error *err)
{
    return !connections_are_short(c) || waiting <= c->limit / 8 ||
           FAIL(err, STATUS_BUSY, "connections are short, and %u uploads wait for memory", waiting);
}
