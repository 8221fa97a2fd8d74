#include "walkers.h"

#include "timing.h"

#include <fcntl.h>
#include <link.h>
#include <stackmap/inspect.h>
#include <sys/mman.h>
#include <unistd.h>

#define UNW_LOCAL_ONLY
#include <libunwind.h>

/*
 * The baseline is the textbook frame table, as in OCaml: an array of pointers, at most half full,
 * probed linearly from `address >> 3`, to packed descriptors.
 */
typedef struct descriptor {
    uintptr_t return_address;
    uint16_t frame_size;
    uint16_t count;
    uint16_t offsets[];
} descriptor;

static const descriptor **table;
static uintptr_t table_mask;

static inline const descriptor *find_descriptor(uintptr_t address)
{
    for (uintptr_t at = address >> 3;; at++) {
        const descriptor *found = table[at & table_mask];
        if (!found || found->return_address == address)
            return found;
    }
}

static inline void read_roots(const descriptor *frame, const char *sp, found_roots *roots)
{
    for (unsigned i = 0; i < frame->count; i++)
        roots->sum += *(const uint64_t *)(sp + frame->offsets[i]);
    roots->count += frame->count;
}

found_roots walk_baseline(stack_extent stack, void *data)
{
    (void)data;
    found_roots roots = {0};
    const char *sp = (const char *)(stack.return_address + 1);
    for (const descriptor *frame; (frame = find_descriptor(((const uintptr_t *)sp)[-1]));) {
        read_roots(frame, sp, &roots);
        sp += frame->frame_size;
    }
    return roots;
}

found_roots walk_libunwind(stack_extent stack, void *data)
{
    (void)data;
    found_roots roots = {0};
    unw_context_t context;
    unw_cursor_t cursor;
    unw_getcontext(&context);
    unw_init_local(&cursor, &context);
    for (unw_word_t pc, sp = 0; sp < (uintptr_t)stack.end && unw_step(&cursor) > 0;) {
        unw_get_reg(&cursor, UNW_REG_IP, &pc);
        unw_get_reg(&cursor, UNW_REG_SP, &sp);
        const descriptor *frame = find_descriptor(pc);
        if (frame)
            read_roots(frame, (const char *)sp, &roots);
    }
    return roots;
}

found_roots walk_every_word(stack_extent stack, void *data)
{
    (void)data;
    found_roots words = {0};
    for (const uintptr_t *at = stack.return_address; at + 4 <= stack.end; at += 4)
        words.sum += (at[0] + at[1]) + (at[2] + at[3]);
    return words;
}

static void visit(void **const *slots, size_t count, void *data)
{
    uint64_t sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += (uintptr_t)*slots[i];
    ((found_roots *)data)->sum += sum;
    ((found_roots *)data)->count += count;
}

found_roots walk_sm_scan(stack_extent stack, void *data)
{
    (void)stack;
    found_roots roots = {0};
    sm_error err;
    if (sm_scan(data, visit, &roots, &err) != SM_OK)
        die(err.message);
    return roots;
}

sm_index *synced_index(sm_index_options options)
{
    sm_index *index;
    sm_error err;
    options.size = sizeof options;
    if (sm_index_create(&options, &index, &err) != SM_OK || sm_index_sync(index, &err) != SM_OK)
        die(err.message);
    return index;
}

static int note_bias(struct dl_phdr_info *info, size_t size, void *bias)
{
    (void)size;
    *(uintptr_t *)bias = info->dlpi_addr;
    return 1;
}

sm_parser own_stack_map(void)
{
    int fd = open("/proc/self/exe", O_RDONLY);
    size_t size = (size_t)lseek(fd, 0, SEEK_END);
    void *file = mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0);
    sm_object *object;
    if (file == MAP_FAILED || sm_object_open(file, size, &object, NULL) != SM_OK ||
        sm_object_get_info(object)->map_count != 1)
        die("cannot find this program's stack map");

    uintptr_t bias = 0;
    dl_iterate_phdr(note_bias, &bias);
    const sm_map_section *map = sm_object_get_info(object)->maps;
    sm_parser parser;
    sm_parser_init(&parser, (const void *)(bias + map->address), map->size, SM_ORDER_NATIVE);
    sm_object_close(object);
    munmap(file, size);
    close(fd);
    return parser;
}

/* Returns where the next descriptor goes. */
static char *add_descriptor(char *arena, const sm_blob *blob, const sm_record *record)
{
    sm_function function = sm_blob_function(blob, record->function);
    sm_statepoint parts;
    if (!sm_record_as_statepoint(record, &parts))
        die("a record is not a statepoint");
    descriptor *made = (descriptor *)arena;
    made->return_address = function.address + record->instruction_offset;
    made->frame_size = (uint16_t)(function.stack_size + sizeof(uintptr_t));
    for (uint32_t i = 0; i < parts.pair_count; i++)
        made->offsets[made->count++] =
            (uint16_t)sm_record_location(record, parts.first_pair + 2 * i).value;

    uintptr_t at = made->return_address >> 3;
    while (table[at & table_mask])
        at++;
    table[at & table_mask] = made;
    size_t size = offsetof(descriptor, offsets) + made->count * sizeof made->offsets[0];
    return arena + (size + 7) / 8 * 8;
}

size_t baseline_init(void)
{
    sm_parser parser = own_stack_map();
    sm_blob blob;
    size_t count = 0;
    for (sm_parser counting = parser; sm_parser_next(&counting, &blob, NULL) == SM_OK;)
        count += blob.record_count;
    while (table_mask + 1 < 2 * count)
        table_mask = table_mask * 2 + 1;
    table = allocate_zeroed(table_mask + 1, sizeof(const descriptor *));

    /* No descriptor is larger than its record. */
    static char *arena;
    char *next = arena = allocate_zeroed(parser.size, 1);
    while (sm_parser_next(&parser, &blob, NULL) == SM_OK) {
        sm_record record;
        for (bool more = sm_blob_first_record(&blob, &record); more;
             more = sm_blob_next_record(&blob, &record))
            next = add_descriptor(next, &blob, &record);
    }
    return count;
}
