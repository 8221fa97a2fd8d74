/* What each program sees: GC pointers, an inline allocator, and with -DPOLLS a poll. */
#ifndef SM_BENCH_HEAP_H
#define SM_BENCH_HEAP_H

#include <stackmap/managed.h>

#ifdef __cplusplus
extern "C" {
#endif

SM_MANAGED_CALLBACKS;

#define NOINLINE __attribute__((noinline))
#define HIDDEN __attribute__((visibility("hidden")))
typedef unsigned long word;

/* An object is a header, then its GC pointers, then the rest. Odd "pointers" are integers. */
#define HEADER(kind, pointers, words) \
    ((word)(words) << 36 | (word)(pointers) << 8 | (word)(kind) << 1 | 1)
#define KIND(object) ((object)->header >> 1 & 127)
#define NEW(type, kind, pointers) ((type SM_GC *)allocate(kind, pointers, sizeof(type) / 8))

extern HIDDEN word heap_next, heap_limit, free_lists[];
extern HIDDEN int stop_wanted;
__attribute__((cold)) void SM_GC *refill(word words);
void serve_poll(void);
__attribute__((noreturn)) void out_of_bounds(void);

#ifdef POLLS
SM_POLL
{
    if (__atomic_load_n(&stop_wanted, __ATOMIC_RELAXED))
        serve_poll();
}
#endif

/* The caller fills in every GC pointer before its next call. */
static inline __attribute__((always_inline)) void SM_GC *allocate(word kind, word pointers,
                                                                  word words)
{
    word SM_GC *object;
#ifdef BOEHM
    word size = (words + 1) / 2, first = size < 16 ? free_lists[size] : 0;
    if (__builtin_expect(!first, 0))
        object = (word SM_GC *)refill(words);
    else
        object = (word SM_GC *)first, free_lists[size] = *object;
#else
    word start = heap_next, end = start + 8 * words;
    if (__builtin_expect(end > heap_limit, 0))
        object = (word SM_GC *)refill(words);
    else
        heap_next = end, object = (word SM_GC *)start;
#endif
    *object = HEADER(kind, pointers, words);
    return object;
}

static inline word next_random(word x)
{
    return x * 6364136223846793005 + 1442695040888963407;
}

#define CHECKED(array, i) \
    (array)->at[__builtin_expect((word)(i) < (array)->length, 1) ? (i) : (out_of_bounds(), 0)]

/* Its length lies where a GC pointer would, so it is stored as an odd number. */
typedef struct {
    word header, odd : 1, length : 63;
    void SM_GC *at[];
} Vector;

/* A loop would get a poll, with the rest of the vector unset. */
static inline Vector SM_GC *new_vector(word length)
{
    Vector SM_GC *made = (Vector SM_GC *)allocate(0, length + 1, length + 2);
    made->odd = 1, made->length = length;
    __builtin_memset(made->at, 0, 8 * length);
    return made;
}

#ifdef __cplusplus
}
#endif

#endif
