#include "base/pool.h"

#include <pthread.h>
#include <stdlib.h>

#ifdef SANITIZED
#include <sanitizer/asan_interface.h>
#endif

enum {
    PAGE = 4096,
    SMALLEST_CLASS_LOG2 = 14,
    CLASSES_PER_DOUBLING = 4,
    CLASS_COUNT = (48 - SMALLEST_CLASS_LOG2) * CLASSES_PER_DOUBLING,
};

struct free_list {
    struct buffer *first;
    uint64_t last_used; /* in the pool's `puts` */
};

/*
 * Allocating and freeing are slow: cudaFree() even waits for the GPU. They happen under
 * `growth_lock` alone, so that reusing a buffer, which takes only `lock`, never waits for them.
 */
struct pool {
    struct allocator gpu;
    pthread_mutex_t growth_lock; /* taken before `lock` */
    pthread_mutex_t lock;        /* for the rest */
    struct pool_usage budgets[BUDGET_COUNT];
    uint64_t puts;
    struct free_list free_lists[MEMORY_EXTERNAL][CLASS_COUNT];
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

const struct allocator plain_allocator = {.allocate = plain_allocate, .release = plain_release};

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

static bool is_external(enum memory_kind kind)
{
    return kind >= MEMORY_EXTERNAL;
}

static size_t capacity_for(const struct buffer_need *need)
{
    return is_external(need->kind) || !need->size ? need->size : pool_class_size(need->size);
}

enum budget pool_budget(const struct pool *pool, enum memory_kind kind)
{
    const bool on_device = kind == MEMORY_DEVICE || kind == MEMORY_EXTERNAL_DEVICE;
    return on_device && pool->budgets[BUDGET_DEVICE].capacity ? BUDGET_DEVICE : BUDGET_HOST;
}

void pool_measure(const struct pool *pool, const struct buffer_need *needs, size_t count,
                  size_t bytes[BUDGET_COUNT])
{
    bytes[BUDGET_HOST] = bytes[BUDGET_DEVICE] = 0;
    for (size_t i = 0; i < count; i++)
        bytes[pool_budget(pool, needs[i].kind)] += capacity_for(&needs[i]);
}

static bool is_for_gpu(enum memory_kind kind)
{
    return kind == MEMORY_GPU_VISIBLE || kind == MEMORY_DEVICE;
}

static const struct allocator *allocator_for(const struct pool *pool, enum memory_kind kind)
{
    return is_for_gpu(kind) ? &pool->gpu : &plain_allocator;
}

/* AddressSanitizer would not see an access to an idle buffer, or to the rest of a size class. */
static void allow_access(const struct buffer *buffer, size_t size)
{
#ifdef SANITIZED
    if (buffer && buffer->data) {
        ASAN_POISON_MEMORY_REGION(buffer->data, buffer->capacity);
        ASAN_UNPOISON_MEMORY_REGION(buffer->data, size);
    }
#else
    (void)buffer, (void)size;
#endif
}

static bool reuse(struct pool *pool, const struct buffer_need *need)
{
    struct free_list *list = &pool->free_lists[need->kind][class_of(need->size)];
    pthread_mutex_lock(&pool->lock);
    struct buffer *buffer = *need->buffer = list->first;
    if (buffer) {
        list->first = buffer->next;
        buffer->fresh = false;
        pool->budgets[pool_budget(pool, need->kind)].in_use += buffer->capacity;
    }
    pthread_mutex_unlock(&pool->lock);
    return buffer != NULL;
}

/* Frees an idle buffer of the class that has gone unused for longest. False if none is idle. */
static bool free_oldest(struct pool *pool, enum budget budget)
{
    struct free_list *oldest = NULL;
    pthread_mutex_lock(&pool->lock);
    for (enum memory_kind kind = 0; kind < MEMORY_EXTERNAL; kind++) {
        for (unsigned i = 0; pool_budget(pool, kind) == budget && i < CLASS_COUNT; i++) {
            struct free_list *list = &pool->free_lists[kind][i];
            if (list->first && (!oldest || list->last_used < oldest->last_used))
                oldest = list;
        }
    }
    struct buffer *buffer = oldest ? oldest->first : NULL;
    if (buffer)
        oldest->first = buffer->next;
    pthread_mutex_unlock(&pool->lock);
    if (!buffer)
        return false;

    const struct allocator *allocator = allocator_for(pool, buffer->kind);
    allow_access(buffer, buffer->capacity);
    allocator->release(allocator->context, buffer);

    /* Only now, so that nobody allocates into room that is not yet free. */
    pthread_mutex_lock(&pool->lock);
    pool->budgets[budget].allocated -= buffer->capacity;
    pthread_mutex_unlock(&pool->lock);
    free(buffer);
    return true;
}

/* Counts a buffer that is about to be allocated, if it fits under the cap or `regardless` is set.
 */
static bool count_in(struct pool *pool, const struct buffer *buffer, bool regardless)
{
    struct pool_usage *budget = &pool->budgets[pool_budget(pool, buffer->kind)];
    pthread_mutex_lock(&pool->lock);
    const bool counted = regardless || budget->allocated + buffer->capacity <= budget->capacity;
    if (counted) {
        budget->allocated += buffer->capacity;
        budget->in_use += buffer->capacity;
        budget->allocations += buffer->fresh;
    }
    pthread_mutex_unlock(&pool->lock);
    return counted;
}

/* Under `growth_lock`. Frees idle buffers until the new one fits. */
static void make_room(struct pool *pool, const struct buffer *buffer)
{
    bool none_idle = false;
    while (!count_in(pool, buffer, none_idle))
        none_idle = !free_oldest(pool, pool_budget(pool, buffer->kind));
}

/*
 * The GPU's allocations are made one at a time, as its driver would make them anyway. Under load a
 * buffer has often come back by the time a thread has its turn, so it looks once more.
 */
static bool get_for_gpu(struct pool *pool, const struct buffer_need *need, struct buffer *spare,
                        struct error *err)
{
    bool ok = true;
    pthread_mutex_lock(&pool->growth_lock);
    if (reuse(pool, need)) {
        free(spare);
    } else {
        make_room(pool, *need->buffer = spare);
        ok = pool->gpu.allocate(pool->gpu.context, spare, err);
    }
    pthread_mutex_unlock(&pool->growth_lock);
    return ok;
}

/* A buffer for the need that has no memory yet, or NULL. */
static struct buffer *describe_new(const struct buffer_need *need)
{
    struct buffer *buffer = malloc(sizeof *buffer);
    if (buffer)
        *buffer = (struct buffer){
            .capacity = capacity_for(need), .kind = need->kind, .fresh = !is_external(need->kind)};
    return buffer;
}

/* On failure the need may hold a buffer without memory, which pool_put() takes back. */
static bool get_one(struct pool *pool, const struct buffer_need *need, struct error *err)
{
    const bool has_bytes = !is_external(need->kind);
    if (!need->size || (has_bytes && reuse(pool, need)))
        return true;

    struct buffer *buffer = describe_new(need);
    if (!buffer)
        return FAIL(err, STATUS_INTERNAL, "out of memory");
    if (is_for_gpu(need->kind))
        return get_for_gpu(pool, need, buffer, err);

    if (!count_in(pool, buffer, false)) {
        pthread_mutex_lock(&pool->growth_lock);
        make_room(pool, buffer);
        pthread_mutex_unlock(&pool->growth_lock);
    }
    *need->buffer = buffer;
    return !has_bytes || plain_allocate(NULL, buffer, err);
}

bool pool_get(struct pool *pool, const struct buffer_need *needs, size_t count, struct error *err)
{
    bool ok = true;
    for (size_t i = 0; i < count; i++) {
        *needs[i].buffer = NULL;
        ok = ok && get_one(pool, &needs[i], err);
        allow_access(*needs[i].buffer, needs[i].size);
    }
    for (size_t i = 0; !ok && i < count; i++)
        pool_put(pool, needs[i].buffer);
    return ok;
}

static bool allocate_quickly(struct pool *pool, const struct buffer_need *need)
{
    struct buffer *buffer = need->kind == MEMORY_PLAIN ? describe_new(need) : NULL;
    if (!buffer || !count_in(pool, buffer, false)) {
        free(buffer);
        return false;
    }
    struct error ignored;
    *need->buffer = buffer;
    if (!plain_allocate(NULL, buffer, &ignored))
        pool_put(pool, need->buffer);
    return *need->buffer != NULL;
}

bool pool_get_quickly(struct pool *pool, const struct buffer_need *need)
{
    const bool ok = reuse(pool, need) || allocate_quickly(pool, need);
    allow_access(*need->buffer, need->size);
    return ok;
}

void pool_put(struct pool *pool, struct buffer **handle)
{
    struct buffer *buffer = *handle;
    *handle = NULL;
    if (!buffer || (is_for_gpu(buffer->kind) && pool->gpu.lost && *pool->gpu.lost))
        return;

    allow_access(buffer, 0);
    struct pool_usage *budget = &pool->budgets[pool_budget(pool, buffer->kind)];
    const bool has_bytes = buffer->data || buffer->device;
    struct free_list *list =
        has_bytes ? &pool->free_lists[buffer->kind][class_of(buffer->capacity)] : NULL;

    pthread_mutex_lock(&pool->lock);
    budget->in_use -= buffer->capacity;
    if (list) {
        buffer->next = list->first;
        *list = (struct free_list){buffer, ++pool->puts};
    } else {
        budget->allocated -= buffer->capacity;
    }
    pthread_mutex_unlock(&pool->lock);
    if (!list)
        free(buffer);
}

struct pool_usage pool_usage(struct pool *pool, enum budget budget)
{
    pthread_mutex_lock(&pool->lock);
    const struct pool_usage usage = pool->budgets[budget];
    pthread_mutex_unlock(&pool->lock);
    return usage;
}

struct pool *pool_create(const struct pool_config *config)
{
    struct pool *pool = calloc(1, sizeof *pool);
    if (!pool)
        return NULL;
    pool->gpu = config->gpu;
    pool->budgets[BUDGET_HOST].capacity = config->capacity;
    pool->budgets[BUDGET_DEVICE].capacity = config->device_capacity;
    pthread_mutex_init(&pool->growth_lock, NULL);
    pool->lock = (pthread_mutex_t)PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP;
    return pool;
}

void pool_destroy(struct pool *pool)
{
    if (!pool)
        return;
    for (enum budget budget = 0; budget < BUDGET_COUNT; budget++)
        while (free_oldest(pool, budget))
            continue;
    pthread_mutex_destroy(&pool->growth_lock);
    pthread_mutex_destroy(&pool->lock);
    free(pool);
}
