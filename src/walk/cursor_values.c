/* The values of the frame at which a cursor stands. */
#include "walk/audit.h"
#include "walk/places.h"

static sm_status locate(const sm_cursor_state *state, const sm_location *location, bool to_write,
                        uint64_t *address, sm_error *err)
{
    const sm_walker *walker = &state->scanner.walker;
    const sm_arch *arch = walker->regs.arch;
    SM_TRY(sm_cursor_require_frame(state, err));
    if (location->kind < SM_LOCATION_REGISTER || location->kind > SM_LOCATION_INDIRECT)
        return SM_FAIL(err, SM_ERR_ARGUMENT, walker->regs.pc,
                       "a location of kind %u has no address", (unsigned)location->kind);

    bool is_managed = state->frame.kind == SM_FRAME_MANAGED;
    sm_status status =
        sm_check_survives_call(arch, is_managed ? state->frame.layout.call : NULL, *location, err);
    if (status != SM_OK && err)
        err->address = walker->regs.pc;
    SM_TRY(status);

    unsigned column = sm_arch_known_column(arch, location->reg);
    bool needs_place = location->kind == SM_LOCATION_REGISTER &&
                       (to_write || walker->regs.by_value & SM_BIT(column));
    if (column != arch->sp_column)
        SM_TRY(sm_require_registers(&walker->regs, SM_BIT(column), needs_place ? SM_BIT(column) : 0,
                                    err));
    *address = sm_place_of(&walker->regs, state->frame.sp, *location);
    return SM_OK;
}

sm_status sm_cursor_address(const sm_cursor *cursor, const sm_location *location, void **address,
                            sm_error *err)
{
    uint64_t found;
    *address = NULL;
    sm_cursor_state *state = (sm_cursor_state *)cursor;
    SM_TRY(locate(state, location, true, &found, err));
    if (state->scanner.walker.index->is_audited)
        SM_TRY(sm_audit_expect_change(state, err));
    sm_cursor_expose(state, true);
    *address = sm_pointer(found);
    return SM_OK;
}

sm_status sm_cursor_read(const sm_cursor *cursor, const sm_location *location, void *value,
                         size_t size, sm_error *err)
{
    uint64_t word = (uint64_t)location->value;
    if (location->kind != SM_LOCATION_CONSTANT)
        SM_TRY(locate((const sm_cursor_state *)cursor, location, false, &word, err));

    bool is_word = location->kind == SM_LOCATION_CONSTANT || location->kind == SM_LOCATION_DIRECT;
    size_t length = is_word ? sizeof word : location->size;
    if (size < length)
        return SM_FAIL(err, SM_ERR_LIMIT, 0, "a value of %zu bytes does not fit in %zu", length,
                       size);
    memset(value, 0, size);
    memcpy(value, is_word ? &word : sm_pointer(word), length);
    return SM_OK;
}

/* A vector has one location in the record, and one for each lane in a layout. */
static bool covers(sm_location listed, sm_location root)
{
    return listed.kind == root.kind && listed.reg == root.reg &&
           (root.kind == SM_LOCATION_INDIRECT ? (uint64_t)(root.value - listed.value) < listed.size
                                              : root.value == listed.value);
}

/* `roots` is at the first of the record's pairs. Returns UINT32_MAX if none holds the root. */
static uint32_t find_position(sm_site_values *roots, sm_location root)
{
    uint32_t first = UINT32_MAX;
    bool was_base = false;
    for (uint32_t position = 0; sm_site_has_root_left(roots); position++) {
        bool is_here = covers(sm_next_site_location(roots), root);
        if (is_here && was_base && root.kind != SM_LOCATION_DIRECT)
            return position - 1;
        first = is_here && first == UINT32_MAX ? position : first;
        was_base = is_here && position % 2 == 0;
    }
    return first;
}

sm_status sm_cursor_position(const sm_cursor *cursor, const sm_location *root, uint32_t *position,
                             sm_error *err)
{
    const sm_cursor_state *state = (const sm_cursor_state *)cursor;
    const sm_walker *walker = &state->scanner.walker;
    *position = UINT32_MAX;
    SM_TRY(sm_cursor_require_frame(state, err));
    if (state->frame.kind != SM_FRAME_MANAGED || !sm_layout_location_count(&state->frame.layout))
        return SM_FAIL(err, SM_ERR_ARGUMENT, walker->regs.pc, "this frame has no roots");

    sm_site_record site = {0};
    sm_site_values values = {0};
    if (sm_sites_statepoint(walker->found.part->sites, sm_entry_key(walker->found.entry), &site)) {
        if (!sm_open_module_site(&values, walker->found.module, &site))
            return SM_FAIL(err, SM_ERR_UNKNOWN_CODE, walker->regs.pc, SM_CLOSED_LIBRARY);
        sm_skip_to_site_roots(&values, &site);
    }
    /* A lent record has them anyway, but an answer must not depend on how a module was loaded. */
    bool is_kept = walker->found.module->safepoints.is_prebuilt ||
                   walker->index->options.flags & SM_INDEX_ROOT_POSITIONS;
    if (!is_kept || !sm_site_has_root_left(&values))
        return SM_FAIL(err, SM_ERR_UNSUPPORTED, walker->regs.pc,
                       "the positions of roots were not kept; set SM_INDEX_ROOT_POSITIONS, and for "
                       "a prebuilt index give smprep --root-positions");
    *position = find_position(&values, *root);
    if (*position == UINT32_MAX)
        return SM_FAIL(err, SM_ERR_ARGUMENT, walker->regs.pc,
                       "the location is not one of this frame's roots");
    return SM_OK;
}
