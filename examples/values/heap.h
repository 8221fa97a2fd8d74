/* The collector of the modules in docs/values.md. Each allocation moves every object. */
#ifndef VALUES_HEAP_H
#define VALUES_HEAP_H

#include <stackmap/managed.h>
#include <stdbool.h>
#include <stdint.h>

typedef uintptr_t word;

/* An object starts with this header. So many `values` follow it, and then its other words. */
#define HEADER(values, words) ((word)(words) << 32 | (word)(values) << 2 | 1)
#define WEAK 2 /* In a header: its values keep nothing alive. */

typedef struct box {
    word header, number;
} box;

void collect(void);

/* It collects, and gives an object whose other words are zero. */
void SM_GC *allocate(word header);

/* Objects are taken from here. A collection sets it afresh, with room for a few. */
extern struct nursery {
    word start, next, limit;
} nursery;

/* If it is set, only the nursery's objects move. An older one that points there is remembered. */
extern bool is_generational;
SM_LEAF void remember(word old_object);

/* For the collector's side of a module: where an object goes, and which one holds an address. */
word move(word object);
word start_of(word address);

/* A module may have its own of these two. The first is given each root and field that is not 0. */
word update(word value);
void visit_object(void *object, void *data);

long run(void);

static inline box SM_GC *make_box(word number)
{
    box SM_GC *made = allocate(HEADER(0, 2));
    made->number = number;
    return made;
}

#endif
