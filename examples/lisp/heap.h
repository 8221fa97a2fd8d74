/* A Lisp's values and its heap, in managed C. */
#ifndef LISP_HEAP_H
#define LISP_HEAP_H

#include <stackmap/managed.h>
#include <stdbool.h>
#include <stdint.h>

SM_TAGGED_VALUES;

/* An odd value is an integer, and null is the empty list. Any other is an object. */
typedef struct object SM_GC *value;

typedef enum kind {
    PAIR = 1, /* Its head and its tail. */
    SYMBOL,   /* The number of its name, and its global value. */
    CLOSURE,  /* Its parameters and body, and its environment. */
    BUILTIN,  /* Its number, and nothing. */
} kind;

struct object {
    uintptr_t header; /* Its kind; or while the collector runs, its new address. */
    value first, second;
};

/* Integers, as a collection takes the rest of the nursery away. */
extern struct nursery {
    uintptr_t start, end, next, limit;
} nursery;

/* With `stress`, each allocation collects. */
void start_heap(bool stress);
void report_heap(void);
_Noreturn SM_LEAF void fail(const char *message, const char *detail);

/* It leaves room for one object, even past the limit. */
void collect(void);
SM_LEAF void remember(uintptr_t old_object);

static inline value make(kind type, value first, value second)
{
    if (__builtin_expect(nursery.next + sizeof(struct object) > nursery.limit, 0))
        collect();
    value made = (value)nursery.next;
    nursery.next += sizeof(struct object);
    *made = (struct object){type, first, second};
    return made;
}

/* The write barrier. A new object needs none. */
static inline void set_second(value object, value second)
{
    object->second = second;
    if ((uintptr_t)object - nursery.start >= nursery.end - nursery.start)
        remember((uintptr_t)object);
}

#endif
