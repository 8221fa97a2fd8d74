#include "support/collector.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define ARENA_BYTES ((size_t)256 << 20)
#define LARGEST_SPACE ((size_t)32 << 20)
#define PAGE ((size_t)65536)
#define MAGIC UINT64_C(0x0b1ec70b1ec70b1e)

typedef struct header {
    uint64_t magic;
    void *moved_to;
    uint32_t pointers, words;
} header;

sm_index *gc_index;
void (*gc_instead)(void);

static struct {
    bool moving;
    char *arena;
    char *old_start, *old_end;
    char *start, *next, *accessible_end;
    gc_counts counts;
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
    if (end > start && mmap(start, (size_t)(end - start), PROT_NONE,
                            MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) == MAP_FAILED)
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

static header *take(size_t size)
{
    char *taken = gc.next;
    gc.next += size;
    if (gc.next > gc.accessible_end) {
        char *end = round_up(gc.next);
        if (end > gc.start + LARGEST_SPACE ||
            mprotect(gc.accessible_end, (size_t)(end - gc.accessible_end), PROT_READ | PROT_WRITE))
            die("the heap is full", end);
        gc.accessible_end = end;
    }
    return (header *)taken;
}

static void *forward(void *object)
{
    if ((uintptr_t)object - (uintptr_t)gc.arena >= ARENA_BYTES)
        return object;
    header *head = (header *)object - 1;
    if ((char *)head < gc.old_start || (char *)object > gc.old_end)
        die("a root is stale, or was visited twice", object);
    if (head->magic != MAGIC)
        die("a root is not a base pointer", object);
    if (!head->moved_to)
        head->moved_to = (header *)memcpy(take(size_of(head)), head, size_of(head)) + 1;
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

void gc_begin_collection(void)
{
    gc.old_start = gc.start;
    gc.old_end = gc.next;
    gc.start = round_up(gc.next + 1);
    if (gc.start + LARGEST_SPACE > gc.arena + ARENA_BYTES)
        gc.start = gc.arena;
    gc.next = gc.accessible_end = gc.start;
}

void gc_end_collection(void)
{
    for (char *at = gc.start; at < gc.next; at += size_of((header *)at)) {
        void **fields = (void **)(at + sizeof(header));
        for (uint32_t i = 0; i < ((header *)at)->pointers; i++)
            fields[i] = forward(fields[i]);
    }
    make_inaccessible(gc.old_start, round_up(gc.old_end));
    gc.counts.collections++;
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
    header head = {MAGIC, NULL, (uint32_t)pointers, (uint32_t)words};
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&lock);
    header *placed = take(size_of(&head));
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
        char *arena = mmap((void *)at, ARENA_BYTES, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if ((uintptr_t)arena == at)
            return arena;
        munmap(arena, ARENA_BYTES);
    }
    die("no room for the heap below 2 GB", NULL);
}

void gc_start(sm_index_options options, bool moving)
{
    memset(&gc, 0, sizeof gc);
    gc.moving = moving;
    gc.arena = gc.start = gc.next = gc.accessible_end = reserve_low_arena();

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
    munmap(gc.arena, ARENA_BYTES);
    return gc.counts;
}
