/* It never uses memory twice, and spoils what it leaves, so that a lost root is soon noticed. */
#include "heap.h"

#include <stackmap.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define WORDS(header) ((header) >> 32)
#define VALUES(header) ((header) >> 2 & 0xffff)

enum {
    ARENA_WORDS = 1 << 20,
    ROOM_WORDS = 64,
    MOST_REMEMBERED = 64
};

struct nursery nursery;
bool is_generational;
static word arena[ARENA_WORDS], *condemned = arena, *copied;
static word *remembered[MOST_REMEMBERED];
static size_t remembered_count;
static sm_index *roots;

static void require(bool condition, const char *message)
{
    if (condition)
        return;
    fprintf(stderr, "%s\n", message);
    exit(EXIT_FAILURE);
}

void remember(word old_object)
{
    require(remembered_count < MOST_REMEMBERED, "too many old objects were changed");
    remembered[remembered_count++] = (word *)old_object;
}

/* A header that is even has become the object's new address. */
static word header_of(const word *object)
{
    return *object % 2 ? *object : *(const word *)*object;
}

word start_of(word address)
{
    word *object = condemned;
    while ((word)object < nursery.next && (word)(object + WORDS(header_of(object))) <= address)
        object += WORDS(header_of(object));
    return (word)object;
}

word move(word object)
{
    word *old = (word *)object;
    if (is_generational && old >= arena && old < condemned)
        return object;
    require(object < nursery.next && start_of(object) == object, "a value is no object");
    if (*old % 2) {
        size_t words = WORDS(*old);
        require(copied + words + ROOM_WORDS < arena + ARENA_WORDS, "the heap is full");
        *old = (word)memcpy(copied, old, words * sizeof(word));
        copied += words;
    }
    return *old;
}

__attribute__((weak)) word update(word value)
{
    return move(value);
}

__attribute__((weak)) void visit_object(void *object, void *data)
{
    (void)object, (void)data;
    require(false, "the module has a stack object, and no visit_object");
}

static void visit(void **const *slots, size_t count, void *data)
{
    (void)data;
    for (size_t i = 0; i < count; i++)
        *slots[i] = *slots[i] ? (void *)update((word)*slots[i]) : NULL;
}

static void update_fields(word *object)
{
    for (size_t i = 1; i <= VALUES(*object) && !(*object & WEAK); i++)
        object[i] = object[i] ? update(object[i]) : 0;
}

/* An object that nothing else has moved is dead. */
static void update_weak_fields(word *object)
{
    for (size_t i = 1; i <= VALUES(*object) && *object & WEAK; i++)
        object[i] = object[i] && *(word *)object[i] % 2 == 0 ? *(word *)object[i] : 0;
}

void collect(void)
{
    sm_error err;
    word *survivors = copied = (word *)nursery.limit;
    condemned = is_generational ? (word *)nursery.start : condemned;
    require(sm_scan(roots, visit, NULL, &err) == SM_OK &&
                sm_scan_globals(roots, visit, NULL, &err) == SM_OK,
            err.message);
    while (remembered_count)
        update_fields(remembered[--remembered_count]);
    for (word *object = survivors; object < copied; object += WORDS(*object))
        update_fields(object);
    for (word *object = survivors; object < copied; object += WORDS(*object))
        update_weak_fields(object);
    memset(condemned, 0xd8, nursery.limit - (word)condemned);
    condemned = survivors;
    nursery = (struct nursery){(word)copied, (word)copied, (word)(copied + ROOM_WORDS)};
}

void SM_GC *allocate(word header)
{
    require(WORDS(header) <= ROOM_WORDS, "an object is too large");
    collect();
    word SM_GC *made = (word SM_GC *)nursery.next;
    nursery.next += WORDS(header) * sizeof(word);
    *made = header;
    return made;
}

int main(void)
{
    sm_error err;
    sm_index_options options = {.size = sizeof options, .visit_object = visit_object};
    require(sm_index_create(&options, &roots, &err) == SM_OK && sm_index_sync(roots, &err) == SM_OK,
            err.message);
    nursery = (struct nursery){(word)arena, (word)arena, (word)arena};
    printf("%ld\n", run());
    return 0;
}
