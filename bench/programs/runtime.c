/*
 * The collectors and the driver:  program NAME MODE PASSES
 *
 *     time     Each round starts on an empty heap and fits in it, so no build collects.
 *     collect  The same rounds, one after another in a heap of 2 MB.
 *     small    Short rounds with no collection, for the checksum that `stress` must give.
 *     stress   Short rounds, with a collection at every allocation and poll.
 *
 * It prints the checksum, and the microseconds of its rounds at their best.
 */
#include <stackmap.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#ifdef BOEHM
#include <gc.h>
#endif

typedef unsigned long word;
typedef word program(word seed, int small);
program arrays, closures, deriv, exceptions, interp, rbmap, records, strings, trees, virtuals;
void out_of_bounds(void), serve_poll(void), *refill(word words);

enum {
    SPACE_BYTES = 8 << 20,
    HEAP_BYTES = 2 << 20,
    CHUNK_BYTES = 32 << 10,
    SEEDS = 8
};

word heap_next, heap_limit, free_lists[16];
int stop_wanted;
word *shadow_top;

static _Alignas(4096) word spaces[2][SPACE_BYTES / 8];
static word *from = spaces[0], *to = spaces[1], *copied, usable_bytes = SPACE_BYTES;
static sm_index *frames;
static sm_error err;

static void die(const char *why)
{
    fprintf(stderr, "%s\n", why);
    exit(1);
}

void out_of_bounds(void)
{
    die("a check failed");
}

static void forward(word *slot)
{
    word *old = (word *)*slot;
    if (!old || *slot & 1)
        return;
    if (old < from || *slot >= heap_next)
        die("a stale pointer");
    if (*old & 1) {
        word words = *old >> 36;
        *old = (word)memcpy(copied, old, 8 * words);
        copied += words;
    }
    *slot = *old;
}

static void visit(void **const *slots, size_t count, void *data)
{
    (void)data;
    for (size_t i = 0; i < count; i++)
        forward((word *)slots[i]);
}

/* An entry is a root, or the address of one plus 2. See shadow_stack.cc. */
static void visit_shadow_stack(void)
{
    for (word *frame = shadow_top; frame; frame = (word *)frame[0]) {
        for (word *entry = frame + 2; entry < frame + 2 + frame[1]; entry++)
            forward((*entry & 3) == 2 ? (word *)(*entry - 2) : entry);
    }
}

static void collect(void)
{
    copied = to;
    if (!frames)
        visit_shadow_stack();
    else if (sm_scan(frames, visit, NULL, &err) != SM_OK)
        die(err.message);
    for (word *object = to; object < copied; object += *object >> 36) {
        for (word i = *object >> 8 & 0xfffffff; i; i--)
            forward(&object[i]);
    }
    if (stop_wanted)
        memset(from, 0xde, heap_next - (word)from);
    word *emptied = from;
    from = to;
    to = emptied;
    heap_next = heap_limit = (word)copied;
}

void serve_poll(void)
{
    collect();
}

void *refill(word words)
{
#ifdef BOEHM
    word size = (words + 1) / 2;
    if (size >= 16)
        return GC_malloc(8 * words);
    word *first = GC_malloc_many(16 * size - 1); /* It adds a byte, for a pointer to the end. */
    free_lists[size] = *first;
    return first;
#else
    if (stop_wanted || heap_next + 8 * words + CHUNK_BYTES > (word)from + usable_bytes)
        collect();
    word start = heap_next;
    heap_next += 8 * words;
    heap_limit = heap_next + (stop_wanted ? 0 : CHUNK_BYTES);
    return (void *)start;
#endif
}

static program *program_named(const char *name)
{
    static const struct {
        const char *name;
        program *run;
    } programs[] = {{"arrays", arrays},         {"closures", closures}, {"deriv", deriv},
                    {"exceptions", exceptions}, {"interp", interp},     {"rbmap", rbmap},
                    {"records", records},       {"strings", strings},   {"trees", trees},
                    {"virtuals", virtuals}};
    for (size_t i = 0; i < sizeof programs / sizeof *programs; i++) {
        if (strcmp(programs[i].name, name) == 0)
            return programs[i].run;
    }
    return NULL;
}

static void start_collector(void)
{
#if defined BOEHM
    GC_INIT();
    GC_expand_hp(HEAP_BYTES - GC_get_heap_size());
#elif !defined SHADOW_STACK
    if (sm_index_create(NULL, &frames, &err) != SM_OK || sm_index_sync(frames, &err) != SM_OK)
        die(err.message);
#endif
    usable_bytes = HEAP_BYTES / 2;
}

static double microseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec * 1e6 + (double)now.tv_nsec / 1e3;
}

/* Where collections fall differs from pass to pass, so then only whole passes can be compared. */
int main(int argc, char **argv)
{
    program *run = argc == 4 ? program_named(argv[1]) : NULL;
    if (!run)
        die("usage: program NAME time|collect|small|stress PASSES");
    stop_wanted = strcmp(argv[2], "stress") == 0;
    bool collects = strcmp(argv[2], "collect") == 0;
    bool is_small = stop_wanted || strcmp(argv[2], "small") == 0;
    if (stop_wanted || collects)
        start_collector();

    double best[SEEDS] = {0}, total = 0;
    word checksum = 0;
    heap_next = heap_limit = (word)from;
    for (long passes = strtol(argv[3], NULL, 10); passes > 0; passes--) {
        double took[SEEDS] = {0};
        checksum = 0;
        for (word seed = 0; seed < SEEDS; seed++) {
            if (!collects)
                heap_next = heap_limit = (word)from;
            double start = microseconds();
            checksum = checksum * 31 + run(seed + 1, is_small);
            took[collects ? 0 : seed] += microseconds() - start;
        }
        for (int i = 0; i < SEEDS; i++)
            best[i] = best[i] == 0 || took[i] < best[i] ? took[i] : best[i];
    }
    for (int i = 0; i < SEEDS; i++)
        total += best[i];
    printf("%016lx %.1f\n", checksum, total);
}
