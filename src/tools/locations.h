/* A record's locations: as text, as JSON, and sorted into the roles that a scan gives them. */
#ifndef SM_TOOLS_LOCATIONS_H
#define SM_TOOLS_LOCATIONS_H

#include "tools/subject.h"

/* With its constant taken from the pool. */
sm_location site_location(const site *at, uint32_t index);

/* "rbx", "rsp+8" for an address, "[rsp+8]" for what is there, or a number. */
void put_location(sm_cpu cpu, sm_location location);

/* The members of an object that the caller has opened. */
void json_location_members(sm_cpu cpu, sm_location location);
void json_location(const char *key, sm_cpu cpu, sm_location location);
void json_live_outs(sm_cpu cpu, const sm_record *record);

typedef enum role_kind {
    ROLE_ROOT,
    ROLE_DERIVED,
    ROLE_OBJECT,
} role_kind;

typedef struct role {
    role_kind kind;
    sm_location where;
    sm_location base;       /* Of a derived pointer. */
    uint32_t count, stride; /* Of a long run of roots, which starts at `where`; otherwise 0. */
} role;

/*
 * A statepoint's distinct places, in the order of their kinds. A place that is a base anywhere is a
 * root, and constants are left out. The array is valid until the next call.
 */
size_t site_roles(const site *at, const role **roles);

/* How many have this role. Each lane of a vector counts. */
size_t count_places(const subject *shown, const site *at, role_kind kind);

#endif
