/* Who gets room, and when. */
#include "base/pool.h"

#include <math.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/stock.h"

enum {
    /* How long a job waits when clients' buffers alone leave it no room. */
    CROWDED_PATIENCE_MS = 2000,
    /* Whoever lacks room says so again within this time, and is forgotten after twice as long. */
    COMPLAINT_MS = 50,
};

struct waiter {
    size_t need[BUDGETS];
    struct waiter *next;
};

struct pool {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    struct stock stock;
    size_t held[HOLDERS];   /* of the host's in_use; jobs have the rest */
    struct waiter *waiters; /* oldest first */
    double last_yield;      /* when a job last gave up its wait for the others' sake */
    unsigned pauses;        /* while there are any, no new client is lent a buffer */
    _Atomic double short_until;

    /* The largest loan that is being asked for in vain, and the bytes lent past it. */
    struct {
        size_t size, passed;
        double until;
    } wanted;
};

/* Pinning takes milliseconds, so the lock is not held. */
static bool fill(struct pool *pool, const struct claim *claims, size_t count, struct error *err)
{
    bool ok = true;
    for (size_t i = 0; ok && i < count; i++)
        ok = stock_fill(&pool->stock, &claims[i], err);
    for (size_t i = 0; !ok && i < count; i++)
        pool_release(pool, claims[i].buffer);
    return ok;
}

static void hand_to(struct pool *pool, struct buffer *buffer, enum holder holder)
{
    if (!buffer)
        return;
    if (buffer->holder)
        pool->held[buffer->holder] -= buffer->capacity;
    if (holder)
        pool->held[holder] += buffer->capacity;
    buffer->holder = holder;
    pthread_cond_broadcast(&pool->changed);
}

/* Only for a lack that taking loans back could mend, as slow clients will lose theirs. */
static void complain(struct pool *pool)
{
    pool->short_until = clock_ms() + 2 * COMPLAINT_MS;
}

/* The host's cap, less what is not coming back. */
static size_t usable(const struct pool *pool)
{
    return pool->stock.budgets[HOST].capacity - pool->held[HELD_FOR_GOOD];
}

static size_t lent(const struct pool *pool)
{
    return pool->held[HELD_BY_CLIENT] + pool->held[HELD_BY_QUEUE];
}

static size_t at_work(const struct pool *pool)
{
    return pool->stock.budgets[HOST].in_use - pool->held[HELD_FOR_GOOD] - lent(pool);
}

static bool is_crowded_out(const struct pool *pool, const struct waiter *waiter)
{
    return waiter->need[HOST] + lent(pool) > usable(pool);
}

/* The uploads of jobs that have not ended keep it out, and none of those jobs is running. */
static bool is_stuck(const struct pool *pool, const struct waiter *waiter)
{
    return !at_work(pool) && waiter->need[HOST] + pool->held[HELD_BY_QUEUE] > usable(pool);
}

/* First come, first served, so that a large job cannot starve; but the crowded out are passed. */
static bool may_proceed(const struct pool *pool, const struct waiter *me)
{
    const struct pool_usage *budgets = pool->stock.budgets;
    for (const struct waiter *w = pool->waiters; w != me; w = w->next)
        if (!is_crowded_out(pool, w))
            return false;
    for (enum budget b = 0; b < BUDGETS; b++)
        if (budgets[b].in_use + me->need[b] > budgets[b].capacity)
            return false;

    /* Jobs leave an eighth for uploads to arrive in. Only a job that runs alone may not. */
    return !at_work(pool) ||
           budgets[HOST].in_use + me->need[HOST] <= budgets[HOST].capacity - usable(pool) / 8;
}

static bool await_turn(struct pool *pool, const struct waiter *me, double deadline)
{
    double crowded_since = INFINITY, stuck_since = INFINITY;
    while (!may_proceed(pool, me)) {
        const double now = clock_ms();
        const bool crowded_out = is_crowded_out(pool, me);
        crowded_since = crowded_out ? fmin(crowded_since, now) : INFINITY;
        stuck_since = is_stuck(pool, me) ? fmin(stuck_since, now) : INFINITY;
        if (me->need[HOST] > usable(pool))
            return false;
        if (crowded_out)
            complain(pool);

        /* Stuck jobs give up one at a time, as each may leave room for the rest. */
        if (now >= fmax(stuck_since, pool->last_yield) + COMPLAINT_MS) {
            pool->last_yield = now;
            return false;
        }
        if (now >= fmin(deadline, crowded_since + CROWDED_PATIENCE_MS))
            return false;
        clock_wait_until(&pool->changed, &pool->lock,
                         crowded_out ? fmin(deadline, now + COMPLAINT_MS) : deadline);
    }
    return true;
}

static bool wait_for_room(struct pool *pool, struct waiter *me, double deadline)
{
    struct waiter **link = &pool->waiters;
    while (*link)
        link = &(*link)->next;
    *link = me;

    const bool granted = await_turn(pool, me, deadline);

    for (link = &pool->waiters; *link != me;)
        link = &(*link)->next;
    *link = me->next;
    pthread_cond_broadcast(&pool->changed);
    return granted;
}

bool pool_acquire(struct pool *pool, const struct claim *claims, size_t count, size_t held,
                  double deadline, struct error *err)
{
    const struct pool_usage *budgets = pool->stock.budgets;
    struct waiter me = {0};
    for (size_t i = 0; i < count; i++)
        me.need[stock_budget(&pool->stock, claims[i].kind)] += claim_size(&claims[i]);

    for (enum budget b = 0; b < BUDGETS; b++) {
        const size_t need = me.need[b] + (b == HOST ? held : 0);
        if (need > budgets[b].capacity)
            return FAIL(err, STATUS_TOO_MANY_PIXELS,
                        "this request needs %zu bytes of memory, and the pool holds %zu (%s)", need,
                        budgets[b].capacity, b == HOST ? "--pool-size" : "--device-pool-size");
    }

    pthread_mutex_lock(&pool->lock);
    const bool granted = wait_for_room(pool, &me, deadline);
    const size_t shared = pool->held[HELD_FOR_GOOD];
    if (granted)
        stock_take(&pool->stock, claims, count);
    pthread_mutex_unlock(&pool->lock);

    if (granted)
        return fill(pool, claims, count, err);
    if (shared && me.need[HOST] + held + shared > budgets[HOST].capacity)
        return FAIL(err, STATUS_BUSY,
                    "the pool has no room for this request beside %zu bytes of shared buffers",
                    shared);
    return FAIL(err, STATUS_BUSY, "the pool had no room for this request in time");
}

/* Clients may hold half of the pool, and leave the rest to work in. One among few, more. */
static bool is_within_share(const struct pool *pool, size_t size, size_t others)
{
    return others + size <= usable(pool) / 2 || others <= usable(pool) / 8;
}

/*
 * Smaller loans may pass one that waits until they add up to half of the pool. Then they are held
 * back while the queue drains, if that will let it in.
 */
static bool takes_its_turn(struct pool *pool, size_t size, bool has_room)
{
    const double now = clock_ms();
    if (now > pool->wanted.until)
        pool->wanted.size = pool->wanted.passed = 0;

    if (size < pool->wanted.size) {
        const bool held_back = pool->wanted.passed >= usable(pool) / 2 &&
                               is_within_share(pool, pool->wanted.size, pool->held[HELD_BY_CLIENT]);
        pool->wanted.passed += has_room && !held_back ? size : 0;
        return has_room && !held_back;
    }
    pool->wanted.size = size;
    pool->wanted.until = has_room ? 0 : now + 2 * COMPLAINT_MS;
    return has_room;
}

/* Lets go of the lock. */
static bool conclude_loan(struct pool *pool, const struct claim *claim, enum holder holder,
                          bool granted, struct error *err)
{
    if (granted) {
        stock_take(&pool->stock, claim, 1);
        hand_to(pool, *claim->buffer, holder);
    }
    pthread_mutex_unlock(&pool->lock);

    if (!granted)
        return FAIL(err, STATUS_BUSY, "the pool has no room for another %s",
                    holder == HELD_FOR_GOOD ? "shared buffer" : "upload");
    return fill(pool, claim, 1, err);
}

bool pool_borrow(struct pool *pool, const struct claim *claim, const struct buffer *own,
                 struct error *err)
{
    const struct pool_usage *host = &pool->stock.budgets[HOST];
    const size_t size = claim_size(claim), held = own ? own->capacity : 0;
    if (size + held > host->capacity)
        return FAIL(err, STATUS_BODY_TOO_LARGE,
                    "the body needs %zu bytes of memory, and the pool holds %zu (--pool-size)",
                    size + held, host->capacity);

    pthread_mutex_lock(&pool->lock);
    bool granted =
        host->in_use + size <= host->capacity && is_within_share(pool, size, lent(pool) - held);
    if (!own && size <= usable(pool))
        granted = takes_its_turn(pool, size, granted && !pool->pauses);
    if (!granted && size + held <= usable(pool))
        complain(pool);
    return conclude_loan(pool, claim, HELD_BY_CLIENT, granted, err);
}

bool pool_set_aside(struct pool *pool, size_t size, struct buffer **room, struct error *err)
{
    const struct pool_usage *host = &pool->stock.budgets[HOST];
    pthread_mutex_lock(&pool->lock);
    const bool allowed = size + host->capacity / 4 <= usable(pool);
    const bool granted = allowed && size <= host->capacity - host->in_use;
    if (allowed && !granted)
        complain(pool);
    return conclude_loan(pool, &(struct claim){MEMORY_OUTSIDE, size, room}, HELD_FOR_GOOD, granted,
                         err);
}

void pool_hand_to(struct pool *pool, struct buffer *buffer, enum holder holder)
{
    pthread_mutex_lock(&pool->lock);
    hand_to(pool, buffer, holder);
    pthread_mutex_unlock(&pool->lock);
}

void pool_pause_lending(struct pool *pool, bool pause)
{
    pthread_mutex_lock(&pool->lock);
    pool->pauses += pause ? 1 : -1;
    pthread_mutex_unlock(&pool->lock);
}

bool pool_is_short(const struct pool *pool)
{
    return clock_ms() < pool->short_until;
}

void pool_release(struct pool *pool, struct buffer **handle)
{
    struct buffer *buffer = *handle;
    if (!buffer)
        return;
    *handle = NULL;

    pthread_mutex_lock(&pool->lock);
    hand_to(pool, buffer, HELD_BY_JOB);
    stock_put_back(&pool->stock, buffer);
    pthread_mutex_unlock(&pool->lock);
}

bool pool_has_idle(struct pool *pool, const struct claim *claim)
{
    pthread_mutex_lock(&pool->lock);
    const bool has = stock_has_idle(&pool->stock, claim);
    pthread_mutex_unlock(&pool->lock);
    return has;
}

void pool_usage(struct pool *pool, struct pool_usage *host, struct pool_usage *device)
{
    pthread_mutex_lock(&pool->lock);
    *host = pool->stock.budgets[HOST];
    *device = pool->stock.budgets[DEVICE];
    pthread_mutex_unlock(&pool->lock);
}

struct pool *pool_create(const struct pool_config *config)
{
    struct pool *pool = calloc(1, sizeof *pool);
    if (!pool)
        return NULL;
    pool->stock.gpu = config->gpu;
    pool->stock.budgets[HOST].capacity = config->capacity;
    pool->stock.budgets[DEVICE].capacity = config->device_capacity;
    pthread_mutex_init(&pool->lock, NULL);
    clock_cond_init(&pool->changed);
    return pool;
}

void pool_destroy(struct pool *pool)
{
    if (!pool)
        return;
    stock_free_idle(&pool->stock);
    pthread_cond_destroy(&pool->changed);
    pthread_mutex_destroy(&pool->lock);
    free(pool);
}
