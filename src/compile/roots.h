/* Turns a statepoint's pairs into distinct places, each with one role, or refuses them. */
#ifndef SM_COMPILE_ROOTS_H
#define SM_COMPILE_ROOTS_H

#include "compile/source.h"

/* Scratch space, reused from site to site. A zeroed one needs only `arch`. */
typedef struct sm_root_sorter {
    const sm_arch *arch;
    SM_VECTOR(struct sm_role) roles;
    SM_VECTOR(sm_general_run) runs;
    SM_VECTOR(uint32_t) storage;
} sm_root_sorter;

/* `*layout` lies in the sorter until its next use. Its `rule` and `frame_size` are left 0. */
sm_status sm_sort_roots(sm_root_sorter *sorter, const sm_call_site *site,
                        sm_general_layout **layout, sm_error *err);

void sm_root_sorter_fini(sm_root_sorter *sorter);

bool sm_has_narrow_root(const sm_general_layout *layout);
bool sm_has_stack_object(const sm_general_layout *layout); /* The head of a chain is none. */

#endif
