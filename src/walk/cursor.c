/*
 * The public cursor. It holds no epoch between steps: the shapes of frames that are on a stack
 * belong to modules that cannot be removed.
 */
#include "arch/convention.h"
#include "walk/native.h"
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

static sm_status step(cursor_state *state, sm_frame *frame, sm_error *err)
{
    sm_walker *walker = &state->walker;
    if (state->at_frame && state->frame.kind != SM_FRAME_END)
        SM_TRY(sm_walker_advance(walker, &state->frame, err));
    state->at_frame = false;
    SM_TRY(sm_walker_identify(walker, sm_walker_find_step(walker), &state->frame, err));
    state->at_frame = true;

    *frame = (sm_frame){
        .kind = state->frame.kind,
        .interrupted = walker->interrupted,
        .return_address = (uintptr_t)walker->regs.pc,
        .sp = (uintptr_t)state->frame.sp,
        .cfa = (uintptr_t)state->frame.cfa,
    };
    if (state->frame.shape)
        sm_describe_safepoint(walker->index, walker->regs.pc, state->frame.shape,
                              &frame->safepoint);
    return SM_OK;
}

sm_status sm_cursor_next(sm_cursor *cursor, sm_frame *frame, sm_error *err)
{
    cursor_state *state = (cursor_state *)cursor;
    SM_READ_UNTIL_RETURN(sm_walker_enter(&state->walker));
    return step(state, frame, err);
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

    const sm_shape *shape = state->frame.shape;
    const sm_convention *convention = sm_convention_of(arch, shape ? shape->calling_convention : 0);
    if (shape && sm_convention_loses(arch, convention, shape->flags, *location))
        return SM_FAIL(err, SM_ERR_LOST_REGISTER, walker->regs.pc,
                       "a value needs %s, which a call of convention %u (%s) may destroy; use "
                       "another convention for a call whose deopt values are read",
                       sm_arch_register_name(arch, location->reg), shape->calling_convention,
                       convention->name);

    int column = sm_arch_column(arch, location->reg);
    bool in_register = location->kind == SM_LOCATION_REGISTER;
    if (column != arch->sp_column || in_register) {
        if (column == SM_NO_COLUMN || column >= arch->preserved_count ||
            (in_register && (location->value < 0 || location->value % 8 ||
                             location->value / 8 + location->size > SM_WORD)))
            return SM_FAIL(err, SM_ERR_LOST_REGISTER, walker->regs.pc,
                           "a value is in %s (DWARF %u), which the callee may have destroyed; "
                           "live-in deopt values (statepoint flag 2) are the callee's to save",
                           sm_arch_register_name(arch, location->reg), location->reg);
        bool needs_place = in_register && (to_write || walker->regs.by_value & SM_BIT(column));
        SM_TRY(sm_walker_require(walker, SM_BIT(column), needs_place ? SM_BIT(column) : 0, err));
    }
    *address = sm_walker_locate(walker, state->frame.sp, *location) +
               (in_register ? (uint64_t)location->value / 8 : 0);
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
