#include "walkers.h"

#include "timing.h"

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
    uint16_t count;
    uint16_t offsets[];
} descriptor;

/* For the unwinders, where some root is not at a fixed offset: each offset follows its register. */
#define IN_REGISTER 0x100
#define RSP 7

static bool names_registers;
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

found_roots walk_baseline(const stack_extent *stack, void *data)
{
    (void)data;
    found_roots roots = {0};
    const char *sp = (const char *)(stack->return_address + 1);
    for (const descriptor *frame; (frame = find_descriptor(((const uintptr_t *)sp)[-1]));) {
        read_roots(frame, sp, &roots);
        sp += frame->frame_size;
    }
    return roots;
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

found_roots walk_libunwind(const stack_extent *stack, void *data)
{
    (void)data;
    found_roots roots = {0};
    unw_context_t context;
    unw_cursor_t cursor;
    unw_getcontext(&context);
    unw_init_local(&cursor, &context);
    for (uintptr_t sp = 0; sp < (uintptr_t)stack->end && unw_step(&cursor) > 0;) {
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

found_roots walk_libgcc(const stack_extent *stack, void *data)
{
    (void)data;
    backtrace walk = {(uintptr_t)stack->end, {0}};
    _Unwind_Backtrace(on_libgcc_frame, &walk);
    return walk.roots;
}

found_roots walk_every_word(const stack_extent *stack, void *data)
{
    (void)data;
    found_roots words = {0};
    for (const uintptr_t *at = stack->return_address; at + 4 <= stack->end; at += 4)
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

found_roots walk_sm_scan(const stack_extent *stack, void *data)
{
    found_roots roots = {0};
    sm_error err;
    if ((stack->parked ? sm_scan_context(data, stack->parked, visit, &roots, &err)
                       : sm_scan(data, visit, &roots, &err)) != SM_OK)
        die(err.message);
    return roots;
}

typedef struct table_builder {
    size_t count;
    bool has_derived;
    char *next;
} table_builder;

typedef void record_fn(table_builder *builder, sm_function function, const sm_record *record,
                       const sm_statepoint *parts);

static void survey(table_builder *builder, sm_function function, const sm_record *record,
                   const sm_statepoint *parts)
{
    builder->count++;
    names_registers |= function.stack_size == SM_DYNAMIC_STACK_SIZE;
    for (uint32_t i = parts->first_pair; i < parts->first_object; i += 2) {
        sm_location base = sm_record_location(record, i);
        names_registers |= base.reg != RSP;
        builder->has_derived |= base.value != sm_record_location(record, i + 1).value;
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

    uintptr_t at = made->return_address >> 3;
    while (table[at & table_mask])
        at++;
    table[at & table_mask] = made;
    size_t size = offsetof(descriptor, offsets) + made->count * sizeof made->offsets[0];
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
    /* No descriptor is larger than its record. */
    table_builder builder = {.next = allocate_zeroed(map.size, 1)};
    each_record(map, survey, &builder);
    while (table_mask + 1 < 2 * builder.count)
        table_mask = table_mask * 2 + 1;
    table = allocate_zeroed(table_mask + 1, sizeof(const descriptor *));
    each_record(map, add_descriptor, &builder);
    return !names_registers && !builder.has_derived;
}
