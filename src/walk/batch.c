#include "walk/batch.h"

#include "compile/roots.h"
#include "walk/chain.h"
#include "walk/places.h"

static uint64_t load_slot(const void *slot, size_t width)
{
    return sm_load(slot, width == SM_WORD ? SM_WORD : 4, SM_HOST_BIG_ENDIAN);
}

/*
 * A pointer whose base has not moved is not written, as its page may be shared or read-only. If one
 * is listed twice, its base may have moved in between, so the first listing has the last word.
 */
static void update(const sm_derived *first, size_t count)
{
    while (count--) {
        const sm_derived *derived = first + count;
        uint64_t wide = load_slot(derived->base_slot, derived->width) + derived->offset;
        uint32_t narrow = (uint32_t)wide;
        if (load_slot(derived->slot, derived->width) == (derived->width == SM_WORD ? wide : narrow))
            continue;
        if (derived->width == SM_WORD)
            memcpy(derived->slot, &wide, sizeof wide);
        else
            memcpy(derived->slot, &narrow, sizeof narrow);
    }
}

void sm_derived_buffer_update(sm_derived_buffer *buffer)
{
    if (buffer->count)
        update(buffer->items, buffer->count);
    buffer->count = 0;
}

void sm_derived_buffer_free(sm_derived_buffer *buffer)
{
    free(buffer->items);
    *buffer = (sm_derived_buffer){0};
}

/* Must come before a visitor or an update changes a claimed register. */
SM_INLINE void remember_claimed(sm_scanner *scanner)
{
    const sm_registers *regs = &scanner->walker.regs;
    for (uint64_t left = regs->claimed & ~scanner->remembered; left;) {
        unsigned column = sm_pop_bit(&left);
        scanner->first_value[column] = load_slot(sm_pointer(regs->at[column]), SM_WORD);
    }
    scanner->remembered = regs->claimed;
}

/* Whether the caller's buffer has room for so many more, after growing it if that is allowed. */
static bool has_room(const sm_scanner *scanner, size_t count)
{
    sm_derived_buffer *deferred = scanner->deferred;
    return sm_fits(deferred->count, count, deferred->capacity) ||
           (scanner->grows_deferred && sm_vector_grow(&deferred->items, &deferred->capacity,
                                                      deferred->count + count, sizeof(sm_derived)));
}

static void hand_over_derived(const sm_batch *batch)
{
    sm_derived_buffer *deferred = batch->scanner->deferred;
    if (!batch->scanner->visit) {
        if (deferred)
            deferred->needed += batch->derived_count;
    } else if (deferred && !has_room(batch->scanner, batch->derived_count)) {
        batch->scanner->has_lost_derived = true;
    } else if (deferred) {
        memcpy(deferred->items + deferred->count, batch->derived,
               batch->derived_count * sizeof *batch->derived);
        deferred->count += batch->derived_count;
    } else {
        update(batch->derived, batch->derived_count);
    }
}

/* Fletcher's way, which also shows two roots that have changed places. */
static uint64_t checksum_of_roots(const sm_batch *batch)
{
    uint64_t sum = 0, sum_of_sums = 0;
#pragma GCC unroll 8
    for (size_t i = 0; i < batch->slot_count; i++)
        sum_of_sums += sum += (uintptr_t)*batch->slots[i];
    return sum + 2 * sum_of_sums;
}

/* Nobody says whether what this visitor writes is old, so a mark cannot stay if it writes at all.
 */
static __attribute__((noinline)) void visit_and_watch(sm_batch *batch)
{
    sm_scanner *scanner = batch->scanner;
    uint64_t before = checksum_of_roots(batch);
    scanner->visit(batch->slots, batch->slot_count, scanner->data);
    if (scanner->deferred || checksum_of_roots(batch) != before) {
        scanner->has_changed_roots = true;
        scanner->watches_roots = false;
    }
}

SM_HOT void sm_batch_flush(sm_batch *batch)
{
    sm_scanner *scanner = batch->scanner;
    if (scanner->visit && batch->slot_count | batch->derived_count)
        remember_claimed(scanner);
    if (scanner->visit && batch->slot_count) {
        if (SM_UNLIKELY(scanner->watches_roots))
            visit_and_watch(batch);
        else
            scanner->visit(batch->slots, batch->slot_count, scanner->data);
        if (scanner->marker && sm_marker_has_plans(scanner->marker))
            sm_marker_ask(scanner->marker, batch->slots, batch->slot_count, scanner->stays_young,
                          scanner->data);
    }
    if (batch->derived_count)
        hand_over_derived(batch);
    sm_batch_init(batch, scanner);
}

__attribute__((noinline)) void sm_visit_run(sm_listed_run run, sm_visit_fn *visit, void *data)
{
    while (run.count) {
        void **slots[64];
        size_t count = sm_min(run.count, SM_COUNT(slots));
        for (size_t i = 0; i < count; i++, run.first += run.stride)
            slots[i] = sm_pointer(run.first);
        visit(slots, count, data);
        run.count -= count;
    }
}

/* What a base held before any visitor saw it. Call it before claiming the base. */
static uint64_t first_value_of(const sm_scanner *scanner, sm_location base, const void *slot)
{
    const sm_registers *regs = &scanner->walker.regs;
    unsigned column = sm_arch_known_column(regs->arch, base.reg);
    if (base.kind == SM_LOCATION_REGISTER && regs->claimed & scanner->remembered & SM_BIT(column))
        slot = &scanner->first_value[column];
    return load_slot(slot, base.size);
}

static bool claim(sm_scanner *scanner, sm_location root)
{
    /* A value that was remembered for an earlier claim is not this one's. */
    scanner->remembered &= scanner->walker.regs.claimed;
    return sm_claim_root(&scanner->walker.regs, root);
}

static sm_visit_narrow_fn *narrow_handler(const sm_scanner *scanner)
{
    return scanner->visit_narrow ? scanner->visit_narrow
                                 : scanner->walker.index->options.visit_narrow;
}

static sm_visit_object_fn *object_handler(const sm_scanner *scanner)
{
    return scanner->visit_object ? scanner->visit_object
                                 : scanner->walker.index->options.visit_object;
}

static __attribute__((noinline)) sm_status
check_chains(const sm_registers *regs, const sm_walk_frame *frame, bool *has_objects, sm_error *err)
{
    sm_layout singles = sm_layout_without_runs(&frame->layout);
    for (sm_root_iterator roots = {.layout = &singles}; sm_next_root(&roots);) {
        if (roots.role != SM_CHAIN)
            continue;
        sm_chain chain = sm_chain_at(regs, frame, roots.location);
        for (sm_listed_run run; sm_next_in_chain(&chain, &run);)
            *has_objects |= run.has_objects;
        if (chain.is_damaged)
            return SM_DAMAGED_CHAIN(err);
    }
    return SM_OK;
}

static sm_status check_general_frame(const sm_scanner *scanner, const sm_walk_frame *frame,
                                     sm_error *err)
{
    const sm_general_layout *layout = frame->layout.general;
    bool has_objects = sm_has_stack_object(layout);
    if (layout->object_count)
        SM_TRY(check_chains(&scanner->walker.regs, frame, &has_objects, err));
    if (scanner->visit && ((sm_has_narrow_root(layout) && !narrow_handler(scanner)) ||
                           (has_objects && !object_handler(scanner))))
        return SM_FAIL(err, SM_ERR_NO_HANDLER, 0,
                       "this frame has a narrow root or a stack object; set visit_narrow or "
                       "visit_object in sm_scan_options");
    return SM_OK;
}

static void take_base(sm_batch *batch, void *slot, size_t width)
{
    sm_scanner *scanner = batch->scanner;
    if (width == SM_WORD) {
        batch->slots[batch->slot_count++] = slot;
        if (batch->slot_count >= SM_BATCH_SLOTS)
            sm_batch_flush(batch);
    } else if (scanner->visit) {
        remember_claimed(scanner);
        narrow_handler(scanner)(slot, scanner->data);
    }
}

/* Its base is taken already, so whichever flush comes next has visited that. */
static void take_derived(sm_batch *batch, sm_derived derived)
{
    if (batch->derived_count == SM_BATCH_DERIVED)
        sm_batch_flush(batch);
    batch->derived[batch->derived_count++] = derived;
}

static __attribute__((noinline)) void take_chain(sm_batch *batch, const sm_walk_frame *frame,
                                                 sm_location head)
{
    const sm_scanner *scanner = batch->scanner;
    sm_chain chain = sm_chain_at(&scanner->walker.regs, frame, head);
    for (sm_listed_run run; scanner->visit && sm_next_in_chain(&chain, &run);) {
        for (; run.count--; run.first += run.stride) {
            if (run.has_objects)
                object_handler(scanner)(sm_pointer(run.first), scanner->data);
            else
                take_base(batch, sm_pointer(run.first), SM_WORD);
        }
    }
}

static void take_runs(sm_batch *batch, const sm_walk_frame *frame)
{
    for (size_t i = 0; i < sm_layout_run_count(&frame->layout); i++) {
        sm_general_run run = sm_general_runs(frame->layout.general)[i];
        uint64_t slot =
            sm_place_of(&batch->scanner->walker.regs, frame->sp,
                        (sm_location){SM_LOCATION_INDIRECT, SM_WORD, run.reg, run.offset});
        for (; run.count--; slot += run.stride)
            take_base(batch, sm_pointer(slot), SM_WORD);
    }
}

static void take_roots(sm_batch *batch, const sm_walk_frame *frame)
{
    sm_scanner *scanner = batch->scanner;
    const void *base_slot = NULL;
    uint64_t base = 0;
    sm_layout singles = sm_layout_without_runs(&frame->layout);
    for (sm_root_iterator roots = {.layout = &singles}; sm_next_root(&roots);) {
        sm_location root = roots.location;
        void *place = sm_pointer(sm_place_of(&scanner->walker.regs, frame->sp, root));
        if (roots.role == SM_BASE) {
            /* A scan that only checks reads no root. */
            base = scanner->visit ? first_value_of(scanner, root, place) : 0;
            base_slot = place;
            if (claim(scanner, root))
                take_base(batch, place, root.size);
        } else if (roots.role == SM_DERIVED) {
            uint64_t offset = scanner->visit ? load_slot(place, root.size) - base : 0;
            if (claim(scanner, root))
                take_derived(batch, (sm_derived){place, base_slot, offset, root.size});
        } else if (roots.role == SM_CHAIN) {
            take_chain(batch, frame, root);
        } else if (scanner->visit) {
            object_handler(scanner)(place, scanner->data);
        }
    }
}

/* The frame itself is in bounds, but a register that its roots count from may be damaged. */
static sm_status check_bounds(const sm_walker *walker, const sm_walk_frame *frame, sm_error *err)
{
    for (size_t i = 0; i < sm_layout_location_count(&frame->layout); i++) {
        sm_location root = sm_layout_location(&frame->layout, i);
        uint64_t address = sm_place_of(&walker->regs, frame->sp, root);
        if (root.kind != SM_LOCATION_REGISTER &&
            (address < walker->stack_low || !sm_fits(address, root.size, walker->stack_high)))
            return SM_FAIL(err, SM_ERR_BAD_STACK, 0,
                           "a root is at 0x%" PRIx64 ", outside the bounds given for the stack",
                           address);
    }
    return SM_OK;
}

sm_status sm_refuse_full_buffer(const sm_scanner *scanner, sm_error *err)
{
    if (scanner->grows_deferred)
        return SM_OUT_OF_MEMORY(err);
    return SM_FAIL(
        err, SM_ERR_LIMIT, 0,
        "the buffer of %zu derived pointers is full; set SM_SCAN_GROW_DEFERRED, or count "
        "how many it must hold with a scan without a visitor",
        scanner->deferred->capacity);
}

sm_status sm_batch_take_frame(sm_batch *batch, const sm_walk_frame *frame, sm_error *err)
{
    const sm_scanner *scanner = batch->scanner;
    const sm_layout *layout = &frame->layout;
    if (layout->address_columns | layout->root_columns)
        SM_TRY(sm_require_registers(&scanner->walker.regs, layout->address_columns,
                                    layout->root_columns, err));
    if (layout->address_columns && scanner->has_bounds)
        SM_TRY(check_bounds(&scanner->walker, frame, err));
    if (layout->general)
        SM_TRY(check_general_frame(scanner, frame, err));
    if (scanner->visit && scanner->deferred &&
        !has_room(scanner, batch->derived_count + layout->derived_count))
        return sm_refuse_full_buffer(scanner, err);
    take_roots(batch, frame);
    take_runs(batch, frame);
    return SM_OK;
}
