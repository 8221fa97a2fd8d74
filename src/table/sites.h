/*
 * A *site* is a record that says more than a layout does: a statepoint with an ID or deopt values,
 * a stackmap or a patchpoint. A table holds its sites in order of key, at a few bytes each.
 * Checkpoints come first, and let a search skip most of them. docs/format.md has the bytes.
 *
 * A site's *values* are its locations (a statepoint's deopt values only), its live-outs and, if
 * positions are kept, its roots' locations as the record lists them. They are packed into the site,
 * unless the map is *lent*: it then stays in memory as long as the table, and the site only says
 * where its record is.
 */
#ifndef SM_TABLE_SITES_H
#define SM_TABLE_SITES_H

#include "base/output.h"

#include <stackmap/index.h>

typedef struct sm_site_list {
    const uint8_t *bytes; /* Aligned to 4. */
    size_t size;
    size_t count;
} sm_site_list;

/* The blobs of a lent map. Empty if the map is not lent. */
typedef struct sm_lent_blobs {
    sm_blob *items;
    size_t count;
} sm_lent_blobs;

typedef struct sm_site_record {
    uint64_t key;
    uint64_t id, stack_size;
    uint32_t instruction_offset;
    uint32_t location_count, live_out_count;
    bool is_statepoint;
    sm_bytes values;     /* Packed; or the numbers of a lent blob, and of a word in it. */
    uint64_t array_word; /* Where a lookup writes its arrays, among those of the table's sites. */
} sm_site_record;

static inline uint64_t sm_site_array_words(const sm_site_record *site)
{
    return site->location_count * (sizeof(sm_location) / 8) + (site->live_out_count + 1) / 2;
}

#define SM_SITES_A_CHECKPOINT 8

typedef struct sm_site_checkpoint {
    uint32_t previous_key; /* The key from which the distance at `offset` counts. */
    uint32_t offset;
    uint32_t array_word;
} sm_site_checkpoint;

static inline size_t sm_site_checkpoints_for(size_t count)
{
    return (count + SM_SITES_A_CHECKPOINT - 1) / SM_SITES_A_CHECKPOINT;
}

/* The bits below the location count, in a site's second number. */
enum {
    SM_SITE_IS_STATEPOINT = 1,
    SM_SITE_HAS_ID = 2,
    SM_SITE_HAS_MORE = 4, /* Live-outs, or its roots' locations. */
    SM_SITE_COUNT_SHIFT = 3,
};

/* A packed location's first number: its kind, whether its size is not 8, and its register. */
enum {
    SM_VALUE_KIND_MASK = 7,
    SM_VALUE_HAS_SIZE = 8,
    SM_VALUE_REGISTER_SHIFT = 4,
};

/* Goes through sites in order. */
typedef struct sm_site_iterator {
    sm_reader in;
    sm_site_record site;
} sm_site_iterator;

/* The next site that it gives is the one with this number, which may be the count. */
sm_site_iterator sm_sites_from_number(sm_site_list sites, size_t number);

/* It starts a few sites before `key`. */
sm_site_iterator sm_sites_near(sm_site_list sites, uint64_t key);

bool sm_next_site(sm_site_iterator *sites);
bool sm_next_site_at(sm_site_iterator *sites, uint64_t key);

/* Finds the statepoint among the sites at `key`. */
bool sm_sites_statepoint(sm_site_list sites, uint64_t key, sm_site_record *site);

/* Gives a site's values in order. */
typedef struct sm_site_values {
    sm_reader in;
    const sm_blob *blob; /* NULL if the values are packed. */
    sm_record record;
    uint32_t next_location, next_live_out;
} sm_site_values;

/* False if a lent record is no longer there, as when another library has taken the map's place. */
bool sm_open_site_values(sm_site_values *values, sm_lent_blobs lent, const sm_site_record *site);
sm_location sm_next_site_location(sm_site_values *values);
sm_live_out sm_next_site_live_out(sm_site_values *values);

/* For a statepoint's values that were just opened. It has no live-outs. */
void sm_skip_to_site_roots(sm_site_values *values, const sm_site_record *site);

/* After that: whether sm_next_site_location() has another root's location to give. */
static inline bool sm_site_has_root_left(const sm_site_values *values)
{
    return values->blob ? values->next_location < values->record.location_count
                        : sm_reader_left(&values->in);
}

/* Whether two sites have the same ID and values. */
bool sm_sites_agree(sm_lent_blobs lent_a, const sm_site_record *a, sm_lent_blobs lent_b,
                    const sm_site_record *b);

/* The location with its constant taken from the pool. */
sm_location sm_resolved_location(const sm_blob *blob, const sm_record *record, uint32_t index);

#endif
