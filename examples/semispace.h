/* A small copying collector whose stack roots come from libstackmap. Copy it and change it. */
#ifndef SEMISPACE_H
#define SEMISPACE_H

#include <stackmap.h>

typedef struct gc_config {
    size_t space_bytes; /* Of each half of the heap; a multiple of the page size. */
    bool stress;        /* Collect at every allocation, and make the old half inaccessible. */
    void (*before_collection)(sm_index *index); /* May be NULL. */
} gc_config;

typedef struct gc_totals {
    uint64_t allocations, collections, roots, bytes_copied;
} gc_totals;

/* Returns the index, to which a JIT can add its code. */
sm_index *gc_start(gc_config config);
gc_totals gc_stop(void);

/* `words` zeroed words, of which the first `pointers` hold GC pointers. May move every object. */
void *gc_alloc(uint64_t pointers, uint64_t words);

/* Prints the message and exits. */
_Noreturn void gc_die(const char *message);

#endif
