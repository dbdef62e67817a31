#include "admission/admission.h"

#define FOR_QUEUE(r, a)                                                                            \
    for (struct memory_request *r = TAILQ_FIRST(&(a)->queue); r; r = TAILQ_NEXT(r, link))

/* What the rules need to know of the queue as a whole. */
struct survey {
    size_t held_by_waiters;
    const struct memory_request *turn[SHARE_COUNT]; /* whose turn it is in each share, or NULL */
    const struct memory_request *would_deadlock;
};

void admission_init(struct admission *a, size_t host_capacity, size_t device_capacity)
{
    *a = (struct admission){.capacity = {host_capacity, device_capacity}};
    TAILQ_INIT(&a->queue);
}

static size_t usable(const struct admission *a, enum budget budget)
{
    return a->capacity[budget] - a->held[SHARE_SHARED_BUFFERS][budget];
}

static size_t free_bytes(const struct admission *a, enum budget budget)
{
    return usable(a, budget) - a->held[SHARE_CLIENTS][budget] - a->held[SHARE_WORK][budget] -
           a->held[SHARE_EXPRESS][budget];
}

static size_t held_by_job(const struct memory_request *r)
{
    return r->held->bytes[BUDGET_HOST];
}

/* A job that holds nothing yet waits behind everybody, so that those under way can finish. */
static bool is_newcomer(const struct memory_request *r)
{
    return r->share != SHARE_SHARED_BUFFERS && !held_by_job(r);
}

/* False, with its refusal set, if no amount of waiting would let the request in. */
static bool could_grant(const struct admission *a, struct memory_request *r)
{
    for (enum budget b = 0; b < BUDGET_COUNT; b++) {
        const size_t need = r->bytes[b] + r->held->bytes[b];
        if (r->share == SHARE_SHARED_BUFFERS && need + a->capacity[b] / 4 > usable(a, b))
            return FAIL(&r->refusal, STATUS_BUSY, "the pool has no room for another shared buffer");
        if (need > a->capacity[b])
            return FAIL(&r->refusal, STATUS_TOO_MANY_PIXELS,
                        "this request needs %zu bytes of memory, and the pool holds %zu (%s)", need,
                        a->capacity[b], b == BUDGET_HOST ? "--pool-size" : "--device-pool-size");
        if (need > usable(a, b))
            return FAIL(&r->refusal, STATUS_BUSY,
                        "the pool has no room for this request beside %zu bytes of shared buffers",
                        a->held[SHARE_SHARED_BUFFERS][b]);
    }
    return true;
}

/* Rules 1 and 4. Only host memory is ever held by those who wait. */
static struct survey survey_queue(struct admission *a)
{
    struct survey s = {0};
    const struct memory_request *last_holder = NULL;
    a->surveys++;
    FOR_QUEUE (r, a) {
        if (r->held->counted_in != a->surveys) /* several files of one job may wait */
            s.held_by_waiters += held_by_job(r);
        r->held->counted_in = a->surveys;
        last_holder = held_by_job(r) ? r : last_holder;
    }
    FOR_QUEUE (r, a)
        if (!s.turn[r->share] && !is_newcomer(r) &&
            r->bytes[BUDGET_HOST] + s.held_by_waiters <= usable(a, BUDGET_HOST))
            s.turn[r->share] = r;
    if (!s.turn[SHARE_CLIENTS] && !s.turn[SHARE_WORK])
        s.would_deadlock = last_holder;
    return s;
}

static bool has_its_turn(const struct admission *a, const struct survey *s,
                         const struct memory_request *r)
{
    return r == (is_newcomer(r) ? TAILQ_FIRST(&a->queue) : s->turn[r->share]);
}

/* Rule 2. Those who wait give nothing back, so one that is under way does not count them. */
static bool fits_its_share(const struct admission *a, const struct survey *s,
                           const struct memory_request *r, enum budget b)
{
    const size_t pool = usable(a, b), bytes = r->bytes[b], in_share = a->held[r->share][b];
    const size_t waiting = r->share == SHARE_CLIENTS && !is_newcomer(r) ? s->held_by_waiters : 0;
    if (!bytes || r->share == SHARE_SHARED_BUFFERS || in_share <= pool / 8 + waiting)
        return bytes <= free_bytes(a, b);

    const size_t kept_for_express = pool / 8 - MIN(a->held[SHARE_EXPRESS][b], pool / 8);
    return bytes + kept_for_express <= free_bytes(a, b) &&
           (r->share != SHARE_CLIENTS ||
            (in_share <= pool / 2 && in_share + bytes <= pool - pool / 4));
}

/* Rule 3. It never takes what those who are next will need, which would starve them. */
static bool fits_express(const struct admission *a, const struct survey *s,
                         const struct memory_request *r, enum budget b)
{
    const struct memory_request *first = TAILQ_FIRST(&a->queue);
    size_t needed = first->bytes[b] + first->held->bytes[b];
    for (enum share share = 0; share < SHARE_COUNT; share++)
        if (s->turn[share])
            needed =
                MAX(needed, s->turn[share]->bytes[b] + (b == BUDGET_HOST) * s->held_by_waiters);

    const size_t pool = usable(a, b), bytes = r->bytes[b], then = a->held[SHARE_EXPRESS][b] + bytes;
    return !bytes ||
           (2 * bytes <= free_bytes(a, b) && then + bytes <= pool / 4 && then + needed <= pool);
}

static void add_bytes(struct admission *a, struct reservation *to, enum share share,
                      const size_t bytes[BUDGET_COUNT])
{
    for (enum budget b = 0; b < BUDGET_COUNT; b++) {
        a->held[to->share][b] -= to->bytes[b];
        to->bytes[b] += bytes[b];
        a->held[share][b] += to->bytes[b];
    }
    to->share = share;
}

static enum verdict decide(struct admission *a, const struct survey *s, struct memory_request *r)
{
    if (!could_grant(a, r))
        return REFUSED;
    if (has_its_turn(a, s, r) && fits_its_share(a, s, r, BUDGET_HOST) &&
        fits_its_share(a, s, r, BUDGET_DEVICE)) {
        add_bytes(a, r->into, r->share, r->bytes);
        return GRANTED;
    }
    if (r->is_quick && fits_express(a, s, r, BUDGET_HOST) && fits_express(a, s, r, BUDGET_DEVICE)) {
        /* A large upload must not follow a small addition into the express share. */
        add_bytes(a, r->into, r->into->bytes[BUDGET_HOST] ? r->into->share : SHARE_EXPRESS,
                  r->bytes);
        return GRANTED;
    }
    if (r != s->would_deadlock)
        return MUST_WAIT;
    error_set(&r->refusal, STATUS_BUSY,
              "the pool has no room for this request beside the uploads of others that wait");
    return REFUSED;
}

void admission_add(struct admission *a, struct memory_request *r)
{
    r->refusal.status = STATUS_OK;
    TAILQ_INSERT_TAIL(&a->queue, r, link);
}

void admission_remove(struct admission *a, struct memory_request *r)
{
    TAILQ_REMOVE(&a->queue, r, link);
}

enum verdict admission_try(struct admission *a, struct memory_request *r)
{
    admission_add(a, r);
    const struct survey survey = survey_queue(a);
    const enum verdict verdict = decide(a, &survey, r);
    admission_remove(a, r);
    return verdict;
}

struct memory_request *admission_next(struct admission *a)
{
    const struct survey survey = survey_queue(a);
    FOR_QUEUE (r, a) {
        if (decide(a, &survey, r) != MUST_WAIT) {
            admission_remove(a, r);
            return r;
        }
    }
    return NULL;
}

void admission_give_back(struct admission *a, struct reservation *reservation, enum budget budget,
                         size_t bytes)
{
    reservation->bytes[budget] -= bytes;
    a->held[reservation->share][budget] -= bytes;
}

void admission_hand_over(struct admission *a, struct reservation *from, struct reservation *to,
                         size_t bytes)
{
    admission_give_back(a, from, BUDGET_HOST, bytes);
    add_bytes(a, to, SHARE_CLIENTS, (const size_t[BUDGET_COUNT]){bytes});
}
