/* What a module keeps of its records beyond their shapes: IDs, deopt values, patchpoints. */
#ifndef SM_REGISTRY_SITES_H
#define SM_REGISTRY_SITES_H

#include "base/error.h"
#include "base/vector.h"

#include <stackmap/index.h>

/* A zeroed list is empty. Once sealed it never changes. */
typedef struct sm_sites {
    SM_VECTOR(sm_site) by_address;
    SM_VECTOR(const sm_site *) by_id;
    SM_VECTOR(sm_location) locations;
    SM_VECTOR(sm_live_out) live_outs;
} sm_sites;

/* The location with its constant taken from the pool. */
sm_location sm_resolved_location(const sm_blob *blob, const sm_record *record, uint32_t index);

/* `statepoint` is NULL for a record that is not one. */
sm_status sm_sites_add(sm_sites *sites, const sm_blob *blob, const sm_record *record,
                       const sm_function *function, const sm_statepoint *statepoint, sm_error *err);
sm_status sm_sites_seal(sm_sites *sites, sm_error *err);

const sm_site *sm_sites_statepoint_at(const sm_sites *sites, uint64_t address);

/* Whether the statepoints at `address` have the same ID and deopt values. */
bool sm_sites_agree(const sm_sites *a, const sm_sites *b, uint64_t address);

/* A caller's array. `count` goes on past `capacity`. */
typedef struct sm_site_results {
    sm_site *items;
    size_t capacity;
    size_t count;
} sm_site_results;

void sm_sites_find_address(const sm_sites *sites, uint64_t address, sm_site_results *results);
void sm_sites_find_id(const sm_sites *sites, uint64_t id, sm_site_results *results);

size_t sm_sites_bytes(const sm_sites *sites);
void sm_sites_fini(sm_sites *sites);

#endif
