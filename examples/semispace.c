#include "semispace.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

/* Stands just before each object. */
typedef struct header {
    void *moved_to;
    uint32_t pointers, words;
} header;

typedef struct heap {
    gc_config config;
    sm_index *index;
    char *space, *other_space;
    char *next;
    gc_totals totals;
} heap;

static heap the_heap;

void gc_die(const char *message)
{
    fprintf(stderr, "gc: %s\n", message);
    exit(EXIT_FAILURE);
}

static size_t size_of(const header *head)
{
    return sizeof *head + head->words * sizeof(void *);
}

/* Returns the object's new address. A root may also be null, or point outside the heap. */
static void *forward(heap *gc, void *object)
{
    if ((uintptr_t)object - sizeof(header) - (uintptr_t)gc->other_space >= gc->config.space_bytes)
        return object;
    header *head = (header *)object - 1;
    if (!head->moved_to) {
        memcpy(gc->next, head, size_of(head));
        head->moved_to = gc->next + sizeof *head;
        gc->next += size_of(head);
    }
    return head->moved_to;
}

/* Only base pointers come here. libstackmap moves the derived ones along with them. */
static void visit_roots(void **const *slots, size_t count, void *data)
{
    heap *gc = data;
    for (size_t i = 0; i < count; i++)
        *slots[i] = forward(gc, *slots[i]);
    gc->totals.roots += count;
}

static void protect(const heap *gc, char *space, int access)
{
    if (gc->config.stress && mprotect(space, gc->config.space_bytes, access) != 0)
        gc_die("cannot protect the heap");
}

static void collect(heap *gc)
{
    if (gc->config.before_collection)
        gc->config.before_collection(gc->index);
    gc->next = gc->other_space;
    gc->other_space = gc->space;
    gc->space = gc->next;
    protect(gc, gc->space, PROT_READ | PROT_WRITE);

    /* After an error some roots have moved and others have not, so there is no going on. */
    sm_error err;
    if (sm_scan(gc->index, visit_roots, gc, &err) != SM_OK)
        gc_die(err.message);

    /* Cheney's scan: the copied objects are their own work list. */
    for (char *at = gc->space; at < gc->next; at += size_of((header *)at)) {
        void **fields = (void **)(at + sizeof(header));
        for (uint32_t i = 0; i < ((header *)at)->pointers; i++)
            fields[i] = forward(gc, fields[i]);
    }

    protect(gc, gc->other_space, PROT_NONE);
    gc->totals.collections++;
    gc->totals.bytes_copied += (uint64_t)(gc->next - gc->space);
}

static bool has_room(const heap *gc, const header *head)
{
    return size_of(head) <= gc->config.space_bytes - (size_t)(gc->next - gc->space);
}

void *gc_alloc(uint64_t pointers, uint64_t words)
{
    heap *gc = &the_heap;
    header head = {NULL, (uint32_t)pointers, (uint32_t)words};
    if (gc->config.stress || !has_room(gc, &head))
        collect(gc);
    if (words > UINT32_MAX || !has_room(gc, &head))
        gc_die("the heap is full");

    header *placed = memset(gc->next, 0, size_of(&head));
    *placed = head;
    gc->next += size_of(&head);
    gc->totals.allocations++;
    return placed + 1;
}

static char *map_space(size_t bytes)
{
    char *space = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (space == MAP_FAILED)
        gc_die("cannot map the heap");
    return space;
}

sm_index *gc_start(gc_config config)
{
    heap *gc = &the_heap;
    *gc = (heap){.config = config};
    gc->space = gc->next = map_space(config.space_bytes);
    gc->other_space = map_space(config.space_bytes);

    sm_error err;
    if (sm_index_create(NULL, &gc->index, &err) != SM_OK || sm_index_sync(gc->index, &err) != SM_OK)
        gc_die(err.message);
    return gc->index;
}

gc_totals gc_stop(void)
{
    heap *gc = &the_heap;
    sm_index_destroy(gc->index);
    munmap(gc->space, gc->config.space_bytes);
    munmap(gc->other_space, gc->config.space_bytes);
    return gc->totals;
}
