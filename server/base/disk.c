#include "base/disk.h"

#include <stdlib.h>

#include "base/thread.h"

/* They mostly sleep. So many keep an SSD or a file server busy, and each holds two descriptors. */
enum { THREADS = 32 };

struct disk {
    pthread_mutex_t lock; /* for the queue, its calls' `is_queued`, and `ending` */
    pthread_cond_t changed;
    TAILQ_HEAD(, disk_call) queue;
    bool ending;

    unsigned thread_count;
    pthread_t threads[THREADS];
};

static void dequeue(struct disk *disk, struct disk_call *call)
{
    TAILQ_REMOVE(&disk->queue, call, link);
    call->is_queued = false;
}

/* NULL when the thread is to end. */
static struct disk_call *next_call(struct disk *disk)
{
    struct disk_call *call;
    pthread_mutex_lock(&disk->lock);
    while (!(call = TAILQ_FIRST(&disk->queue)) && !disk->ending)
        pthread_cond_wait(&disk->changed, &disk->lock);
    if (call)
        dequeue(disk, call);
    pthread_mutex_unlock(&disk->lock);
    return call;
}

static void *run_calls(void *disk)
{
    for (struct disk_call *call; (call = next_call(disk));)
        call->run(call);
    return NULL;
}

struct disk *disk_start(struct error *err)
{
    struct disk *disk = malloc(sizeof *disk);
    if (!disk) {
        error_set(err, STATUS_INTERNAL, "out of memory");
        return NULL;
    }
    *disk = (struct disk){.lock = PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP,
                          .changed = PTHREAD_COND_INITIALIZER};
    TAILQ_INIT(&disk->queue);
    for (; disk->thread_count < THREADS; disk->thread_count++) {
        if (!thread_start(&disk->threads[disk->thread_count], "disk", run_calls, disk, err)) {
            disk_stop(disk);
            return NULL;
        }
    }
    return disk;
}

void disk_stop(struct disk *disk)
{
    if (!disk)
        return;
    pthread_mutex_lock(&disk->lock);
    disk->ending = true;
    pthread_mutex_unlock(&disk->lock);
    pthread_cond_broadcast(&disk->changed);
    for (unsigned i = 0; i < disk->thread_count; i++)
        pthread_join(disk->threads[i], NULL);
    free(disk);
}

void disk_submit(struct disk *disk, struct disk_call *call, void (*run)(struct disk_call *))
{
    pthread_mutex_lock(&disk->lock);
    call->run = run;
    call->is_queued = true;
    TAILQ_INSERT_TAIL(&disk->queue, call, link);
    pthread_cond_signal(&disk->changed); /* once unlocked, the call may end, and the disk stop */
    pthread_mutex_unlock(&disk->lock);
}

bool disk_withdraw(struct disk *disk, struct disk_call *call)
{
    pthread_mutex_lock(&disk->lock);
    const bool was_queued = call->is_queued;
    if (was_queued)
        dequeue(disk, call);
    pthread_mutex_unlock(&disk->lock);
    return was_queued;
}
