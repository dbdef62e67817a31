/*
 * Entries are written one after another round a ring, so that the oldest are overwritten first. An
 * entry's *position* counts all the bytes before it, in every lap, and so tells whether it is still
 * there. A hash table holds the position of each bucket's latest entry, and each entry that of the
 * one before it.
 */
#include "backend/tap_cache.h"

#include <pthread.h>
#include <string.h>

#include "base/copy.h"

enum {
    RING_SIZE = 8 * MIB, /* enough to scale every length up to 1,000 to 224, with a linear filter */
    LARGEST_TABLES = 96 * KIB,
    BUCKETS = 4096,
    LONGEST_SEARCH = 8,
};

struct entry {
    struct sampling key;
    uint64_t previous; /* 0 for none */
    _Alignas(TAP_TABLE_ALIGNMENT) uint8_t tables[];
};

static pthread_rwlock_t lock = PTHREAD_RWLOCK_INITIALIZER;
static _Alignas(struct entry) uint8_t ring[RING_SIZE];
static uint64_t latest[BUCKETS];
static uint64_t next_position = RING_SIZE;

static struct entry *entry_at(uint64_t position)
{
    return (struct entry *)(ring + position % RING_SIZE);
}

static uint64_t *bucket_of(const struct sampling *s)
{
    return &latest[(s->inputs + 1021 * (uint64_t)s->scaled) % BUCKETS];
}

static const struct entry *find(const struct sampling *key)
{
    uint64_t position = *bucket_of(key);
    for (int i = 0; i < LONGEST_SEARCH && position && next_position - position <= RING_SIZE; i++) {
        const struct entry *entry = entry_at(position);
        if (sampling_equal(&entry->key, key))
            return entry;
        position = entry->previous;
    }
    return NULL;
}

static void add(const struct sampling *key, const uint8_t *tables, size_t size)
{
    const size_t entry_size = sizeof(struct entry) + ROUND_UP(size, _Alignof(struct entry));
    if (next_position % RING_SIZE + entry_size > RING_SIZE)
        next_position = ROUND_UP(next_position, RING_SIZE);

    struct entry *entry = entry_at(next_position);
    entry->key = *key;
    entry->previous = *bucket_of(key);
    memcpy(entry->tables, tables, size);
    *bucket_of(key) = next_position;
    next_position += entry_size;
}

static size_t tables_size(const struct axis *axis)
{
    return axis_table_end(axis) - axis->spans;
}

static void compute_and_add(const struct axis *axis, uint8_t *tables)
{
    axis_write(axis, tables);

    /* If another thread is using the cache, skip storing rather than wait. */
    if (tables_size(axis) > LARGEST_TABLES || pthread_rwlock_trywrlock(&lock) != 0)
        return;
    add(&axis->sampling, tables + axis->spans, tables_size(axis));
    pthread_rwlock_unlock(&lock);
}

/*
 * A stack has hundreds of small axes. They are all looked up first, so that those cache misses
 * overlap, and then copied with no lock operation in between, as each would wait for the stores.
 */
static void write_axes(const struct axis_list *axes, uint8_t *tables, bool for_device)
{
    const struct entry *found[COUNT_OF(axes->at)];
    pthread_rwlock_rdlock(&lock);
    for (unsigned i = 0; i < axes->count; i++)
        found[i] = find(&axes->at[i]->sampling);
    for (unsigned i = 0; i < axes->count; i++) {
        const struct axis *axis = axes->at[i];
        if (found[i] && for_device)
            copy_begin(tables + axis->spans, found[i]->tables, tables_size(axis));
        else if (found[i])
            memcpy(tables + axis->spans, found[i]->tables, tables_size(axis));
    }
    if (for_device)
        copy_finish();
    pthread_rwlock_unlock(&lock);

    for (unsigned i = 0; i < axes->count; i++)
        if (!found[i])
            compute_and_add(axes->at[i], tables);
}

void tap_cache_write(const struct axis_list *axes, uint8_t *tables)
{
    write_axes(axes, tables, false);
}

void tap_cache_write_for_device(const struct axis_list *axes, uint8_t *tables)
{
    write_axes(axes, tables, true);
}
