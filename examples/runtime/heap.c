/*
 * Objects start in the nursery. A *minor* collection copies its survivors to the old space, and
 * skips the frames that have not run since the last one. A *major* collection copies everything.
 */
#include "runtime.h"

#include <string.h>

#define NURSERY_BYTES (64 << 10)
#define OLD_BYTES (8 << 20)
#define MINORS_A_MAJOR 50

/* Stands just before each object. */
typedef struct header {
    void *moved_to;
    struct header *next_remembered;
    uint16_t pointers, words;
    atomic_bool is_remembered;
} header;

static _Alignas(header) char nursery[NURSERY_BYTES], old_spaces[2][OLD_BYTES];
static atomic_size_t nursery_used;
static char *old = old_spaces[0], *old_end = old_spaces[0];

/* The old objects that may point into the nursery. */
static header *_Atomic remembered;

typedef struct collection {
    char *condemned; /* The old space that a major collection empties; or NULL. */
    uint64_t stack_roots;
} collection;

static size_t size_for(uint64_t words)
{
    return sizeof(header) + words * sizeof(void *);
}

static bool lies_in(const void *object, const char *space, size_t bytes)
{
    return space && (uintptr_t)object - sizeof(header) - (uintptr_t)space < bytes;
}

static void *forward(const collection *gc, void *object)
{
    if (!lies_in(object, nursery, NURSERY_BYTES) && !lies_in(object, gc->condemned, OLD_BYTES))
        return object;
    header *head = (header *)object - 1;
    if (!head->moved_to) {
        size_t size = size_for(head->words);
        if (size > (size_t)(old + OLD_BYTES - old_end))
            rt_die("the heap is full");
        head->moved_to = (header *)memcpy(old_end, head, size) + 1;
        old_end += size;
    }
    return head->moved_to;
}

static void forward_fields(const collection *gc, header *head)
{
    void **fields = (void **)(head + 1);
    for (size_t i = 0; i < head->pointers; i++)
        fields[i] = forward(gc, fields[i]);
}

static void forward_slots(void **const *slots, size_t count, void *data)
{
    collection *gc = data;
    for (size_t i = 0; i < count; i++)
        *slots[i] = forward(gc, *slots[i]);
    gc->stack_roots += count;
}

/* Every survivor goes to the old space. */
static bool stays_young(const void *object, void *data)
{
    (void)data;
    return lies_in(object, nursery, NURSERY_BYTES);
}

/* A minor collection moves no old object, so it may skip the frames that hold only those. */
static void scan_stacks(collection *gc)
{
    sm_scan_options options = {
        .size = sizeof options, .flags = SM_SCAN_LEAVE_MARKS, .stays_young = stays_young};
    if (!gc->condemned)
        options.flags |= SM_SCAN_STOP_AT_MARK;
    sm_error err;
    rt_require(sm_world_scan_with(rt_world, rt_index, NULL, &options, forward_slots, gc, &err),
               &err);
}

static void collect(void *unused)
{
    (void)unused;
    /* Several threads can find the nursery full at once, and the first has emptied it. */
    if (nursery_used <= NURSERY_BYTES)
        return;

    collection gc = {0};
    if (rt_count.minor_collections >= (rt_count.major_collections + 1) * MINORS_A_MAJOR) {
        gc.condemned = old;
        old = old_end = old_spaces[old == old_spaces[0]];
    }
    char *unscanned = old_end;
    for (header *head = atomic_exchange(&remembered, NULL); head; head = head->next_remembered) {
        head->is_remembered = false;
        if (!gc.condemned)
            forward_fields(&gc, head);
    }
    sm_error err;
    rt_require(sm_scan_globals(rt_index, forward_slots, &gc, &err), &err);
    scan_stacks(&gc);
    for (; unscanned < old_end; unscanned += size_for(((header *)unscanned)->words))
        forward_fields(&gc, (header *)unscanned);

    /* A pointer that was missed now leads to rubbish, and is soon noticed. */
    memset(nursery, 0xdb, NURSERY_BYTES);
    if (gc.condemned)
        memset(gc.condemned, 0xdb, OLD_BYTES);
    nursery_used = 0;
    *(gc.condemned ? &rt_count.major_collections : &rt_count.minor_collections) += 1;
    *(gc.condemned ? &rt_count.major_roots : &rt_count.minor_roots) += gc.stack_roots;
}

void *rt_alloc(uint64_t pointers, uint64_t words)
{
    if (pointers > words || words > (NURSERY_BYTES - sizeof(header)) / sizeof(void *))
        rt_die("an object is too large");
    size_t size = size_for(words), at;
    while ((at = atomic_fetch_add(&nursery_used, size)) + size > NURSERY_BYTES)
        sm_world_stop(rt_world, collect, NULL);

    header *head = memset(nursery + at, 0, size);
    head->pointers = (uint16_t)pointers;
    head->words = (uint16_t)words;
    return head + 1;
}

void rt_store(void **object, uint64_t field, void *value)
{
    object[field] = value;
    header *head = (header *)object - 1;
    if (!lies_in(object, nursery, NURSERY_BYTES) && !atomic_exchange(&head->is_remembered, true))
        head->next_remembered = atomic_exchange(&remembered, head);
}
