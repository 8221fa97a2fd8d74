#include "table/table.h"

#include "base/hash.h"

#include <sys/mman.h>

/* In tenths of an entry per bucket. As built, one entry in 50 is not in its home bucket. */
#define BUILT_LOAD 48
#define FULLEST_LOAD 54
#define EMPTIEST_LOAD 8

/* A small table is sparse, so that nearly every entry is in its own slot. */
#define FEWEST_BUCKETS 64
#define MOST_SMALL_BUCKETS 1024
#define SMALL_LOAD 10

#define FIRST_MULTIPLIER 0x9e3779b1U
#define FEWEST_STEPS 64
#define HUGE_PAGE (UINT64_C(2) << 20)

#define RELAXED(object) atomic_load_explicit(&(object), memory_order_relaxed)
#define PUBLISH(object, value) atomic_store_explicit(&(object), value, memory_order_release)

static uint32_t next_bucket(const sm_table *table, uint32_t bucket)
{
    return bucket + 1 == table->bucket_count ? 0 : bucket + 1;
}

static uint32_t home_of(const sm_table *table, uint64_t address)
{
    return (uint32_t)(sm_table_slot(table->hash, (uint32_t)address) / SM_BUCKET_ENTRIES);
}

/* The entry's index among all the table's, or SIZE_MAX. */
SM_INLINE size_t locate(const sm_table *table, uint64_t address, uint64_t *entry)
{
    uint32_t bucket = home_of(table, address);
    for (uint32_t left = table->bucket_count; left; left--) {
#pragma GCC unroll 8
        for (size_t i = 0; i < SM_BUCKET_ENTRIES; i++) {
            *entry = atomic_load_explicit(&table->buckets[bucket].entries[i], memory_order_acquire);
            if (sm_entry_key(*entry) == (uint32_t)address && *entry &&
                sm_entry_step(table->steps, *entry)->zone == address >> 32)
                return (size_t)bucket * SM_BUCKET_ENTRIES + i;
        }
        if (!RELAXED(table->passed[bucket]))
            break;
        bucket = next_bucket(table, bucket);
    }
    return SIZE_MAX;
}

uint64_t sm_table_search(const sm_table *table, uint64_t address)
{
    uint64_t entry;
    return locate(table, address, &entry) == SIZE_MAX ? 0 : entry;
}

static void count_passing(sm_table *table, uint32_t bucket, int change)
{
    table->passes += (size_t)change;
    uint8_t count = RELAXED(table->passed[bucket]);
    if (count != UINT8_MAX)
        PUBLISH(table->passed[bucket], (uint8_t)(count + change));
}

static uint64_t distance_from(const sm_span *span, uint64_t address)
{
    uint64_t start = RELAXED(span->start);
    uint64_t end = RELAXED(span->end);
    if (address < start)
        return start - address;
    return address < end ? 0 : address + 1 - end;
}

static void stretch(sm_span *span, uint64_t start, uint64_t end)
{
    uint64_t old_end = RELAXED(span->end);
    PUBLISH(span->start, old_end ? sm_min(start, RELAXED(span->start)) : start);
    PUBLISH(span->end, sm_max(end, old_end));
}

/* Covers the address at the least cost. A reader that sees half a change only looks ahead less. */
static void cover(sm_span spans[2], uint64_t address)
{
    uint64_t to_first = RELAXED(spans[0].end) ? distance_from(&spans[0], address) : 0;
    uint64_t to_second = RELAXED(spans[1].end) ? distance_from(&spans[1], address) : 0;
    uint64_t between = sm_min(distance_from(&spans[0], RELAXED(spans[1].start)),
                              distance_from(&spans[1], RELAXED(spans[0].start)));
    if (between < sm_min(to_first, to_second)) {
        stretch(&spans[0], RELAXED(spans[1].start), RELAXED(spans[1].end));
        PUBLISH(spans[1].end, 0);
        to_second = 0;
    }
    stretch(&spans[to_second < to_first], address, address + 1);
}

SM_INLINE void place(sm_table *table, uint64_t entry)
{
    uint64_t slot = sm_table_slot(table->hash, sm_entry_key(entry));
    table->count++;
    for (uint32_t bucket = (uint32_t)(slot / SM_BUCKET_ENTRIES);;
         bucket = next_bucket(table, bucket)) {
        for (size_t i = 0; i < SM_BUCKET_ENTRIES; i++) {
            _Atomic uint64_t *vacancy =
                &table->buckets[bucket].entries[(slot + i) % SM_BUCKET_ENTRIES];
            if (!RELAXED(*vacancy)) {
                PUBLISH(*vacancy, entry);
                return;
            }
        }
        count_passing(table, bucket, +1);
    }
}

void sm_table_insert(sm_table *table, uint64_t address, sm_shape_id id)
{
    if (distance_from(&table->spans[0], address) && distance_from(&table->spans[1], address))
        cover(table->spans, address);
    place(table, sm_make_entry(address, id, sm_step_words(&table->steps[id])));
}

void sm_table_erase(sm_table *table, uint64_t address)
{
    uint64_t entry;
    size_t at = locate(table, address, &entry);
    if (at == SIZE_MAX)
        return;
    PUBLISH(table->buckets[at / SM_BUCKET_ENTRIES].entries[at % SM_BUCKET_ENTRIES], 0);
    table->count--;
    uint32_t bucket = home_of(table, address);
    for (; bucket != at / SM_BUCKET_ENTRIES; bucket = next_bucket(table, bucket))
        count_passing(table, bucket, -1);
}

static uint64_t buckets_for(uint64_t entries)
{
    uint64_t sparse = FEWEST_BUCKETS;
    while (sparse < MOST_SMALL_BUCKETS && sparse * SMALL_LOAD < entries * 10)
        sparse *= 2;
    return sm_max(sparse, entries * 10 / BUILT_LOAD + 1);
}

/* Code at a regular stride can fall into few buckets. Chance alone gives under half of this. */
static bool is_clustered(const sm_table *table)
{
    return table->passes > table->count / 8 + 8 && table->count >= table->count_to_try;
}

bool sm_table_suits(const sm_table *table, size_t entries, size_t steps)
{
    uint64_t buckets = table->bucket_count;
    uint64_t fullest = buckets < MOST_SMALL_BUCKETS ? SMALL_LOAD : FULLEST_LOAD;
    uint64_t emptiest = buckets <= MOST_SMALL_BUCKETS ? 1 : EMPTIEST_LOAD;
    return steps <= table->step_count && entries * 10 <= buckets * fullest &&
           (entries * 10 >= buckets * emptiest || buckets == FEWEST_BUCKETS) &&
           !is_clustered(table);
}

static sm_table *allocate(uint64_t buckets, uint64_t steps)
{
    if (buckets > UINT32_MAX / SM_BUCKET_ENTRIES)
        return NULL;
    size_t steps_at = sizeof(sm_table) + (buckets + 1) * sizeof(sm_bucket);
    size_t passed_at = steps_at + steps * sizeof(sm_step);
    size_t bytes = sm_align_up(passed_at + buckets, SM_CACHE_LINE);

    void *memory;
    if (posix_memalign(&memory, bytes < HUGE_PAGE ? SM_CACHE_LINE : HUGE_PAGE, bytes) != 0)
        return NULL;
    /* A collection finds the TLB as cold as the caches. */
    if (bytes >= HUGE_PAGE)
        madvise(memory, bytes & ~(HUGE_PAGE - 1), MADV_HUGEPAGE);
    memset(memory, 0, bytes);

    sm_table *table = memory;
    table->buckets = (sm_bucket *)(table + 1);
    table->steps = (sm_step *)((char *)memory + steps_at);
    table->passed = (_Atomic uint8_t *)((char *)memory + passed_at);
    table->bucket_count = (uint32_t)buckets;
    table->hash = (sm_table_hash){FIRST_MULTIPLIER, (uint32_t)buckets * SM_BUCKET_ENTRIES, 0};
    if (buckets <= MOST_SMALL_BUCKETS)
        table->hash.shift = 32 - (uint32_t)__builtin_ctz(table->hash.slot_count);
    table->step_count = (uint32_t)steps;
    table->bytes = bytes;
    return table;
}

/* One large module gets an exact fit. Many small ones get room to grow, which amortises copies. */
sm_table *sm_table_resize(const sm_table *old, size_t entries, size_t steps)
{
    uint64_t room = sm_max(entries, old && entries > old->count ? old->count + old->count / 2 : 0);
    uint64_t step_room = sm_max(steps, FEWEST_STEPS);
    if (old)
        step_room = steps <= old->step_count ? old->step_count
                                             : sm_max(steps, (uint64_t)old->step_count * 2);
    sm_table *table = allocate(buckets_for(room), step_room);
    if (!table || !old)
        return table;

    table->hash.multiplier = old->hash.multiplier;
    if (is_clustered(old))
        table->hash.multiplier = (uint32_t)sm_hash_word(0, old->hash.multiplier) | 1;
    memcpy(table->steps, old->steps, old->step_count * sizeof(sm_step));
    for (size_t bucket = 0; bucket < old->bucket_count; bucket++) {
        for (size_t i = 0; i < SM_BUCKET_ENTRIES; i++) {
            uint64_t entry = RELAXED(old->buckets[bucket].entries[i]);
            if (!entry)
                continue;
            cover(table->spans,
                  (uint64_t)sm_entry_step(old->steps, entry)->zone << 32 | sm_entry_key(entry));
            place(table, entry);
        }
    }
    /* Addresses that differ only in their zones cluster under every multiplier. */
    if (is_clustered(old) && is_clustered(table))
        table->count_to_try = table->count + table->count / 2;
    return table;
}

void sm_table_destroy(sm_table *table)
{
    free(table);
}
