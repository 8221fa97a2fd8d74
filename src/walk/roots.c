/* Hands base slots to the collector in batches, and makes derived pointers follow them. */
#include "walk/scanner.h"

static uint64_t load_slot(const void *slot, size_t width)
{
    return sm_load(slot, width == SM_WORD ? SM_WORD : 4, SM_HOST_BIG_ENDIAN);
}

static void update(const sm_derived *derived, size_t count)
{
    for (const sm_derived *end = derived + count; derived < end; derived++) {
        uint64_t moved = load_slot(derived->base_slot, derived->width) - derived->old_base;
        if (!moved)
            continue;
        uint64_t wide = load_slot(derived->slot, derived->width) + moved;
        uint32_t narrow = (uint32_t)wide;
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

void sm_flush_roots(sm_scanner *scanner)
{
    if (scanner->slot_count && scanner->visit)
        scanner->visit(scanner->slots, scanner->slot_count, scanner->data);
    update(scanner->derived, scanner->derived_count);
    scanner->slot_count = scanner->derived_count = 0;
}

/*
 * Frames can share a register's place: a callee is free to leave an argument in the callee-saved
 * register that brought it. The first frame to claim the place is the one that updates it.
 * Sets `*old` to what the slot held when the scan began.
 */
SM_INLINE bool claim(sm_scanner *scanner, sm_location root, const void *slot, uint64_t *old)
{
    *old = load_slot(slot, root.size);
    if (root.kind != SM_LOCATION_REGISTER)
        return true;
    sm_registers *regs = &scanner->walker.regs;
    unsigned column = sm_arch_known_column(regs->arch, root.reg);
    if (regs->claimed & SM_BIT(column)) {
        *old = scanner->claimed_value[column];
        return false;
    }
    regs->claimed |= SM_BIT(column);
    scanner->claimed_value[column] = *old;
    return true;
}

SM_INLINE void take_base(sm_scanner *scanner, void *slot, size_t width)
{
    if (width != SM_WORD) {
        scanner->walker.index->registry.options.visit_narrow(slot, scanner->data);
        return;
    }
    if (scanner->slot_count >= SM_BATCH_SLOTS)
        sm_flush_roots(scanner);
    scanner->slots[scanner->slot_count++] = slot;
}

/* Its base is taken already, so whichever flush comes next has visited that. */
SM_INLINE void take_derived(sm_scanner *scanner, sm_derived derived)
{
    if (scanner->deferred) {
        scanner->deferred->items[scanner->deferred->count++] = derived;
        return;
    }
    if (scanner->derived_count == SM_BATCH_DERIVED)
        sm_flush_roots(scanner);
    scanner->derived[scanner->derived_count++] = derived;
}

static void take_pointers(sm_scanner *scanner, const sm_shape *shape, uint64_t sp)
{
    const sm_walker *walker = &scanner->walker;
    const sm_location *derived = sm_shape_derived(shape);
    const uint32_t *base_of = sm_shape_base_of(shape);
    uint32_t next = 0;
    for (uint32_t i = 0; i < shape->base_count; i++) {
        sm_location base = shape->locations[i];
        void *base_slot = sm_pointer(sm_walker_locate(walker, sp, base));
        uint64_t old_base, unused;
        if (claim(scanner, base, base_slot, &old_base))
            take_base(scanner, base_slot, base.size);

        for (; next < shape->derived_count && base_of[next] == i; next++) {
            void *slot = sm_pointer(sm_walker_locate(walker, sp, derived[next]));
            if (claim(scanner, derived[next], slot, &unused))
                take_derived(scanner, (sm_derived){slot, base_slot, old_base, base.size});
        }
    }
}

/* The frame itself is in bounds, but a register that its roots count from may be damaged. */
static sm_status check_bounds(const sm_walker *walker, const sm_shape *shape, uint64_t sp,
                              sm_error *err)
{
    const sm_location *end = sm_shape_objects(shape) + shape->object_count;
    for (const sm_location *root = shape->locations; root < end; root++) {
        uint64_t address = sm_walker_locate(walker, sp, *root);
        if (root->kind != SM_LOCATION_REGISTER &&
            (address < walker->stack_low || !sm_fits(address, root->size, walker->stack_high)))
            return SM_FAIL(err, SM_ERR_BAD_STACK, 0,
                           "a root is at 0x%" PRIx64 ", outside the bounds given for the stack",
                           address);
    }
    return SM_OK;
}

sm_status sm_take_roots(sm_scanner *scanner, const sm_shape *shape, uint64_t sp, sm_error *err)
{
    const sm_walker *walker = &scanner->walker;
    sm_derived_buffer *deferred = scanner->deferred;
    if (shape->address_columns | shape->root_columns)
        SM_TRY(sm_walker_require(walker, shape->address_columns, shape->root_columns, err));
    if (shape->address_columns && scanner->has_bounds)
        SM_TRY(check_bounds(walker, shape, sp, err));
    if (!scanner->visit) {
        if (deferred)
            deferred->needed += shape->derived_count;
        return SM_OK;
    }
    if (deferred && !sm_fits(deferred->count, shape->derived_count, deferred->capacity))
        return SM_FAIL(err, SM_ERR_LIMIT, 0,
                       "the buffer of %zu derived pointers is full; a scan without a visitor "
                       "counts how many it must hold",
                       deferred->capacity);

    take_pointers(scanner, shape, sp);
    for (uint32_t i = 0; i < shape->object_count; i++)
        walker->index->registry.options.visit_object(
            sm_pointer(sm_walker_locate(walker, sp, sm_shape_objects(shape)[i])), scanner->data);
    return SM_OK;
}
