/*
 * Decides who gets the pool's memory, who waits for it and who is refused. It deals only in numbers
 * of bytes, and has no threads and no locks: pipeline/scheduler.h calls it under its own.
 *
 * Whoever wants buffers first makes a memory request. Once that is granted, its bytes are added to
 * a *reservation*, and the caller may take that much from the pool. There are four rules:
 *
 *   1. turns: the order in which waiting requests are granted
 *   2. shares: how much uploads and work may hold
 *   3. the express share, through which a quick request passes those that wait
 *   4. no deadlock: a request is refused if all that wait would keep each other out
 *
 * docs/reliability.md states them in full.
 */
#ifndef PINPIX_ADMISSION_ADMISSION_H
#define PINPIX_ADMISSION_ADMISSION_H

#include <sys/queue.h>

#include "base/pool.h"

enum share {
    SHARE_CLIENTS,        /* uploads and results, which come back at a client's pace */
    SHARE_WORK,           /* a file's working memory, which comes back when it is done */
    SHARE_SHARED_BUFFERS, /* which may never come back, so "the pool" above is what they leave */
    SHARE_EXPRESS,        /* never asked for: what was granted by rule 3 */
    SHARE_COUNT,
};

/* Start with a zeroed one, and change it only through this module. */
struct reservation {
    size_t bytes[BUDGET_COUNT];
    enum share share;
    uint64_t counted_in; /* the last survey of the queue that has counted it */
};

struct memory_request {
    enum share share;
    size_t bytes[BUDGET_COUNT];
    struct reservation *into; /* gets the bytes */
    struct reservation *held; /* what its job holds while it waits, such as its upload; or `into` */
    bool is_quick;            /* it is urgent, or will soon give the memory back */

    struct error refusal; /* set if it is refused */
    TAILQ_ENTRY(memory_request) link;
};

enum verdict { GRANTED, MUST_WAIT, REFUSED };

struct admission {
    size_t capacity[BUDGET_COUNT];
    size_t held[SHARE_COUNT][BUDGET_COUNT];
    TAILQ_HEAD(, memory_request) queue;
    uint64_t surveys;
};

void admission_init(struct admission *admission, size_t host_capacity, size_t device_capacity);

/* Decides a request as if it had just joined the queue. It is not queued, whatever the verdict. */
enum verdict admission_try(struct admission *admission, struct memory_request *request);

void admission_add(struct admission *admission, struct memory_request *request);
void admission_remove(struct admission *admission, struct memory_request *request);

/* Takes out a queued request that is now granted or refused. NULL if all must go on waiting. */
struct memory_request *admission_next(struct admission *admission);

void admission_give_back(struct admission *admission, struct reservation *reservation,
                         enum budget budget, size_t bytes);

/* Moves host bytes that `from` holds to `to`, which is then in the clients' share. */
void admission_hand_over(struct admission *admission, struct reservation *from,
                         struct reservation *to, size_t bytes);

#endif
