#include "base/pool.h"

#include <math.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "base/clock.h"

enum {
    SMALLEST_CLASS_LOG2 = 14,
    CLASSES_PER_DOUBLING = 4,
    CLASS_COUNT = (48 - SMALLEST_CLASS_LOG2) * CLASSES_PER_DOUBLING,
    PAGE = 4096,
    /*
     * How long a job waits when lent buffers alone leave it no room. Those may belong to requests
     * queued behind it, which cannot finish until it gives up.
     */
    CROWDED_PATIENCE_MS = 2000,
    /* How often such a job says that memory is short. */
    COMPLAINT_MS = 50,
};

enum { HOST, DEVICE, BUDGETS };

struct shelf {
    struct buffer *idle;
    uint64_t last_used;
};

struct waiter {
    size_t need[BUDGETS];
    struct waiter *next;
};

struct pool {
    struct allocator gpu;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    struct pool_usage budgets[BUDGETS];
    size_t lent;           /* the part of the host's in_use that uploads and replies hold */
    unsigned pauses;       /* while there are any, no new client is lent a buffer */
    _Atomic bool is_short; /* see pool_is_short() */
    uint64_t tick;
    struct waiter *waiters; /* oldest first */
    struct shelf shelves[MEMORY_OUTSIDE][CLASS_COUNT];
};

static bool plain_allocate(void *context, struct buffer *buffer, struct error *err)
{
    (void)context;
    buffer->data = aligned_alloc(PAGE, buffer->capacity);
    return buffer->data ||
           FAIL(err, STATUS_INTERNAL, "out of memory for %zu bytes", buffer->capacity);
}

static void plain_release(void *context, struct buffer *buffer)
{
    (void)context;
    free(buffer->data);
}

const struct allocator plain_allocator = {plain_allocate, plain_release, NULL};

static size_t class_size(unsigned index)
{
    const size_t step = ((size_t)1 << SMALLEST_CLASS_LOG2) / CLASSES_PER_DOUBLING;
    return step * (CLASSES_PER_DOUBLING + index % CLASSES_PER_DOUBLING)
           << index / CLASSES_PER_DOUBLING;
}

/* The last class is larger than any pool, so sizes beyond it are refused like it. */
static unsigned class_of(size_t size)
{
    unsigned index = 0;
    while (index < CLASS_COUNT - 1 && class_size(index) < size)
        index++;
    return index;
}

size_t pool_class_size(size_t size)
{
    return class_size(class_of(size));
}

static size_t claim_size(const struct claim *claim)
{
    return claim->kind == MEMORY_OUTSIDE || !claim->size ? claim->size
                                                         : pool_class_size(claim->size);
}

static int budget_of(const struct pool *pool, enum memory_kind kind)
{
    return kind == MEMORY_DEVICE && pool->budgets[DEVICE].capacity ? DEVICE : HOST;
}

static const struct allocator *allocator_of(const struct pool *pool, enum memory_kind kind)
{
    return kind == MEMORY_PLAIN ? &plain_allocator : &pool->gpu;
}

static bool has_memory(const struct buffer *buffer)
{
    return buffer->data || buffer->device;
}

static void free_idle(struct pool *pool, struct shelf *shelf)
{
    struct buffer *buffer = shelf->idle;
    const struct allocator *allocator = allocator_of(pool, buffer->kind);
    shelf->idle = buffer->next;
    pool->budgets[budget_of(pool, buffer->kind)].allocated -= buffer->capacity;
    allocator->release(allocator->context, buffer);
    free(buffer);
}

/*
 * Frees idle buffers, from the classes unused for longest, until at most `limit` bytes remain.
 * It runs under the lock, so that nobody allocates into room that is not yet free.
 */
static void reclaim(struct pool *pool, int budget, size_t limit)
{
    while (pool->budgets[budget].allocated > limit) {
        struct shelf *oldest = NULL;
        for (enum memory_kind kind = 0; kind < MEMORY_OUTSIDE; kind++) {
            if (budget_of(pool, kind) != budget)
                continue;
            for (unsigned i = 0; i < CLASS_COUNT; i++) {
                struct shelf *shelf = &pool->shelves[kind][i];
                if (shelf->idle && (!oldest || shelf->last_used < oldest->last_used))
                    oldest = shelf;
            }
        }
        if (!oldest)
            return;
        free_idle(pool, oldest);
    }
}

/* Takes an idle buffer, or books the room for a new one that fill() then allocates. */
static struct buffer *take(struct pool *pool, const struct claim *claim)
{
    struct pool_usage *budget = &pool->budgets[budget_of(pool, claim->kind)];
    struct shelf *shelf =
        claim->kind == MEMORY_OUTSIDE ? NULL : &pool->shelves[claim->kind][class_of(claim->size)];
    struct buffer *buffer = shelf ? shelf->idle : NULL;

    if (buffer) {
        shelf->idle = buffer->next;
        buffer->fresh = false;
    } else {
        buffer = malloc(sizeof *buffer);
        if (!buffer)
            return NULL;
        *buffer = (struct buffer){.capacity = claim_size(claim), .kind = claim->kind};
        buffer->fresh = shelf != NULL;
        budget->allocated += buffer->capacity;
        budget->allocations += buffer->fresh;
    }
    budget->in_use += buffer->capacity;
    return buffer;
}

static void take_all(struct pool *pool, const struct claim *claims, size_t count)
{
    for (size_t i = 0; i < count; i++)
        *claims[i].buffer = claims[i].size ? take(pool, &claims[i]) : NULL;
    for (int budget = 0; budget < BUDGETS; budget++)
        reclaim(pool, budget, pool->budgets[budget].capacity);
}

/* Allocates what take_all() booked. Pinning takes milliseconds, so the lock is not held. */
static bool fill(struct pool *pool, const struct claim *claims, size_t count, struct error *err)
{
    bool ok = true;
    for (size_t i = 0; ok && i < count; i++) {
        struct buffer *buffer = *claims[i].buffer;
        const struct allocator *allocator = allocator_of(pool, claims[i].kind);
        if (!buffer && claims[i].size)
            ok = FAIL(err, STATUS_INTERNAL, "out of memory");
        else if (buffer && buffer->fresh)
            ok = allocator->allocate(allocator->context, buffer, err);
    }
    for (size_t i = 0; !ok && i < count; i++)
        pool_release(pool, claims[i].buffer);
    return ok;
}

static bool is_crowded_out(const struct pool *pool, const struct waiter *waiter)
{
    return waiter->need[HOST] + pool->lent > pool->budgets[HOST].capacity;
}

/* First come, first served, so that a large job cannot starve; but the crowded out are passed. */
static bool may_proceed(const struct pool *pool, const struct waiter *me)
{
    for (const struct waiter *w = pool->waiters; w != me; w = w->next)
        if (!is_crowded_out(pool, w))
            return false;
    for (int b = 0; b < BUDGETS; b++)
        if (pool->budgets[b].in_use + me->need[b] > pool->budgets[b].capacity)
            return false;

    /* Jobs leave an eighth for uploads to arrive in. Only a job that runs alone may not. */
    const struct pool_usage *host = &pool->budgets[HOST];
    const size_t working = host->in_use - pool->lent;
    return !working || host->in_use + me->need[HOST] <= host->capacity - host->capacity / 8;
}

static bool wait_for_room(struct pool *pool, struct waiter *me, double deadline)
{
    struct waiter **link = &pool->waiters;
    while (*link)
        link = &(*link)->next;
    *link = me;

    bool granted;
    double patience = INFINITY;
    while (!(granted = may_proceed(pool, me))) {
        const double now = clock_ms();
        const bool crowded_out = is_crowded_out(pool, me);
        if (crowded_out)
            pool->is_short = true;
        patience = crowded_out ? fmin(patience, now + CROWDED_PATIENCE_MS) : INFINITY;
        if (now >= fmin(deadline, patience))
            break;
        clock_wait_until(&pool->changed, &pool->lock,
                         crowded_out ? fmin(deadline, now + COMPLAINT_MS) : deadline);
    }

    for (link = &pool->waiters; *link != me;)
        link = &(*link)->next;
    *link = me->next;
    pthread_cond_broadcast(&pool->changed);
    return granted;
}

bool pool_acquire(struct pool *pool, const struct claim *claims, size_t count, size_t held,
                  double deadline, struct error *err)
{
    struct waiter me = {0};
    for (size_t i = 0; i < count; i++)
        me.need[budget_of(pool, claims[i].kind)] += claim_size(&claims[i]);

    for (int b = 0; b < BUDGETS; b++) {
        const size_t need = me.need[b] + (b == HOST ? held : 0);
        if (need > pool->budgets[b].capacity)
            return FAIL(err, STATUS_TOO_MANY_PIXELS,
                        "this request needs %zu bytes of memory, and the pool holds %zu (%s)", need,
                        pool->budgets[b].capacity,
                        b == HOST ? "--pool-size" : "--device-pool-size");
    }

    pthread_mutex_lock(&pool->lock);
    const bool granted = wait_for_room(pool, &me, deadline);
    if (granted)
        take_all(pool, claims, count);
    pthread_mutex_unlock(&pool->lock);

    if (!granted)
        return FAIL(err, STATUS_BUSY, "the pool had no room for this request in time");
    return fill(pool, claims, count, err);
}

static void lend(struct pool *pool, struct buffer *buffer)
{
    if (!buffer || buffer->lent)
        return;
    buffer->lent = true;
    pool->lent += buffer->capacity;
    pthread_cond_broadcast(&pool->changed);
}

bool pool_borrow(struct pool *pool, const struct claim *claim, const struct buffer *outgoing,
                 struct error *err)
{
    const struct pool_usage *host = &pool->budgets[HOST];
    const size_t size = claim_size(claim), own = outgoing ? outgoing->capacity : 0;
    if (size + own > host->capacity)
        return FAIL(err, STATUS_BODY_TOO_LARGE,
                    "the body needs %zu bytes of memory, and the pool holds %zu (--pool-size)",
                    size + own, host->capacity);

    /* Clients may hold half of the pool, and leave the rest to work in. One among few, more. */
    pthread_mutex_lock(&pool->lock);
    const size_t others = pool->lent - own;
    const bool granted = host->in_use + size <= host->capacity && (outgoing || !pool->pauses) &&
                         (others + size <= host->capacity / 2 || others <= host->capacity / 8);
    if (granted) {
        take_all(pool, claim, 1);
        lend(pool, *claim->buffer);
    } else {
        pool->is_short = true;
    }
    pthread_mutex_unlock(&pool->lock);

    if (!granted)
        return FAIL(err, STATUS_BUSY, "the pool has no room for another upload or shared buffer");
    return fill(pool, claim, 1, err);
}

bool pool_has_idle(struct pool *pool, const struct claim *claim)
{
    pthread_mutex_lock(&pool->lock);
    const bool has = pool->shelves[claim->kind][class_of(claim->size)].idle != NULL;
    pthread_mutex_unlock(&pool->lock);
    return has;
}

void pool_lend(struct pool *pool, struct buffer *buffer)
{
    pthread_mutex_lock(&pool->lock);
    lend(pool, buffer);
    pthread_mutex_unlock(&pool->lock);
}

void pool_pause_lending(struct pool *pool, bool pause)
{
    pthread_mutex_lock(&pool->lock);
    pool->pauses += pause ? 1 : -1;
    pthread_mutex_unlock(&pool->lock);
}

bool pool_is_short(struct pool *pool)
{
    return atomic_exchange(&pool->is_short, false);
}

void pool_release(struct pool *pool, struct buffer **handle)
{
    struct buffer *buffer = *handle;
    if (!buffer)
        return;
    *handle = NULL;

    pthread_mutex_lock(&pool->lock);
    struct pool_usage *budget = &pool->budgets[budget_of(pool, buffer->kind)];
    budget->in_use -= buffer->capacity;
    if (buffer->lent)
        pool->lent -= buffer->capacity;
    buffer->lent = false;

    if (has_memory(buffer)) {
        struct shelf *shelf = &pool->shelves[buffer->kind][class_of(buffer->capacity)];
        buffer->next = shelf->idle;
        *shelf = (struct shelf){buffer, ++pool->tick};
    } else {
        budget->allocated -= buffer->capacity;
        free(buffer);
    }
    pthread_cond_broadcast(&pool->changed);
    pthread_mutex_unlock(&pool->lock);
}

void pool_usage(struct pool *pool, struct pool_usage *host, struct pool_usage *device)
{
    pthread_mutex_lock(&pool->lock);
    *host = pool->budgets[HOST];
    *device = pool->budgets[DEVICE];
    pthread_mutex_unlock(&pool->lock);
}

struct pool *pool_create(const struct pool_config *config)
{
    struct pool *pool = calloc(1, sizeof *pool);
    if (!pool)
        return NULL;
    pool->gpu = config->gpu;
    pool->budgets[HOST].capacity = config->capacity;
    pool->budgets[DEVICE].capacity = config->device_capacity;
    pthread_mutex_init(&pool->lock, NULL);
    clock_cond_init(&pool->changed);
    return pool;
}

void pool_destroy(struct pool *pool)
{
    if (!pool)
        return;
    for (int budget = 0; budget < BUDGETS; budget++)
        reclaim(pool, budget, 0);
    pthread_cond_destroy(&pool->changed);
    pthread_mutex_destroy(&pool->lock);
    free(pool);
}
