/* Scanning a stopped world, by one thread or by several. */
#include "walk/scan.h"

#include "walk/audit.h"
#include "world/world.h"

/* The first thread of a scan decides these for all. */
enum {
    IS_DECIDED = 1,
    MAY_SKIP = 2,
    DOUBTS_IDLE = 4, /* A fiber may have been woken behind the world's back. */
};

/* What the threads of one scan share. */
typedef struct __attribute__((may_alias)) progress {
    _Atomic size_t threads, fibers; /* The numbers of the first that nobody has taken. */
    _Atomic size_t working;
    _Atomic uint32_t decision;
    _Atomic uint32_t has_failed, is_withdrawn;
} progress;

_Static_assert(sizeof(progress) <= sizeof(sm_shared_scan), "sm_shared_scan is too small");

typedef struct world_scan {
    sm_world *world;
    sm_index *index;
    sm_scan_options options;
    sm_visit_fn *visit;
    void *data;
    progress *taken;
    bool skips_idle, makes_idle, doubts_idle;
} world_scan;

/* A thread's stack can be deep, so collectors that share a scan take them one by one. */
static sm_status scan_threads(const world_scan *scan, size_t at_once, sm_error *err)
{
    const sm_mutator *next = SM_LIST_ITEM(sm_mutator, scan->world->mutators.first);
    for (size_t number = 0; next;) {
        sm_context *contexts[SM_MOST_STACKS_FOR_WORLD];
        size_t count = 0, first = atomic_fetch_add(&scan->taken->threads, at_once);
        for (; next && number < first + at_once;
             next = SM_LIST_ITEM(sm_mutator, next->link.next), number++) {
            if (number < first)
                continue;
            SM_TRY(sm_account_for_thread(next, scan->index, err));
            contexts[count++] = next->context;
            if ((contexts[count] = sm_held_stack(next)))
                count++;
        }
        SM_TRY(sm_scan_for_world(scan->index, contexts, count, &scan->options, scan->visit,
                                 scan->data, false, err));
    }
    return SM_OK;
}

static void set_idle(sm_fiber *fiber, bool is_idle)
{
    if (fiber->is_idle == is_idle)
        return;
    _Atomic bool *needs_sorting =
        is_idle ? &fiber->world->has_newly_idle : &fiber->world->has_newly_recent;
    fiber->is_idle = is_idle;
    if (!*needs_sorting)
        *needs_sorting = true;
}

/* The stacks are cold, so all are asked for before any is looked at. */
static sm_status scan_fibers(const world_scan *scan, size_t first, size_t end, sm_error *err)
{
    sm_fiber *const *all = scan->world->fibers.items;
    sm_fiber *chosen[SM_MOST_STACKS_FOR_WORLD];
    sm_context *contexts[SM_MOST_STACKS_FOR_WORLD];
    size_t fetched = 0, count = 0;
    for (size_t i = first; i < end; i++) {
        sm_fiber *fiber = all[i];
        if (!fiber->made_at) {
            if (scan->makes_idle)
                set_idle(fiber, true);
        } else if (!scan->skips_idle || !fiber->is_idle || scan->doubts_idle) {
            chosen[fetched++] = fiber;
            __builtin_prefetch(sm_fiber_context(fiber));
            __builtin_prefetch((char *)sm_fiber_context(fiber) + fiber->token_distance);
        }
    }
    for (size_t i = end; i < sm_min(end + (end - first), scan->world->fibers.count); i++)
        __builtin_prefetch(&all[i]->made_at);

    for (size_t i = 0; i < fetched; i++) {
        sm_context *context = sm_fiber_context(chosen[i]);
        SM_TRY(sm_account_for_fiber(chosen[i], err));
        if (!scan->skips_idle || !chosen[i]->is_idle || !sm_is_idle(context)) {
            chosen[count] = chosen[i];
            contexts[count++] = context;
        } else if (scan->index->is_audited) {
            SM_TRY(sm_audit_idle(scan->index, context, scan->options.stays_young, scan->data, err));
        }
    }
    sm_status status = sm_scan_for_world(scan->index, contexts, count, &scan->options, scan->visit,
                                         scan->data, scan->makes_idle, err);
    while (count--)
        set_idle(chosen[count], sm_is_idle(contexts[count]));
    return status;
}

static sm_status scan_stacks(world_scan *scan, bool is_shared, sm_error *err)
{
    sm_world *world = scan->world;
    SM_TRY(scan_threads(scan, is_shared ? 1 : SM_MOST_STACKS_FOR_WORLD / 2, err));
    size_t end = scan->skips_idle && !scan->doubts_idle ? world->recent_count : world->fibers.count;
    for (size_t first;
         (first = atomic_fetch_add(&scan->taken->fibers, SM_MOST_STACKS_FOR_WORLD)) < end;)
        SM_TRY(scan_fibers(scan, first, sm_min(first + SM_MOST_STACKS_FOR_WORLD, end), err));
    return SM_OK;
}

static void unmark(sm_context *context, void *stack_data, void *index)
{
    (void)stack_data;
    sm_stack_unmark(index, context, NULL, NULL);
}

static __attribute__((cold)) void withdraw_marks(sm_world *world, sm_index *index)
{
    sm_world_each_thread(world, unmark, index, NULL);
    for (size_t i = 0; i < world->fibers.count; i++) {
        sm_fiber *fiber = world->fibers.items[i];
        if (fiber->made_at && sm_account_for_fiber(fiber, NULL) == SM_OK)
            unmark(sm_fiber_context(fiber), NULL, index);
        set_idle(fiber, !fiber->made_at);
    }
}

/* Two indexes may serve two heaps, and a fiber is idle for only one. */
static bool owns_fibers(sm_world *world, const sm_index *index, bool is_marking)
{
    uint32_t none = SM_NO_OWNER;
    if (is_marking && world->owner == SM_NO_OWNER)
        atomic_compare_exchange_strong(&world->owner, &none, index->owner);
    return index->owner != SM_NO_OWNER && world->owner == index->owner;
}

/* A mark speaks of the collection's end, so a later pass in the same stop cannot trust it. */
static uint32_t decide(sm_world *world, progress *taken, bool is_marking)
{
    size_t woken_count = sm_woken_count;
    uint32_t none = 0;
    uint32_t decision =
        IS_DECIDED | (world->was_marked_in_stop ? 0 : MAY_SKIP) |
        (woken_count != world->woken_count || world->has_newly_recent ? DOUBTS_IDLE : 0);
    if (atomic_compare_exchange_strong(&taken->decision, &none, decision)) {
        world->woken_count_to_be = woken_count;
        if (is_marking)
            world->was_marked_in_stop = true;
    }
    return taken->decision;
}

sm_status sm_world_scan_with(sm_world *world, sm_index *index, sm_shared_scan *shared,
                             const sm_scan_options *options, sm_visit_fn *visit, void *data,
                             sm_error *err)
{
    progress alone = {0};
    world_scan scan = {world, index, .visit = visit, data, shared ? (progress *)shared : &alone};
    sm_scan_options *ours = &scan.options;
    SM_TRY(sm_account_for_world(world, index, err));
    SM_TRY(sm_read_scan_options(ours, options, err));
    if (ours->stack_low || ours->stack_high || ours->stop_at || ours->stack_delta)
        return SM_FAIL(err, SM_ERR_ARGUMENT, 0,
                       "bounds, stop_at and stack_delta concern one stack, and a world has many; "
                       "for a copied fiber call sm_fiber_move");
    bool is_marking = ours->flags & SM_SCAN_LEAVE_MARKS && visit;
    bool is_owner = owns_fibers(world, index, is_marking);
    uint32_t decision = decide(world, scan.taken, is_marking);
    scan.doubts_idle = decision & DOUBTS_IDLE || index->is_audited;
    if (!(decision & MAY_SKIP))
        ours->flags &= ~(uint32_t)SM_SCAN_STOP_AT_MARK;
    scan.makes_idle = is_owner && is_marking;
    scan.skips_idle = is_owner && ours->flags & SM_SCAN_STOP_AT_MARK;

    scan.taken->working++;
    sm_status status = scan.taken->has_failed
                           ? SM_FAIL(err, SM_ERR_ARGUMENT, 0, "another thread has failed this scan")
                           : scan_stacks(&scan, shared, err);
    if (status != SM_OK) {
        scan.taken->has_failed = true;
        world->has_failed_in_stop = true;
    }
    if (--scan.taken->working == 0 && scan.taken->has_failed && is_marking &&
        !atomic_exchange(&scan.taken->is_withdrawn, true))
        withdraw_marks(world, index);
    return status;
}

sm_status sm_world_scan(sm_world *world, sm_index *index, sm_visit_fn *visit, void *data,
                        sm_error *err)
{
    return sm_world_scan_with(world, index, NULL, NULL, visit, data, err);
}
