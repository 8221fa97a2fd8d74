/* Moves every object at every chance, and ends the program at the first sign of a lost root. */
#define GC
#include "idioms/heap.h"

#include <stackmap.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    RING = 16 << 20,
    SPACE = 1 << 20,
    RUBBISH = 0xd8,
    PAGE = 4096
};

Buffer buffer;
__thread Buffer *own_buffer = &buffer;
unsigned char cards[1 << 12];
Ref global_refs[4];
Variant global_variant;
word total;
int stop_wanted = 1;
int takes_interior_pointers;

static sm_index *frames; /* Without one, nothing moves. */
static _Alignas(PAGE) char ring[RING];
static char *start = ring, *copied;
static char *abandoned, *abandoned_end; /* The last collection's old space. */
static char survivors[SPACE];           /* As that collection left them. */
static size_t survivors_size;
static word collections;
static unsigned words_into_object[SPACE / 8]; /* For each word of the old space. */

static _Noreturn void die(const char *why, word value)
{
    printf("%s: %llx\n", why, (unsigned long long)value);
    exit(EXIT_FAILURE);
}

static word forward(word value)
{
    if (!value || value & 1 || (value >> 48 && value >> 56 != RUBBISH))
        return value;
    word tag = value & 6, *object = (word *)(value - tag);
    if ((char *)object < start || (word)object >= buffer.next)
        die("a root or field is stale, or is rubbish", value);
    word inside = words_into_object[object - (word *)start];
    object -= inside;
    if (*object - (word)ring >= RING) {
        if ((*object & 0xffff) != HEADER(0, 0, 0))
            die("a root or field is no object's start", value);
        size_t size = BYTES(*object);
        *object = (word)memcpy(copied, object, size);
        copied += size;
    }
    return *object + 8 * inside + tag;
}

static void visit(void **const *slots, size_t count, void *data)
{
    (void)data;
    for (size_t i = 0; i < count; i++)
        *slots[i] = (void *)forward((word)*slots[i]);
}

/* A union's first word says whether its second is a GC pointer. */
static void visit_object(void *object, void *data)
{
    word *words = object;
    if (words[0] > 1)
        die("a stack object is rubbish", words[0]);
    visit((void **[]){(void **)words + 1}, words[0], data);
}

static void find_objects(void)
{
    for (word *at = (word *)start; takes_interior_pointers && (word)at < buffer.next;
         at += BYTES(*at) / 8) {
        for (unsigned i = 0; i < BYTES(*at) / 8; i++)
            words_into_object[at + i - (word *)start] = i;
    }
}

static bool holds_gc_value(const word *object, size_t index)
{
    if (*object == VARIANT_HEADER)
        return index == 2 && object[1];
    size_t in_element = (index - 1) % WORDS(*object);
    return in_element < 16 && *object >> (16 + in_element) & 1;
}

static void forward_fields(word *object)
{
    for (size_t i = 1; i < BYTES(*object) / 8; i++) {
        if (holds_gc_value(object, i))
            object[i] = forward(object[i]);
    }
}

static void check_writes(void)
{
    for (const char *at = abandoned; at < abandoned_end; at++) {
        if (*at != (char)RUBBISH)
            die("a stale pointer was written through", (word)at);
    }
    for (size_t at = 0; at < survivors_size; at += BYTES(*(word *)(survivors + at))) {
        const word *now = (word *)(start + at), *before = (word *)(survivors + at);
        for (size_t i = 1; i < BYTES(*before) / 8; i++) {
            if (now[i] != before[i] && holds_gc_value(now, i) && !(now[i] & 1) &&
                !cards[(word)now >> 4 & 0xfff])
                die("an object's card was not marked", (word)now);
        }
    }
    memset(cards, 0, sizeof cards);
}

/* The buffer's size varies, so that inline allocation takes both of its paths. */
static void refill(size_t bytes)
{
    size_t size = bytes + collections * 40 % 256;
    if (frames ? buffer.next + size > (word)start + SPACE : buffer.next + size > (word)ring + RING)
        die("the heap is full", size);
    buffer.limit = buffer.next + size;
    memset((void *)buffer.next, RUBBISH, size);
}

void collect(void)
{
    collections++;
    if (!frames)
        return;
    check_writes();
    find_objects();
    char *end = (char *)buffer.limit, *to = end + (collections % 7 + 1) * 16;
    copied = to = to + SPACE > ring + RING ? ring : to;

    sm_error err;
    if (sm_scan(frames, visit, NULL, &err) != SM_OK ||
        sm_scan_globals(frames, visit, NULL, &err) != SM_OK) {
        printf("refused %d: %s\n", err.status, err.message);
        exit(EXIT_FAILURE);
    }
    for (size_t i = 0; i < sizeof global_refs / sizeof(word); i++)
        global_refs[i] = (Ref)forward((word)global_refs[i]);
    forward_fields(&global_variant.header);
    for (char *at = to; at < copied; at += BYTES(*(word *)at))
        forward_fields((word *)at);

    abandoned = memset(start, RUBBISH, (size_t)(end - start));
    abandoned_end = end;
    start = to;
    survivors_size = (size_t)(copied - to);
    memcpy(survivors, to, survivors_size);
    buffer.next = (word)copied;
    refill(0);
}

void collect_knowing(word *deopt_value)
{
    (void)deopt_value;
    collect();
}

void *new_plain(word header)
{
    collect();
    refill(BYTES(header));
    word *object = (word *)buffer.next;
    buffer.next += BYTES(header);
    *object = header;
    return object;
}

void *new_ref(word header)
{
    return new_plain(header);
}

word new_word(word header)
{
    return (word)new_plain(header);
}

word add_pairs(int count, ...)
{
    word sum = 0;
    va_list list;
    va_start(list, count);
    collect();
    while (count--) {
        sum += va_arg(list, word);
        sum += (word)va_arg(list, double);
    }
    va_end(list);
    return sum;
}

sm_index *make_index(void)
{
    sm_error err;
    sm_index *index;
    sm_index_options options = {.size = sizeof options, .visit_object = visit_object};
    if (sm_index_create(&options, &index, &err) != SM_OK || sm_index_sync(index, &err) != SM_OK)
        die(err.message, err.status);
    return index;
}

word run_and_collect(word (*program)(void), sm_index *index)
{
    frames = index;
    buffer.next = buffer.limit = (word)ring;
    global_variant.header = VARIANT_HEADER;
    word result = program();
    collect();
    return result + total;
}
