/*
 * The public cursor. It is in no epoch between calls: the layouts of frames that are on a stack
 * belong to modules that cannot be removed.
 */
#include "walk/places.h"
#include "walk/walker.h"

typedef struct __attribute__((may_alias)) cursor_state {
    sm_walker walker;
    sm_walk_frame frame;
    bool at_frame; /* `frame` is the walker's current one. */
} cursor_state;

_Static_assert(sizeof(cursor_state) <= sizeof(sm_cursor), "sm_cursor is too small");

void sm_cursor_init(sm_cursor *cursor, sm_index *index, sm_context *context)
{
    cursor_state *state = (cursor_state *)cursor;
    sm_walker_init(&state->walker, index);
    sm_registers_from_context(&state->walker.regs, context, index->pc_mask);
    state->at_frame = false;
}

static sm_status move_on(cursor_state *state, sm_frame *frame, sm_error *err)
{
    sm_walker *walker = &state->walker;
    if (state->at_frame && state->frame.kind != SM_FRAME_END)
        SM_TRY(sm_walker_advance(walker, &state->frame, err));
    state->at_frame = false;
    walker->found.part = NULL;
    sm_walker_find_safepoint(walker);
    SM_TRY(sm_walker_identify(walker, &state->frame, err));
    state->at_frame = true;

    *frame = (sm_frame){
        .kind = state->frame.kind,
        .interrupted = walker->interrupted,
        .return_address = (uintptr_t)walker->regs.pc,
        .sp = (uintptr_t)state->frame.sp,
        .cfa = (uintptr_t)state->frame.exit.cfa,
    };
    if (frame->kind == SM_FRAME_MANAGED &&
        !sm_describe_safepoint(&walker->found, &frame->safepoint)) {
        state->at_frame = false;
        return SM_FAIL(
            err, SM_ERR_UNKNOWN_CODE, walker->regs.pc,
            "a frame is in a library that has been closed; call sm_index_sync after dlclose");
    }
    return SM_OK;
}

sm_status sm_cursor_next(sm_cursor *cursor, sm_frame *frame, sm_error *err)
{
    cursor_state *state = (cursor_state *)cursor;
    SM_READ_UNTIL_RETURN(sm_epoch_enter(&state->walker.index->registry.epoch));
    return move_on(state, frame, err);
}

static sm_status locate(const cursor_state *state, const sm_location *location, bool to_write,
                        uint64_t *address, sm_error *err)
{
    const sm_walker *walker = &state->walker;
    const sm_arch *arch = walker->regs.arch;
    if (!state->at_frame || state->frame.kind == SM_FRAME_END)
        return SM_FAIL(err, SM_ERR_ARGUMENT, 0, "the cursor is not at a frame");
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
    SM_TRY(locate((const cursor_state *)cursor, location, true, &found, err));
    *address = sm_pointer(found);
    return SM_OK;
}

sm_status sm_cursor_read(const sm_cursor *cursor, const sm_location *location, void *value,
                         size_t size, sm_error *err)
{
    uint64_t word = (uint64_t)location->value;
    if (location->kind != SM_LOCATION_CONSTANT)
        SM_TRY(locate((const cursor_state *)cursor, location, false, &word, err));

    bool is_word = location->kind == SM_LOCATION_CONSTANT || location->kind == SM_LOCATION_DIRECT;
    size_t length = is_word ? sizeof word : location->size;
    if (size < length)
        return SM_FAIL(err, SM_ERR_LIMIT, 0, "a value of %zu bytes does not fit in %zu", length,
                       size);
    memset(value, 0, size);
    memcpy(value, is_word ? &word : sm_pointer(word), length);
    return SM_OK;
}
