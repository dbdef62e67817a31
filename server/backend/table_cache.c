/*
 * Entries are written one after another round a ring, so that the oldest are overwritten first. An
 * entry's *position* counts all the bytes before it, in every lap, and so tells whether it is still
 * there. A hash table holds the position of each bucket's latest entry, and each entry that of the
 * one before it.
 */
#include "backend/table_cache.h"

#include <pthread.h>
#include <string.h>

#include "base/copy.h"
#include "base/metrics.h"

enum {
    RING_SIZE = 8 * MIB, /* enough to scale every length up to 1,000 to 224, with a linear filter */
    LARGEST_TAPS = 96 * KIB,
    LARGEST_MESH = RING_SIZE / 2,
    MESH_BUCKETS = 16, /* which follow those for taps */
    BUCKETS = 4096,
    LONGEST_SEARCH = 8,
};

struct mesh_key {
    struct lens lens;
    struct mesh mesh;
};

union key {
    struct sampling taps;
    struct mesh_key mesh;
};

struct entry {
    union key key;
    uint64_t previous; /* 0 for none */
    _Alignas(TAP_TABLE_ALIGNMENT) uint8_t tables[];
};

static struct metric meshes =
    COUNTER("lens_meshes_total", "Meshes that lenses needed, by where they came from.", "from");

static pthread_rwlock_t lock = PTHREAD_RWLOCK_INITIALIZER;
static _Alignas(struct entry) uint8_t ring[RING_SIZE];
static uint64_t latest[BUCKETS + MESH_BUCKETS];
static uint64_t next_position = RING_SIZE;

static struct entry *entry_at(uint64_t position)
{
    return (struct entry *)(ring + position % RING_SIZE);
}

static uint64_t *bucket_of(const struct sampling *s)
{
    return &latest[(s->inputs + 1021 * (uint64_t)s->scaled) % BUCKETS];
}

static bool has_taps(const struct entry *entry, const void *sampling)
{
    return sampling_equal(&entry->key.taps, sampling);
}

static bool has_mesh(const struct entry *entry, const void *key)
{
    const struct mesh_key *a = &entry->key.mesh, *b = key;
    return lens_equal(&a->lens, &b->lens) && a->mesh.shift == b->mesh.shift &&
           a->mesh.bits == b->mesh.bits && a->mesh.columns == b->mesh.columns &&
           a->mesh.rows == b->mesh.rows;
}

static const struct entry *
find(const uint64_t *bucket, bool (*matches)(const struct entry *, const void *), const void *key)
{
    uint64_t position = *bucket;
    for (int i = 0; i < LONGEST_SEARCH && position && next_position - position <= RING_SIZE; i++) {
        const struct entry *entry = entry_at(position);
        if (matches(entry, key))
            return entry;
        position = entry->previous;
    }
    return NULL;
}

static void add(uint64_t *bucket, const union key *key, const uint8_t *tables, size_t size)
{
    /* If another thread is using the cache, skip storing rather than wait. */
    if (pthread_rwlock_trywrlock(&lock) != 0)
        return;
    const size_t entry_size = sizeof(struct entry) + ROUND_UP(size, _Alignof(struct entry));
    if (next_position % RING_SIZE + entry_size > RING_SIZE)
        next_position = ROUND_UP(next_position, RING_SIZE);

    struct entry *entry = entry_at(next_position);
    entry->key = *key;
    entry->previous = *bucket;
    memcpy(entry->tables, tables, size);
    *bucket = next_position;
    next_position += entry_size;
    pthread_rwlock_unlock(&lock);
}

static size_t tables_size(const struct axis *axis)
{
    return axis_table_end(axis) - axis->spans;
}

static void compute_and_add(const struct axis *axis, uint8_t *tables)
{
    axis_write(axis, tables);
    if (tables_size(axis) <= LARGEST_TAPS)
        add(bucket_of(&axis->sampling), &(union key){.taps = axis->sampling}, tables + axis->spans,
            tables_size(axis));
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
        found[i] = find(bucket_of(&axes->at[i]->sampling), has_taps, &axes->at[i]->sampling);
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

static void write_mesh(const struct lens *lens, const struct mesh *mesh, uint8_t *tables,
                       bool for_device)
{
    const union key key = {.mesh = {*lens, *mesh}};
    const size_t size = mesh_table_size(mesh);
    uint64_t *bucket = &latest[BUCKETS + (uint64_t)(int64_t)(64 * lens->centre[0]) % MESH_BUCKETS];

    pthread_rwlock_rdlock(&lock);
    const struct entry *found = find(bucket, has_mesh, &key.mesh);
    if (found && for_device)
        copy_for_device(tables + mesh->table, found->tables, size);
    else if (found)
        memcpy(tables + mesh->table, found->tables, size);
    pthread_rwlock_unlock(&lock);

    metric_add(&meshes, LABELS(found ? "cache" : "computed"), 1);
    if (found)
        return;
    lens_write_mesh(lens, mesh, tables);
    if (size <= LARGEST_MESH)
        add(bucket, &key, tables + mesh->table, size);
}

static void axes_for_host(const struct axis_list *axes, uint8_t *tables)
{
    write_axes(axes, tables, false);
}

static void axes_for_device(const struct axis_list *axes, uint8_t *tables)
{
    write_axes(axes, tables, true);
}

static void mesh_for_host(const struct lens *lens, const struct mesh *mesh, uint8_t *tables)
{
    write_mesh(lens, mesh, tables, false);
}

static void mesh_for_device(const struct lens *lens, const struct mesh *mesh, uint8_t *tables)
{
    write_mesh(lens, mesh, tables, true);
}

const struct table_writer cached_tables = {axes_for_host, mesh_for_host};
const struct table_writer cached_tables_for_device = {axes_for_device, mesh_for_device};
