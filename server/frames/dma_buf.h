/*
 * The server's turns at using dma-bufs.
 *
 * DMA_BUF_IOCTL_SYNC goes around each use of a dma-buf's mapping, to keep the CPU's caches in step
 * with the buffer's device. It acts on the whole buffer, and may discard what another request has
 * written to the cache. So a request that writes to a dma-buf has it alone, whichever connection
 * imported it, and the others wait in the order of their arrival. A request gets all its dma-bufs
 * at once, so no two can wait for each other.
 */
#ifndef PINPIX_FRAMES_DMA_BUF_H
#define PINPIX_FRAMES_DMA_BUF_H

#include <sys/queue.h>
#include <sys/types.h>

#include "common/frame_protocol.h"
#include "common/status.h"

/* One request's turn. It starts zeroed. */
struct dma_turn {
    struct dma_use {
        int fd;
        ino_t inode; /* names the dma-buf. Before Linux 5.3 they all have the same */
        bool writes;
    } uses[FRAME_MAX_RANGES];
    unsigned count, synced;
    int wake_fd;
    bool queued;
    TAILQ_ENTRY(dma_turn) link;
};

/* Add the input before the destinations. The descriptor must stay open until the turn has ended. */
void dma_turn_add(struct dma_turn *turn, int fd, bool writes);

/*
 * Joins the queue, the first time. True if the turn may begin, as one without dma-bufs always may.
 * Otherwise ask again once `wake_fd`, an eventfd, has been written to.
 */
bool dma_turn_ask(struct dma_turn *turn, int wake_fd);

/* Hands the dma-bufs to the CPU. It waits until their devices have finished with them. */
bool dma_turn_begin(struct dma_turn *turn, struct error *err);

/* Hands them back, and lets the next turns begin. Accepts one that was never queued. */
void dma_turn_end(struct dma_turn *turn);

#endif
