/*
 * The shapes of a module's recent records. Programs repeat few layouts, and comparing a record's
 * bytes costs a fraction of building its shape. A zeroed memo remembers nothing.
 */
#ifndef SM_REGISTRY_SHAPE_MEMO_H
#define SM_REGISTRY_SHAPE_MEMO_H

#include "base/hash.h"
#include "format/layout.h"
#include "table/shape_pool.h"

#define SM_LARGEST_MEMO 4096

typedef struct sm_remembered_shape {
    const uint8_t *record;
    const sm_shape *shape;
    uint64_t stack_size;
    sm_shape_id id;
    uint8_t version;
} sm_remembered_shape;

typedef struct sm_shape_memo {
    sm_remembered_shape *places;
    size_t mask;
} sm_shape_memo;

static inline bool sm_shape_memo_init(sm_shape_memo *memo, size_t record_count)
{
    size_t count = 1;
    while (count < sm_min(record_count, SM_LARGEST_MEMO))
        count *= 2;
    *memo = (sm_shape_memo){calloc(count, sizeof(sm_remembered_shape)), count - 1};
    return memo->places;
}

/* Where this site's shape is or would be. It goes by the offset of every other location. */
SM_INLINE sm_remembered_shape *sm_shape_memo_place(const sm_shape_memo *memo,
                                                   const sm_call_site *site)
{
    const sm_record *record = site->record;
    size_t size = sm_location_size(record->version);
    uint64_t hash =
        (site->stack_size << 24 ^ (uint64_t)site->rule->saved << 16) + record->location_count;
    for (size_t i = 3; i < record->location_count; i += 2)
        hash =
            hash * 33 + sm_load(record->data + SM_RECORD_HEAD_SIZE + (i + 1) * size - 4, 4, false);
    return &memo->places[sm_hash_word(0, hash) & memo->mask];
}

/* Both records have the default ID, so they can differ only after their instruction offsets. */
SM_INLINE bool sm_shape_memo_holds(const sm_remembered_shape *place, const sm_call_site *site)
{
    const sm_record *record = site->record;
    const size_t from = SM_RECORD_HEAD_SIZE - 4;
    size_t compared =
        sm_live_outs_offset(record->version, record->location_count) + SM_LIVE_OUT_HEAD_SIZE - from;
    return place->record && place->version == record->version &&
           place->stack_size == site->stack_size &&
           sm_load(place->record + from, 4, false) == sm_load(record->data + from, 4, false) &&
           memcmp(place->record + from, record->data + from, compared) == 0 &&
           place->shape->zone == site->address >> 32 &&
           sm_rules_are_equal(&place->shape->rule, site->rule);
}

#endif
