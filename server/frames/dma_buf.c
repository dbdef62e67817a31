#include "frames/dma_buf.h"

#include <errno.h>
#include <linux/dma-buf.h>
#include <pthread.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

/* The turns that have been asked for and have not ended, oldest first. */
static TAILQ_HEAD(, dma_turn) turns = TAILQ_HEAD_INITIALIZER(turns);
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

void dma_turn_add(struct dma_turn *turn, int fd, bool writes)
{
    struct stat file = {0};
    fstat(fd, &file);
    turn->uses[turn->count++] = (struct dma_use){fd, file.st_ino, writes};
}

static bool conflict(const struct dma_turn *a, const struct dma_turn *b)
{
    for (const struct dma_use *x = a->uses; x < a->uses + a->count; x++)
        for (const struct dma_use *y = b->uses; y < b->uses + b->count; y++)
            if (x->inode == y->inode && (x->writes || y->writes))
                return true;
    return false;
}

bool dma_turn_ask(struct dma_turn *turn, int wake_fd)
{
    if (!turn->count)
        return true;
    pthread_mutex_lock(&lock);
    if (!turn->queued)
        TAILQ_INSERT_TAIL(&turns, turn, link);
    turn->queued = true;
    turn->wake_fd = wake_fd;
    const struct dma_turn *older = TAILQ_FIRST(&turns);
    while (older != turn && !conflict(older, turn))
        older = TAILQ_NEXT(older, link);
    pthread_mutex_unlock(&lock);
    return older == turn;
}

/* A result may fill only part of a cache line, so writing includes reading. */
static bool sync_use(const struct dma_use *use, uint64_t when)
{
    struct dma_buf_sync sync = {when | (use->writes ? DMA_BUF_SYNC_RW : DMA_BUF_SYNC_READ)};
    while (ioctl(use->fd, DMA_BUF_IOCTL_SYNC, &sync) != 0)
        if (errno != EINTR && errno != EAGAIN)
            return false;
    return true;
}

bool dma_turn_begin(struct dma_turn *turn, struct error *err)
{
    for (; turn->synced < turn->count; turn->synced++)
        if (!sync_use(&turn->uses[turn->synced], DMA_BUF_SYNC_START))
            return FAIL(err, STATUS_BAD_REQUEST,
                        "the dma-buf's driver refuses the CPU access to it: %s", strerror(errno));
    return true;
}

void dma_turn_end(struct dma_turn *turn)
{
    if (!turn->queued)
        return;
    /* The destinations come first, since one may be in the input's dma-buf. */
    while (turn->synced)
        sync_use(&turn->uses[--turn->synced], DMA_BUF_SYNC_END);

    pthread_mutex_lock(&lock);
    TAILQ_REMOVE(&turns, turn, link);
    for (struct dma_turn *other = TAILQ_FIRST(&turns); other; other = TAILQ_NEXT(other, link))
        if (conflict(other, turn))
            eventfd_write(other->wake_fd, 1);
    pthread_mutex_unlock(&lock);
}
