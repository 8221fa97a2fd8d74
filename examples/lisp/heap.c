/*
 * A *minor* collection copies the nursery's survivors to the old space, and skips the frames that
 * have not run since the last one. A *major* one copies everything. No function here has a GC
 * pointer, so all are plain C.
 */
#include "heap.h"

#include <stackmap.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    NURSERY_OBJECTS = 1 << 13,
    OLD_OBJECTS = 1 << 20,
    MOST_REMEMBERED = 1 << 10,
    MINORS_A_MAJOR = 64,
};

typedef struct cell {
    uintptr_t header, fields[2];
} cell;

struct nursery nursery;
static cell young[NURSERY_OBJECTS], spaces[2][OLD_OBJECTS];
static cell *old = spaces[0], *old_end = spaces[0];
static cell *condemned; /* The old space that a major collection empties; or NULL. */

/* If these overflow, the next collection is a major one. */
static cell *remembered[MOST_REMEMBERED];
static size_t remembered_count;

static sm_index *roots;
static struct {
    unsigned long collections, roots;
} minors, majors;

void fail(const char *message, const char *detail)
{
    fprintf(stderr, "lisp: %s%s\n", message, detail);
    exit(EXIT_FAILURE);
}

void remember(uintptr_t old_object)
{
    if (remembered_count < MOST_REMEMBERED)
        remembered[remembered_count] = (cell *)old_object;
    remembered_count++;
}

static uintptr_t forward(uintptr_t bits)
{
    bool moves = bits - (uintptr_t)young < sizeof young ||
                 (condemned && bits - (uintptr_t)condemned < sizeof spaces[0]);
    if (bits % 2 || !moves)
        return bits;
    cell *object = (cell *)bits;
    if (object->header <= BUILTIN) {
        if (old_end == old + OLD_OBJECTS)
            fail("the heap is full", "");
        *old_end = *object;
        object->header = (uintptr_t)old_end++;
    }
    return object->header;
}

static void forward_fields(cell *object)
{
    object->fields[0] = forward(object->fields[0]);
    object->fields[1] = forward(object->fields[1]);
}

static void visit(void **const *slots, size_t count, void *total)
{
    for (size_t i = 0; i < count; i++)
        *slots[i] = (void *)forward((uintptr_t)*slots[i]);
    *(unsigned long *)total += count;
}

static bool stays_young(const void *object, void *data)
{
    (void)object, (void)data;
    return false;
}

static void visit_roots(void)
{
    sm_error err;
    sm_scan_options options = {.size = sizeof options,
                               .flags =
                                   SM_SCAN_LEAVE_MARKS | (condemned ? 0 : SM_SCAN_STOP_AT_MARK),
                               .stays_young = stays_young};
    unsigned long *total = condemned ? &majors.roots : &minors.roots;
    if (sm_scan_with(roots, NULL, &options, visit, total, &err) != SM_OK ||
        sm_scan_globals(roots, visit, total, &err) != SM_OK)
        fail(err.message, "");
}

void collect(void)
{
    cell *condemned_end = old_end;
    bool is_major = remembered_count > MOST_REMEMBERED ||
                    minors.collections >= (majors.collections + 1) * MINORS_A_MAJOR;
    condemned = is_major ? old : NULL;
    if (is_major)
        old = old_end = spaces[old == spaces[0]];
    cell *unscanned = old_end;
    for (size_t i = 0; !is_major && i < remembered_count; i++)
        forward_fields(remembered[i]);
    visit_roots();
    while (unscanned < old_end)
        forward_fields(unscanned++);

    /* A pointer that was missed now leads to rubbish, and is soon noticed. */
    memset(young, 0xd8, nursery.next - nursery.start);
    if (is_major)
        memset(condemned, 0xd8, (size_t)(condemned_end - condemned) * sizeof(cell));
    *(is_major ? &majors.collections : &minors.collections) += 1;
    remembered_count = 0;
    nursery.next = nursery.start;
}

void start_heap(bool stress)
{
    sm_error err;
    if (sm_index_create(NULL, &roots, &err) != SM_OK || sm_index_sync(roots, &err) != SM_OK)
        fail(err.message, "");
    uintptr_t start = (uintptr_t)young, end = start + sizeof young;
    nursery = (struct nursery){start, end, start, stress ? 0 : end};
}

void report_heap(void)
{
    fprintf(stderr, "%lu minor collections visited %lu roots, and %lu major ones %lu\n",
            minors.collections, minors.roots, majors.collections, majors.roots);
}
