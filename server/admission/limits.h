/* How many requests may wait, and how many connections may be open. All is thread-safe. */
#ifndef PINPIX_ADMISSION_LIMITS_H
#define PINPIX_ADMISSION_LIMITS_H

#include "common/status.h"

/* Whether one more request may wait to start, when `waiting` already do. */
bool limits_allow_waiting(unsigned waiting, unsigned queue_size, struct error *err);

/* The HTTP connections of all addresses together. */
struct connections {
    unsigned limit;
    _Atomic unsigned open;
    _Atomic unsigned posting; /* in the middle of a request with a body */
    _Atomic unsigned awaiting_jobs;
    _Atomic unsigned backlog; /* uploads whose bytes wait in their sockets for us to read them */
};

/* Sets the limit, and makes sure that the process may open that many descriptors. */
void connections_init(struct connections *connections);

/* Whether to accept another on an address that has `here` of them. If not, it waits in the backlog.
 */
bool connections_may_accept(const struct connections *connections, unsigned here);

/* Whether stalled clients must give up their connections, and others close them after a reply. */
bool connections_are_short(const struct connections *connections);

/* Whether one more may begin to send a body. An eighth are kept for health checks. */
bool connections_may_post(const struct connections *connections, struct error *err);

/*
 * Whether to take one more upload. When they come faster than we can read them, the queue forms in
 * the sockets, where the limit on waiting requests does not see it. Each upload then costs more, as
 * its bytes have left the caches, and the rate collapses. So `queue_size` limits that backlog too.
 */
bool connections_may_upload(const struct connections *connections, unsigned queue_size,
                            struct error *err);

/* Whether one more may wait for a job. */
bool connections_may_await_job(const struct connections *connections, struct error *err);

/* Whether an upload that has waited a while for memory may keep its connection and go on. */
bool connections_may_await_memory(const struct connections *connections, unsigned waiting,
                                  struct error *err);

#endif
