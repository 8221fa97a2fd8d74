#include "walk/marker.h"

static uint32_t depth_of(const sm_marker *marker, uint64_t sp)
{
    return (uint32_t)sm_min((sp - marker->top) / SM_WORD, UINT32_MAX);
}

/* It passes over a return address that is not nearby: in a relay, or beyond a huge frame. */
static void add_to_plan(sm_marker *marker, const sm_registers *regs, uint8_t age)
{
    int64_t slot = (int64_t)(regs->pc_at - regs->sp) / SM_WORD;
    bool is_marked = regs->pc_at - (uintptr_t)sm_relays < sizeof sm_relays;
    if (marker->count < SM_PLANNED_MARKS && slot == (int16_t)slot && !is_marked &&
        (regs->pc_at | regs->sp) % SM_WORD == 0)
        marker->planned[marker->count++] =
            (sm_planned_mark){regs->sp, depth_of(marker, regs->sp), (int16_t)slot, age};
}

SM_HOT void sm_marker_plan(sm_marker *marker, const sm_walker *walker, uint64_t cfa)
{
    sm_prefetch_relay((sm_return_address){walker->regs.pc}, walker->index->owner, 1);
    add_to_plan(marker, &walker->regs, 1);
    marker->due = cfa + (cfa - marker->top);
}

void sm_marker_jump(sm_marker *marker, uint64_t from_sp, uint64_t to_sp)
{
    marker->top += to_sp - from_sp;
    if (marker->leaves_marks)
        marker->due += to_sp - from_sp;
}

/* Another index may serve another heap, so its marks say nothing of this one's roots. */
SM_HOT bool sm_marker_meet(sm_marker *marker, const sm_walker *walker)
{
    const sm_relay *relay = sm_relay_of((sm_return_address){walker->regs.pc});
    if (sm_relay_owner(relay) != walker->index->owner)
        return false;
    uint8_t age = sm_relay_age(relay);
    if (marker->stops_at_mark && age >= marker->promotion_age) {
        marker->stop_sp = walker->regs.sp;
        return true;
    }
    if (marker->leaves_marks)
        add_to_plan(marker, &walker->regs, age < marker->promotion_age ? age + 1 : SM_KEEP_MARK);
    return false;
}

static bool write_mark(const sm_planned_mark *planned, const sm_walker *walker)
{
    const sm_index *index = walker->index;
    if (!sm_can_return_through_marks())
        return false;
    uint64_t *slot = (uint64_t *)sm_pointer(planned->sp) + planned->slot;
    sm_return_address target = sm_unmarked((sm_return_address){*slot & index->pc_mask});
    uint64_t mark = sm_mark_for(target, index->owner, planned->age);
    return mark &&
           sm_replace_return_address(slot, mark, planned->sp - walker->regs.delta, index->pc_mask);
}

/* From the oldest on, so that a new mark can be left out if the next older one is close. */
SM_HOT void sm_marker_write(sm_marker *marker, const sm_walker *walker)
{
    uint32_t older = depth_of(marker, walker->regs.sp);
    while (marker->count) {
        const sm_planned_mark *planned = &marker->planned[--marker->count];
        bool is_new = planned->age == 1;
        if (is_new &&
            older - planned->depth < sm_max(marker->spacing / SM_WORD, planned->depth / 2))
            continue;
        if (planned->age == SM_KEEP_MARK || write_mark(planned, walker) || !is_new)
            older = planned->depth;
    }
}
