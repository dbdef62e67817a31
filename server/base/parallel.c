#include "base/parallel.h"

#include <stdatomic.h>
#include <unistd.h>

#include "base/heap.h"
#include "base/thread.h"

enum { MAX_THREADS = 32 };

/* A helper gets a quarter of a core that it shares. With less, the caller might wait long for it.
 */
enum { NICENESS = 5 };

struct loop {
    bool (*run)(void *context, size_t index, struct error *err);
    void *context;
    size_t count, largest_block;
    _Atomic size_t next;
};

/* One thread's part in a loop. */
struct share {
    struct loop *loop;
    pthread_t thread;
    size_t failed_index; /* the loop's count if none has failed */
    struct error error;
    enum heap_outcome heap;
};

static void take_parts(struct share *share)
{
    struct loop *loop = share->loop;
    for (size_t index; (index = loop->next++) < loop->count;) {
        if (!loop->run(loop->context, index, &share->error)) {
            share->failed_index = index;
            loop->next = loop->count;
        }
    }
}

static void *help(void *argument)
{
    struct share *share = argument;
    (void)!nice(NICENESS); /* on Linux, only for this thread */
    heap_guard_begin(share->loop->largest_block);
    take_parts(share);
    share->heap = heap_guard_end();
    return NULL;
}

bool parallel_for(size_t count, unsigned threads,
                  bool (*run)(void *context, size_t index, struct error *err), void *context,
                  struct error *err)
{
    struct loop loop = {run, context, count, heap_guard_limit(), 0};
    struct share shares[MAX_THREADS], *end = shares + 1, *first_failed = shares;
    *shares = (struct share){&loop, .failed_index = count};
    for (; end < shares + MIN(MIN(threads, MAX_THREADS), count); end++) {
        *end = *shares;
        if (!thread_start(&end->thread, "helper", help, end, &end->error))
            break; /* the others do its share */
    }

    take_parts(shares);
    for (struct share *share = shares + 1; share < end; share++) {
        pthread_join(share->thread, NULL);
        heap_guard_note(share->heap);
        if (share->failed_index < first_failed->failed_index)
            first_failed = share;
    }
    if (first_failed->failed_index < count)
        *err = first_failed->error;
    return first_failed->failed_index == count;
}
