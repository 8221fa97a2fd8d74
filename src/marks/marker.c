#include "marks/marker.h"

#include "os/unwinders.h"

static uint32_t depth_of(const sm_marker *marker, uint64_t sp)
{
    return (uint32_t)sm_min((sp - marker->top) / SM_WORD, UINT32_MAX);
}

/* It passes over a return address that is not nearby: in a relay, or beyond a huge frame. */
SM_HOT void sm_marker_plan(sm_marker *marker, const sm_registers *regs, uint64_t cfa,
                           size_t first_root)
{
    sm_prefetch_relay((sm_return_address){regs->pc}, marker->owner);
    int64_t slot = (int64_t)(regs->pc_at - regs->sp) / SM_WORD;
    bool is_marked = regs->pc_at - (uintptr_t)sm_relays < sizeof sm_relays;
    if (marker->count < SM_PLANNED_MARKS && slot == (int16_t)slot && !is_marked &&
        (regs->pc_at | regs->sp) % SM_WORD == 0)
        marker->planned[marker->count++] = (sm_planned_mark){regs->sp, depth_of(marker, regs->sp),
                                                             (int16_t)slot, (uint16_t)first_root};
    marker->due = cfa + (cfa - marker->top);
}

void sm_marker_jump(sm_marker *marker, uint64_t from_sp, uint64_t to_sp)
{
    marker->top += to_sp - from_sp;
    marker->due += to_sp - from_sp;
}

/*
 * Searches the slots from `end` back to `first` for an object that stays young. Returns one past
 * its slot, or 0. A branch on null roots would often be mispredicted, so in place of a null root
 * the loop asks about the previous object again. The empty asm keeps the compiler from branching.
 */
SM_INLINE size_t find_young_end(void **const *slots, size_t first, size_t end,
                                sm_stays_young_fn *stays_young, void *data)
{
    while (end > first && !*slots[end - 1])
        end--;
#pragma GCC unroll 4
    for (const void *object = NULL; end > first; end--) {
        const void *root = *slots[end - 1];
        __asm__("" : "+r"(root), "+r"(object));
        object = root ? root : object;
        if (stays_young(object, data))
            return end;
    }
    return 0;
}

/* Only the oldest young root matters, and only if something was to hide it. */
SM_HOT void sm_marker_ask(sm_marker *marker, void **const *slots, size_t count,
                          sm_stays_young_fn *stays_young, void *data)
{
    size_t first = marker->may_be_idle ? 0 : marker->planned[0].first_root;
    size_t young_before = find_young_end(slots, first, count, stays_young, data), kept = 0;
    marker->may_be_idle &= !young_before;
    for (size_t i = 0; i < marker->count; i++) {
        if (marker->planned[i].first_root >= young_before) {
            marker->planned[kept] = marker->planned[i];
            marker->planned[kept++].first_root = 0;
        }
    }
    marker->count = kept;
}

/* An unwinder would take a relay for the frame that catches, as they have one stack pointer. */
static __attribute__((noinline)) uint64_t first_mark_for(const sm_marker *marker,
                                                         sm_return_address target)
{
    sm_code_address call = sm_call_before(target);
    const sm_range *range = sm_registry_range_at(marker->registry, call);
    sm_unwind_entry entry;
    if (!range || sm_registry_find_entry(marker->registry, range, call, &entry, NULL) != SM_OK ||
        sm_unwind_may_catch(&entry, call, sm_is_usual_personality))
        return 0;
    return sm_make_mark(target, marker->owner);
}

static bool write_mark(const sm_marker *marker, const sm_planned_mark *planned,
                       uint64_t stack_delta)
{
    if (!sm_can_return_through_marks())
        return false;
    uint64_t *slot = (uint64_t *)sm_pointer(planned->sp) + planned->slot;
    sm_return_address target = {*slot & marker->pc_mask};
    uint64_t mark = sm_find_mark(target, marker->owner) ?: first_mark_for(marker, target);
    return mark &&
           sm_replace_return_address(slot, mark, planned->sp - stack_delta, marker->pc_mask);
}

static bool is_far_from(const sm_marker *marker, const sm_planned_mark *planned, uint32_t older)
{
    return older - planned->depth >= sm_max(marker->spacing / SM_WORD, planned->depth / 2);
}

SM_HOT void sm_marker_drop_close_plans(sm_marker *marker, const sm_registers *regs)
{
    uint32_t end = depth_of(marker, regs->sp);
    while (marker->count && !is_far_from(marker, &marker->planned[marker->count - 1], end))
        marker->count--;
}

/* From the oldest on, so that a mark can be left out if the next older one is close. */
SM_HOT void sm_marker_write(sm_marker *marker, const sm_registers *regs)
{
    marker->has_written = true;
    if (marker->may_be_idle)
        marker->context->made_at |= SM_CONTEXT_IS_IDLE;
    marker->may_be_idle = false;
    uint32_t older = depth_of(marker, regs->sp);
    while (marker->count) {
        const sm_planned_mark *planned = &marker->planned[--marker->count];
        if (is_far_from(marker, planned, older) && write_mark(marker, planned, regs->delta))
            older = planned->depth;
    }
}
