#ifndef SM_INDEX_INDEX_H
#define SM_INDEX_INDEX_H

#include "index/globals.h"
#include "index/scan_table.h"
#include "profile/recorder.h"
#include "registry/registry.h"
#include "unwind/rule_cache.h"
#include "unwind/verify.h"

/* What every scan reads comes first, since a cold one waits for each line that it touches. */
struct sm_index {
    uint64_t pc_mask;            /* The bits of a return address that are not its signature. */
    uint64_t stack_ends[2];      /* Where sm_enter's callee and makecontext's function return to. */
    _Atomic uint64_t generation; /* Of `foreign_rules`. */
    _Atomic uint64_t newest_foreign_lines; /* Only for fetching early. */
    sm_recorder *recorder;                 /* If frames are counted. */
    uint8_t kernel;                        /* The one that runs: the stepper, portable or AVX2. */
    bool has_memory_tags;
    bool vets_foreign_frames;
    _Atomic bool has_left_marks; /* Or has been asked to. */
    bool is_audited;             /* It has a ledger. */
    _Atomic bool lacks_map;      /* It never had one, and is not waiting for one. */
    uint16_t owner;              /* Of its marks. */
    uint16_t mark_spacing;       /* The fewest bytes of stack before a mark, and after it. */
    sm_scan_tables tables;

    sm_registry registry;
    sm_globals globals;
    sm_index_options options;
    uint64_t reenter_return;            /* 0 in another process, whose frames are all unwound. */
    uint64_t relays_start, relays_size; /* Likewise. */
    bool is_under_memcheck;
    _Atomic bool was_synced;
    sm_verifier *verifier;
    struct sm_ledger *ledger; /* In verify mode. */

    /* What the last sync saw of the loader. */
    struct {
        uint64_t serial;
        bool is_complete; /* It left nothing to try again. */
        sm_loader_counts counts;
        const sm_module *refused;
    } synced;

    sm_rule_cache foreign_rules;
};

/* An index with no module, no kernel and no stack ends. NULL when out of memory. */
sm_index *sm_index_allocate(const sm_arch *arch, const sm_index_options *options);
void sm_index_free(sm_index *index);

/* For an index that `lacks_map`. */
sm_status sm_index_explain_no_map(const sm_index *index, sm_error *err);

/* These need the lock held. */

/* A loaded object comes and goes with its scan tables. A failure publishes nothing. */
sm_status sm_index_publish_loaded(sm_index *index, sm_module *module, sm_error *err);
void sm_index_retire_loaded(sm_index *index, sm_module *module);

/* Call it once a module is retired, in case the cache of foreign rules has any of its frames. */
void sm_index_forget_frames(sm_index *index, const sm_module *module);

/* sm_index_get_stats(), which libstackmap-inspect needs for an index of its own making. */
void sm_index_measure(sm_index *index, sm_index_stats *stats);

#endif
