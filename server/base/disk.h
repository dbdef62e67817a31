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
    bool is_queued;
    TAILQ_ENTRY(disk_call) link;
};

struct disk *disk_start(struct error *err);

/* All calls must have ended. Accepts NULL. */
void disk_stop(struct disk *disk);

/* Calls begin in the order in which they were submitted. */
void disk_submit(struct disk *disk, struct disk_call *call, void (*run)(struct disk_call *));

/* Takes back a call that still waits for a thread. False if it does not. */
bool disk_withdraw(struct disk *disk, struct disk_call *call);

#endif
