/*
 * A hostile collector. Every allocation moves every object to fresh addresses and makes the old
 * ones inaccessible, and a slot that is not a base, or comes twice, ends the program.
 */
#ifndef TESTS_COLLECTOR_H
#define TESTS_COLLECTOR_H

#include <stackmap.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The exit status after "refused STATUS: MESSAGE" on standard output. */
#define GC_REFUSED 3

typedef struct gc_counts {
    uint64_t collections, roots, narrow_roots, objects;
    uint64_t skipped; /* Roots that a check found, and the scan before it did not visit. */
} gc_counts;

extern sm_index *gc_index;

/* Makes and syncs the index, adding handlers to `options`. With `moving` false, never collects. */
void gc_start(sm_index_options options, bool moving);
gc_counts gc_stop(void);

/* Exits with GC_REFUSED unless `status` is SM_OK. */
void gc_require(sm_status status, const sm_error *err);

/* For managed code. All addresses fit in 31 bits, so that narrow pointers can hold them. */
void *gc_alloc(uint64_t pointers, uint64_t words);
void *box(uint64_t value);          /* Eight words: value, value + 1, and so on. */
void *box_in_place(uint64_t value); /* Without a collection. */
void gc_collect(void);

/* A stack object is a count, then that many GC pointers. */

/* If set, it takes the place of each collection. Allocation is safe from several threads. */
extern void (*gc_instead)(void);

/* A collection that scans the stack twice, into one buffer of derived pointers. */
void gc_mark_and_compact(void);

/* The parts of a collection, for tests that scan in their own way. */
void gc_begin_collection(void);
sm_visit_fn gc_visit;
void gc_end_collection(void);

/* Objects that survive so many collections become old, and minor ones leave them alone. */
void gc_set_promotion_age(unsigned age);
void gc_begin_minor_collection(void);
bool gc_stays_young(const void *object, void *data);

/*
 * For the rest of this collection, a root that is visited and has not moved already ends the
 * program. Only those visits are counted. Returns how many roots were visited before.
 */
uint64_t gc_begin_check(void);

#ifdef __cplusplus
}
#endif

#endif
