/*
 * Threads for calls that may wait for a disk, so that no HTTP thread and no worker has to. All
 * functions are thread-safe.
 */
#ifndef PINPIX_BASE_DISK_H
#define PINPIX_BASE_DISK_H

#include <sys/queue.h>

#include "common/status.h"

/* Start with a zeroed one, and embed it in what it is about. */
struct disk_call {
    void (*run)(struct disk_call *call); /* it may free the call, or submit it again */
    struct disk_queue *queue;            /* in which it waits, or NULL */
    size_t claim;                        /* the bytes that it is to read */
    bool has_claim;                      /* they have been granted */
    TAILQ_ENTRY(disk_call) link;
};

/* No claim is granted while those that are held add up to `most_claimed`. */
struct disk *disk_start(size_t most_claimed, struct error *err);

/* All calls must have ended. Accepts NULL. */
void disk_stop(struct disk *disk);

/* Calls begin in the order in which they were submitted, unless they wait for a claim. */
void disk_submit(struct disk *disk, struct disk_call *call, void (*run)(struct disk_call *));

/*
 * A read cannot be given up, so a slow disk keeps its buffer for any time. A call therefore claims
 * the bytes before it gets their buffer. If this is false, submit it again: it runs once it has its
 * claim. Claiming again changes the size.
 */
bool disk_claim(struct disk *disk, struct disk_call *call, size_t bytes);

/* Ends the call's claim, if it has one. */
void disk_release(struct disk *disk, struct disk_call *call);

/* Takes back a call that still waits to run. False if it does not. */
bool disk_withdraw(struct disk *disk, struct disk_call *call);

#endif
