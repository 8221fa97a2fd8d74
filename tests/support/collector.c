#include "support/collector.h"

#include "support/pages.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define ARENA_BYTES ((size_t)256 << 20)
#define RING_BYTES (ARENA_BYTES / 2)
#define LARGEST_SPACE ((size_t)32 << 20)
#define PAGE ((size_t)65536)
#define MAGIC UINT64_C(0x0b1ec70b1ec70b1e)

typedef struct header {
    uint64_t magic;
    void *moved_to;
    uint32_t pointers : 24, age : 7, is_marked : 1;
    uint32_t words;
} header;

sm_index *gc_index;
void (*gc_instead)(void);

/* Each collection of a generation moves it on to fresh addresses in its half of the arena. */
typedef struct generation {
    char *ring;
    char *from_start, *from_end; /* Empty unless it is being collected. */
    char *start, *next, *accessible_end;
} generation;

static struct {
    bool moving;
    bool is_checking, is_marking, is_compacting;
    header *unscanned; /* Marked objects, joined by `moved_to`. */
    unsigned promotion_age;
    char *arena;
    generation young, old;
    gc_counts counts, counts_before;
} gc;

static _Noreturn void die(const char *what, const void *address)
{
    fprintf(stderr, "collector: %s (%p)\n", what, address);
    abort();
}

void gc_require(sm_status status, const sm_error *err)
{
    if (status == SM_OK)
        return;
    printf("refused %d: %s\n", status, err->message);
    fflush(stdout);
    _exit(GC_REFUSED);
}

static void make_inaccessible(char *start, const char *end)
{
    if (end > start && !close_pages(start, (size_t)(end - start)))
        die("cannot unmap from-space", start);
}

static size_t size_of(const header *head)
{
    return sizeof *head + head->words * sizeof(void *);
}

static char *round_up(char *address)
{
    return address + (-(uintptr_t)address & (PAGE - 1));
}

static header *take(generation *from, size_t size)
{
    char *taken = from->next;
    from->next += size;
    if (from->next > from->accessible_end) {
        char *end = round_up(from->next);
        if (end > from->start + LARGEST_SPACE ||
            !open_pages(from->accessible_end, (size_t)(end - from->accessible_end)))
            die("the heap is full", end);
        from->accessible_end = end;
    }
    return (header *)taken;
}

static void *forward(void *object)
{
    if ((uintptr_t)object - (uintptr_t)gc.arena >= ARENA_BYTES)
        return object;
    header *head = (header *)object - 1;
    const generation *home = (char *)object < gc.old.ring ? &gc.young : &gc.old;
    bool stays = gc.is_checking || !home->from_start;
    if (stays && ((char *)head < home->start || (char *)object > home->next))
        die("a scan missed a root", object);
    if (!stays && ((char *)head < home->from_start || (char *)object > home->from_end))
        die("a root is stale, or was visited twice", object);
    if (head->magic != MAGIC)
        die("a root is not a base pointer", object);
    if (gc.is_marking && !head->is_marked) {
        head->is_marked = true;
        head->moved_to = gc.unscanned;
        gc.unscanned = head;
    }
    if (stays)
        return object;
    if (!head->moved_to) {
        if (gc.is_compacting)
            die("the second pass has a root that the first lacked", object);
        head->age += head->age < gc.promotion_age;
        generation *to = gc.promotion_age && head->age == gc.promotion_age ? &gc.old : &gc.young;
        head->moved_to = (header *)memcpy(take(to, size_of(head)), head, size_of(head)) + 1;
    }
    return head->moved_to;
}

void gc_visit(void **const *slots, size_t count, void *data)
{
    if (count == 0)
        die("an empty batch", data);
    for (size_t i = 0; i < count; i++)
        *slots[i] = forward(*slots[i]);
    gc.counts.roots += count;
}

static void visit_narrow(uint32_t *slot, void *data)
{
    (void)data;
    *slot = (uint32_t)(uintptr_t)forward((void *)(uintptr_t)*slot);
    gc.counts.narrow_roots++;
}

static void visit_object(void *object, void *data)
{
    (void)data;
    void **words = object;
    for (uintptr_t i = 1; i <= (uintptr_t)words[0]; i++)
        words[i] = forward(words[i]);
    gc.counts.objects++;
}

static void flip(generation *spaces)
{
    spaces->from_start = spaces->start;
    spaces->from_end = spaces->next;
    spaces->start = round_up(spaces->next + 1);
    if (spaces->start + LARGEST_SPACE > spaces->ring + RING_BYTES)
        spaces->start = spaces->ring;
    spaces->next = spaces->accessible_end = spaces->start;
}

void gc_set_promotion_age(unsigned age)
{
    gc.promotion_age = age;
}

bool gc_stays_young(const void *object, void *data)
{
    (void)data;
    return (uintptr_t)object - (uintptr_t)gc.young.ring < RING_BYTES;
}

void gc_begin_minor_collection(void)
{
    gc.counts_before = gc.counts;
    flip(&gc.young);
}

void gc_begin_collection(void)
{
    gc_begin_minor_collection();
    flip(&gc.old);
}

uint64_t gc_begin_check(void)
{
    uint64_t visited = gc.counts.roots - gc.counts_before.roots;
    gc.counts = gc.counts_before;
    gc.counts.skipped -= visited;
    gc.is_checking = true;
    return visited;
}

static char *forward_fields(char *at, const generation *in)
{
    for (; at < in->next; at += size_of((header *)at)) {
        void **fields = (void **)(at + sizeof(header));
        for (uint32_t i = 0; i < ((header *)at)->pointers; i++)
            fields[i] = forward(fields[i]);
    }
    return at;
}

static void drop_from_space(generation *spaces)
{
    make_inaccessible(spaces->from_start, round_up(spaces->from_end));
    spaces->from_start = spaces->from_end = NULL;
}

/* There is no write barrier, so every old object counts as a root. */
void gc_end_collection(void)
{
    if (gc.is_checking)
        gc.counts.skipped += gc.counts.roots - gc.counts_before.roots;
    gc.is_checking = false;
    for (char *young = gc.young.start, *old = gc.old.start;
         young < gc.young.next || old < gc.old.next;) {
        young = forward_fields(young, &gc.young);
        old = forward_fields(old, &gc.old);
    }
    drop_from_space(&gc.young);
    drop_from_space(&gc.old);
    gc.counts.collections++;
}

static void mark_from_fields(void)
{
    for (header *head; (head = gc.unscanned);) {
        gc.unscanned = head->moved_to;
        head->moved_to = NULL;
        for (uint32_t i = 0; i < head->pointers; i++)
            forward(((void **)(head + 1))[i]);
    }
}

/* The objects keep their order, as in a sliding compactor, but all get fresh addresses. */
static void slide_marked_objects(void)
{
    for (char *at = gc.young.from_start; at < gc.young.from_end; at += size_of((header *)at)) {
        header *head = (header *)at;
        if (!head->is_marked)
            continue;
        head->is_marked = false;
        head->moved_to = (header *)memcpy(take(&gc.young, size_of(head)), head, size_of(head)) + 1;
    }
}

static void mark_and_compact(sm_context *context, void *unused)
{
    sm_error err;
    sm_derived_buffer derived = {0};
    sm_scan_options options = {sizeof options, .deferred = &derived,
                               .flags = SM_SCAN_GROW_DEFERRED};
    gc_counts before = gc.counts;
    gc.is_marking = true;
    gc_require(sm_scan_with(gc_index, context, &options, gc_visit, unused, &err), &err);
    mark_from_fields();
    gc.is_marking = false;
    gc.counts = before;

    gc_begin_collection();
    slide_marked_objects();
    gc.is_compacting = true;
    gc_require(sm_scan_with(gc_index, context, &options, gc_visit, unused, &err), &err);
    sm_derived_buffer_update(&derived);
    sm_derived_buffer_free(&derived);
    gc_end_collection();
    gc.is_compacting = false;
}

void gc_mark_and_compact(void)
{
    sm_park(mark_and_compact, NULL);
}

void gc_collect(void)
{
    if (gc_instead)
        gc_instead();
    if (gc_instead || !gc.moving)
        return;
    sm_error err;
    gc_begin_collection();
    gc_require(sm_scan(gc_index, gc_visit, NULL, &err), &err);
    gc_end_collection();
}

static void *allocate(uint64_t pointers, uint64_t words)
{
    header head = {MAGIC, NULL, pointers & 0xffffff, 0, false, (uint32_t)words};
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&lock);
    header *placed = take(&gc.young, size_of(&head));
    pthread_mutex_unlock(&lock);
    *placed = head;
    return placed + 1;
}

void *gc_alloc(uint64_t pointers, uint64_t words)
{
    gc_collect();
    return allocate(pointers, words);
}

void *box_in_place(uint64_t value)
{
    uint64_t *words = allocate(0, 8);
    for (uint64_t i = 0; i < 8; i++)
        words[i] = value + i;
    return words;
}

void *box(uint64_t value)
{
    gc_collect();
    return box_in_place(value);
}

static char *reserve_low_arena(void)
{
    for (uintptr_t at = 0x60000000; at >= ARENA_BYTES; at -= ARENA_BYTES) {
        char *arena = reserve_pages((void *)at, ARENA_BYTES);
        if ((uintptr_t)arena == at)
            return arena;
        if (arena)
            release_pages(arena, ARENA_BYTES);
    }
    die("no room for the heap below 2 GB", NULL);
}

void gc_start(sm_index_options options, bool moving)
{
    memset(&gc, 0, sizeof gc);
    gc.moving = moving;
    char *young = gc.arena = reserve_low_arena(), *old = young + RING_BYTES;
    gc.young = (generation){young, NULL, NULL, young, young, young};
    gc.old = (generation){old, NULL, NULL, old, old, old};

    options.size = sizeof options;
    options.visit_narrow = visit_narrow;
    options.visit_object = visit_object;
    sm_error err;
    gc_require(sm_index_create(&options, &gc_index, &err), &err);
    gc_require(sm_index_sync(gc_index, &err), &err);
}

gc_counts gc_stop(void)
{
    sm_index_destroy(gc_index);
    release_pages(gc.arena, ARENA_BYTES);
    return gc.counts;
}
