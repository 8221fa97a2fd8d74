/* The globals of all modules, in a form that sm_scan_globals() can read with no lock. */
#ifndef SM_INDEX_GLOBALS_H
#define SM_INDEX_GLOBALS_H

#include "registry/registry.h"

/* An object that could be closed. */
typedef struct sm_closable {
    sm_fingerprint fingerprint;
    uint64_t address;
} sm_closable;

/* Those of the loaded objects, as of one sync. Objects can share a variable, so they are merged. */
typedef struct sm_loaded_globals {
    sm_retiree retiree;
    const uintptr_t *end_of_list; /* As in os/loader.h. */
    const sm_module *unknown; /* One that has globals, and no list of them that could be found. */
    size_t run_count, closable_count;
    sm_closable *closable;
    sm_listed_run runs[];
} sm_loaded_globals;

/* An added module that has globals. One that is unlinked still leads on, for a reader. */
typedef struct sm_globals_link {
    const sm_module *module;
    _Atomic(struct sm_globals_link *) next, *to_this;
} sm_globals_link;

/* A zeroed one is empty. Readers enter the registry's epoch, and the calls below need its lock. */
typedef struct sm_globals {
    _Atomic(sm_loaded_globals *) loaded; /* NULL before a sync, and while one changes things. */
    _Atomic(sm_globals_link *) added;
} sm_globals;

void sm_globals_forget_loaded(sm_globals *globals, sm_registry *registry);
sm_status sm_globals_merge_loaded(sm_globals *globals, sm_registry *registry,
                                  const uintptr_t *end_of_list, sm_error *err);

void sm_globals_add(sm_globals *globals, sm_globals_link *link, const sm_module *module);
void sm_globals_remove(sm_globals_link *link);

#endif
