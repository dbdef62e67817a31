#include "base/stock.h"

#include <stdlib.h>

enum { PAGE = 4096 };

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

size_t claim_size(const struct claim *claim)
{
    return claim->kind == MEMORY_OUTSIDE || !claim->size ? claim->size
                                                         : pool_class_size(claim->size);
}

enum budget stock_budget(const struct stock *stock, enum memory_kind kind)
{
    return kind == MEMORY_DEVICE && stock->budgets[DEVICE].capacity ? DEVICE : HOST;
}

static const struct allocator *allocator_of(const struct stock *stock, enum memory_kind kind)
{
    return kind == MEMORY_PLAIN ? &plain_allocator : &stock->gpu;
}

static bool has_memory(const struct buffer *buffer)
{
    return buffer->data || buffer->device;
}

static void free_idle(struct stock *stock, struct shelf *shelf)
{
    struct buffer *buffer = shelf->idle;
    const struct allocator *allocator = allocator_of(stock, buffer->kind);
    shelf->idle = buffer->next;
    stock->budgets[stock_budget(stock, buffer->kind)].allocated -= buffer->capacity;
    allocator->release(allocator->context, buffer);
    free(buffer);
}

/*
 * Frees idle buffers, from the classes unused for longest, until at most `limit` bytes remain.
 * It runs under the lock, so that nobody allocates into room that is not yet free.
 */
static void reclaim(struct stock *stock, enum budget budget, size_t limit)
{
    while (stock->budgets[budget].allocated > limit) {
        struct shelf *oldest = NULL;
        for (enum memory_kind kind = 0; kind < MEMORY_OUTSIDE; kind++) {
            if (stock_budget(stock, kind) != budget)
                continue;
            for (unsigned i = 0; i < CLASS_COUNT; i++) {
                struct shelf *shelf = &stock->shelves[kind][i];
                if (shelf->idle && (!oldest || shelf->last_used < oldest->last_used))
                    oldest = shelf;
            }
        }
        if (!oldest)
            return;
        free_idle(stock, oldest);
    }
}

/* Takes an idle buffer, or books the room for a new one that stock_fill() then allocates. */
static struct buffer *take(struct stock *stock, const struct claim *claim)
{
    struct pool_usage *budget = &stock->budgets[stock_budget(stock, claim->kind)];
    struct shelf *shelf =
        claim->kind == MEMORY_OUTSIDE ? NULL : &stock->shelves[claim->kind][class_of(claim->size)];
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

void stock_take(struct stock *stock, const struct claim *claims, size_t count)
{
    for (size_t i = 0; i < count; i++)
        *claims[i].buffer = claims[i].size ? take(stock, &claims[i]) : NULL;
    for (enum budget budget = 0; budget < BUDGETS; budget++)
        reclaim(stock, budget, stock->budgets[budget].capacity);
}

bool stock_has_idle(const struct stock *stock, const struct claim *claim)
{
    return stock->shelves[claim->kind][class_of(claim->size)].idle != NULL;
}

bool stock_fill(const struct stock *stock, const struct claim *claim, struct error *err)
{
    struct buffer *buffer = *claim->buffer;
    const struct allocator *allocator = allocator_of(stock, claim->kind);
    if (!buffer)
        return !claim->size || FAIL(err, STATUS_INTERNAL, "out of memory");
    return !buffer->fresh || allocator->allocate(allocator->context, buffer, err);
}

void stock_put_back(struct stock *stock, struct buffer *buffer)
{
    struct pool_usage *budget = &stock->budgets[stock_budget(stock, buffer->kind)];
    budget->in_use -= buffer->capacity;
    if (has_memory(buffer)) {
        struct shelf *shelf = &stock->shelves[buffer->kind][class_of(buffer->capacity)];
        buffer->next = shelf->idle;
        *shelf = (struct shelf){buffer, ++stock->tick};
    } else {
        budget->allocated -= buffer->capacity;
        free(buffer);
    }
}

void stock_free_idle(struct stock *stock)
{
    for (enum budget budget = 0; budget < BUDGETS; budget++)
        reclaim(stock, budget, 0);
}
