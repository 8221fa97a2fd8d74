/* The walkers that use a table of their own: the baseline, two unwinders, and the floor. */
#include "timing.h"
#include "walkers.h"

#include <stdlib.h>
#include <unwind.h>

#define UNW_LOCAL_ONLY
#include <libunwind.h>

/*
 * The baseline is the textbook frame table, as in OCaml: an array of pointers, at most half full,
 * probed linearly from `address >> 3`, to packed descriptors.
 */
typedef struct descriptor {
    uintptr_t return_address;
    uint16_t frame_size;
    uint8_t count, derived_count;
    uint16_t offsets[]; /* Of the bases; then of each derived pointer and its base. */
} descriptor;

/* For the unwinders, where some root is not at a fixed offset: each offset follows its register. */
#define IN_REGISTER 0x100
#define RSP 7

#define STACKS_AHEAD 4

static bool names_registers, has_derived;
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

/* Makes each derived pointer a distance from its base, or with `sign` 1 a pointer again. */
static inline void adjust_derived(const descriptor *frame, char *sp, int64_t sign)
{
    const uint16_t *pair = frame->offsets + frame->count;
    for (unsigned i = 0; i < frame->derived_count; i++, pair += 2)
        *(volatile int64_t *)(sp + pair[0]) += sign * *(const int64_t *)(sp + pair[1]);
}

/* Compiled apart for each case, as an author would leave out what the language does not need. */
static inline __attribute__((always_inline)) found_roots walk_table(const stack_set *set,
                                                                    bool derives, bool prefetches)
{
    found_roots roots = {0};
    for (const stack_extent *stack = set->extents, *last = stack + set->count; stack < last;
         stack++) {
        for (size_t at = 0; prefetches && stack + STACKS_AHEAD < last && at < 64; at += 8)
            __builtin_prefetch(stack[STACKS_AHEAD].return_address + at);
        char *sp = (char *)(stack->return_address + 1);
        for (const char *end = (const char *)stack->end; sp < end;) {
            const descriptor *frame = find_descriptor(((const uintptr_t *)sp)[-1]);
            if (derives)
                adjust_derived(frame, sp, -1);
            read_roots(frame, sp, &roots);
            if (derives)
                adjust_derived(frame, sp, 1);
            sp += frame->frame_size;
        }
    }
    return roots;
}

#define DEFINE_BASELINE(name, derives, prefetches)            \
    static found_roots name(const stack_set *set, void *data) \
    {                                                         \
        (void)data;                                           \
        return walk_table(set, derives, prefetches);          \
    }
DEFINE_BASELINE(walk_plain, false, false)
DEFINE_BASELINE(walk_derived, true, false)
DEFINE_BASELINE(walk_prefetching, false, true)

walker_fn *choose_baseline(bool prefetches_stacks)
{
    return has_derived ? walk_derived : prefetches_stacks ? walk_prefetching : walk_plain;
}

typedef uintptr_t register_fn(void *unwinder, int reg);

static inline void read_unwound(uintptr_t pc, uintptr_t sp, register_fn *get, void *unwinder,
                                found_roots *roots)
{
    const descriptor *frame = find_descriptor(pc);
    if (frame && !names_registers)
        read_roots(frame, (const char *)sp, roots);
    for (unsigned i = 0; frame && names_registers && i < frame->count; i += 2, roots->count++) {
        unsigned reg = frame->offsets[i];
        uintptr_t value = reg == RSP ? sp : get(unwinder, (int)(reg % IN_REGISTER));
        roots->sum +=
            reg & IN_REGISTER ? value : *(const uint64_t *)(value + (int16_t)frame->offsets[i + 1]);
    }
}

static uintptr_t libunwind_register(void *cursor, int reg)
{
    unw_word_t value;
    unw_get_reg(cursor, reg, &value);
    return value;
}

found_roots walk_libunwind(const stack_set *set, void *data)
{
    (void)data;
    found_roots roots = {0};
    unw_context_t context;
    unw_cursor_t cursor;
    unw_getcontext(&context);
    unw_init_local(&cursor, &context);
    for (uintptr_t sp = 0; sp < (uintptr_t)set->extents->end && unw_step(&cursor) > 0;) {
        sp = libunwind_register(&cursor, UNW_REG_SP);
        read_unwound(libunwind_register(&cursor, UNW_REG_IP), sp, libunwind_register, &cursor,
                     &roots);
    }
    return roots;
}

typedef struct backtrace {
    uintptr_t end;
    found_roots roots;
} backtrace;

static uintptr_t libgcc_register(void *context, int reg)
{
    return _Unwind_GetGR(context, reg);
}

static _Unwind_Reason_Code on_libgcc_frame(struct _Unwind_Context *context, void *data)
{
    backtrace *walk = data;
    uintptr_t sp = _Unwind_GetCFA(context);
    read_unwound(_Unwind_GetIP(context), sp, libgcc_register, context, &walk->roots);
    return sp < walk->end ? _URC_NO_REASON : _URC_END_OF_STACK;
}

found_roots walk_libgcc(const stack_set *set, void *data)
{
    (void)data;
    backtrace walk = {(uintptr_t)set->extents->end, {0}};
    _Unwind_Backtrace(on_libgcc_frame, &walk);
    return walk.roots;
}

static void list_stack(stack_extent *stack)
{
    stack->root_count = 0;
    for (const char *sp = (const char *)(stack->return_address + 1);
         sp < (const char *)stack->end;) {
        const descriptor *frame = find_descriptor(((const uintptr_t *)sp)[-1]);
        for (unsigned i = 0; i < frame->count; i++, stack->root_count++) {
            if (stack->roots)
                stack->roots[stack->root_count] = (const uint64_t *)(sp + frame->offsets[i]);
        }
        sp += frame->frame_size;
    }
}

void list_roots(const stack_set *set)
{
    for (stack_extent *stack = set->extents; stack < set->extents + set->count; stack++) {
        free(stack->roots);
        stack->roots = NULL;
        list_stack(stack);
        stack->roots = allocate_zeroed(stack->root_count + 1, sizeof *stack->roots);
        list_stack(stack);
    }
}

found_roots walk_ready_list(const stack_set *set, void *data)
{
    (void)data;
    found_roots roots = {0};
    for (const stack_extent *stack = set->extents; stack < set->extents + set->count; stack++) {
        for (size_t i = 0; i < stack->root_count; i++)
            roots.sum += *stack->roots[i];
        roots.count += stack->root_count;
    }
    return roots;
}

typedef struct table_builder {
    size_t count, most_bytes;
    char *next;
} table_builder;

typedef void record_fn(table_builder *builder, sm_function function, const sm_record *record,
                       const sm_statepoint *parts);

static void survey(table_builder *builder, sm_function function, const sm_record *record,
                   const sm_statepoint *parts)
{
    builder->count++;
    builder->most_bytes += sizeof(descriptor) + 8 + 4 * parts->pair_count;
    names_registers |= function.stack_size == SM_DYNAMIC_STACK_SIZE;
    for (uint32_t i = parts->first_pair; i < parts->first_object; i += 2) {
        sm_location base = sm_record_location(record, i);
        names_registers |= base.reg != RSP;
        has_derived |= base.value != sm_record_location(record, i + 1).value;
    }
}

static void add_descriptor(table_builder *builder, sm_function function, const sm_record *record,
                           const sm_statepoint *parts)
{
    descriptor *made = (descriptor *)builder->next;
    made->return_address = function.address + record->instruction_offset;
    made->frame_size = (uint16_t)(function.stack_size + sizeof(uintptr_t));
    for (uint32_t i = parts->first_pair; i < parts->first_object; i += 2) {
        sm_location base = sm_record_location(record, i);
        sm_location derived = sm_record_location(record, i + 1);
        if (base.reg != derived.reg || base.value != derived.value)
            continue;
        if (names_registers)
            made->offsets[made->count++] =
                base.reg | (base.kind == SM_LOCATION_REGISTER ? IN_REGISTER : 0);
        made->offsets[made->count++] = (uint16_t)base.value;
    }
    uint16_t *pair = made->offsets + made->count;
    for (uint32_t i = parts->first_pair; !names_registers && i < parts->first_object; i += 2) {
        pair[0] = (uint16_t)sm_record_location(record, i + 1).value;
        pair[1] = (uint16_t)sm_record_location(record, i).value;
        made->derived_count += pair[0] != pair[1];
        pair += pair[0] != pair[1] ? 2 : 0;
    }
    pair[0] = pair[1] = 0;

    uintptr_t at = made->return_address >> 3;
    while (table[at & table_mask])
        at++;
    table[at & table_mask] = made;
    size_t size = (size_t)((char *)pair - builder->next);
    builder->next += (size + 7) / 8 * 8;
}

static void each_record(sm_parser map, record_fn *take, table_builder *builder)
{
    for (sm_blob blob; sm_parser_next(&map, &blob, NULL) == SM_OK;) {
        sm_record record;
        sm_statepoint parts;
        for (bool more = sm_blob_first_record(&blob, &record); more;
             more = sm_blob_next_record(&blob, &record)) {
            if (!sm_record_as_statepoint(&record, &parts))
                die("a record is not a statepoint");
            take(builder, sm_blob_function(&blob, record.function), &record, &parts);
        }
    }
}

bool frame_table_init(sm_parser map)
{
    table_builder builder = {0};
    each_record(map, survey, &builder);
    builder.next = allocate_table(builder.most_bytes);
    while (table_mask + 1 < 2 * builder.count)
        table_mask = table_mask * 2 + 1;
    table = allocate_table((table_mask + 1) * sizeof(const descriptor *));
    each_record(map, add_descriptor, &builder);
    return !names_registers;
}
