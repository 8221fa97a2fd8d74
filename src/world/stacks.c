/* Seeing the stacks of a stopped world: its threads', and its parked fibers'. */
#include "walk/audit.h"
#include "walk/scan.h"
#include "world/world.h"

static sm_status require_stop(const sm_world *world, sm_error *err)
{
    if (!world->stopped)
        return SM_FAIL(err, SM_ERR_ARGUMENT, 0,
                       "threads and fibers can be seen only inside sm_world_stop");
    return SM_OK;
}

sm_status sm_world_each_thread(sm_world *world, sm_thread_fn *fn, void *data, sm_error *err)
{
    SM_TRY(require_stop(world, err));
    SM_FOR_EACH (const sm_mutator, each, &world->mutators)
        fn(each->context, each->data, data);
    return SM_OK;
}

sm_status sm_world_each_fiber(sm_world *world, sm_thread_fn *fn, void *data, sm_error *err)
{
    SM_TRY(require_stop(world, err));
    for (const sm_fiber *each = NULL; (each = sm_next_fiber(world, each));) {
        if (each->home)
            fn(sm_fiber_context(each), sm_pointer(each->described.data), data);
    }
    return SM_OK;
}

typedef struct module_search {
    sm_index *index;
    const sm_module *module;
    bool *holds;
    sm_error *err;
    sm_status status;
} module_search;

static void search_stack(sm_context *context, void *stack_data, void *data)
{
    (void)stack_data;
    module_search *search = data;
    if (!*search->holds)
        search->status = sm_stack_holds_module(search->index, context, NULL, search->module,
                                               search->holds, search->err);
}

sm_status sm_world_holds_module(sm_world *world, sm_index *index, const sm_module *module,
                                bool *holds, sm_error *err)
{
    *holds = true;
    SM_TRY(require_stop(world, err));
    *holds = false;
    module_search search = {index, module, holds, err, SM_OK};
    sm_world_each_thread(world, search_stack, &search, NULL);
    sm_world_each_fiber(world, search_stack, &search, NULL);
    return search.status;
}

/* The numbers of the first thread and the first fiber that no collector thread has taken. */
typedef struct __attribute__((may_alias)) progress {
    _Atomic size_t threads, fibers;
} progress;

_Static_assert(sizeof(progress) <= sizeof(sm_shared_scan), "sm_shared_scan is too small");

typedef struct world_scan {
    sm_world *world;
    sm_index *index;
    sm_scan_options options;
    sm_visit_fn *visit;
    void *data;
    progress *taken;
    bool skips_idle, ages_fibers;
} world_scan;

/* A thread's stack can be deep, so collectors that share a scan take them one by one. */
static sm_status scan_threads(const world_scan *scan, size_t at_once, sm_error *err)
{
    const sm_mutator *next = SM_LIST_ITEM(sm_mutator, scan->world->mutators.first);
    for (size_t number = 0; next;) {
        sm_context *contexts[SM_MOST_STACKS_FOR_WORLD];
        size_t count = 0, first = atomic_fetch_add(&scan->taken->threads, at_once);
        for (; next && count < at_once;
             next = SM_LIST_ITEM(sm_mutator, next->link.next), number++) {
            if (number >= first)
                contexts[count++] = next->context;
        }
        uint64_t with_objects;
        SM_TRY(sm_scan_for_world(scan->index, contexts, count, &scan->options, scan->visit,
                                 scan->data, &with_objects, err));
    }
    return SM_OK;
}

static void make_idle(sm_fiber *fiber)
{
    fiber->is_idle = true;
    if (!fiber->world->has_newly_idle)
        fiber->world->has_newly_idle = true;
}

static sm_status scan_fibers(const world_scan *scan, size_t first, size_t end, sm_error *err)
{
    sm_fiber *const *all = scan->world->fibers.items;
    sm_fiber *chosen[SM_MOST_STACKS_FOR_WORLD];
    sm_context *contexts[SM_MOST_STACKS_FOR_WORLD];
    size_t count = 0;
    for (size_t i = first; i < end; i++) {
        sm_fiber *fiber = all[i];
        if (!fiber->home) {
            if (scan->ages_fibers && !fiber->is_idle)
                make_idle(fiber);
        } else if (!scan->skips_idle || !fiber->is_idle) {
            chosen[count] = fiber;
            contexts[count] = sm_fiber_context(fiber);
            __builtin_prefetch(contexts[count++]);
        } else if (scan->index->checks_marks) {
            SM_TRY(sm_audit_skipped(scan->index, sm_fiber_context(fiber), err));
        }
    }
    for (size_t i = end; i < sm_min(end + (end - first), scan->world->fibers.count); i++)
        __builtin_prefetch(&all[i]->home);

    uint64_t with_objects;
    SM_TRY(sm_scan_for_world(scan->index, contexts, count, &scan->options, scan->visit, scan->data,
                             &with_objects, err));
    /* Another fiber may write to a parked one's stack objects. */
    for (; scan->ages_fibers && count--; with_objects >>= 1) {
        sm_fiber *fiber = chosen[count];
        if (!fiber->is_idle && !(with_objects & 1) && ++fiber->age >= scan->options.promotion_age)
            make_idle(fiber);
    }
    return SM_OK;
}

/* Two indexes may serve two heaps, and a fiber has only one age. */
static bool owns_fibers(sm_world *world, const sm_index *index, bool is_marking)
{
    uint32_t none = SM_NO_OWNER;
    if (is_marking && world->owner == SM_NO_OWNER)
        atomic_compare_exchange_strong(&world->owner, &none, index->owner);
    return index->owner != SM_NO_OWNER && world->owner == index->owner;
}

sm_status sm_world_scan_with(sm_world *world, sm_index *index, sm_shared_scan *shared,
                             const sm_scan_options *options, sm_visit_fn *visit, void *data,
                             sm_error *err)
{
    progress alone = {0};
    world_scan scan = {world, index, .visit = visit, data, shared ? (progress *)shared : &alone};
    const sm_scan_options *ours = &scan.options;
    SM_TRY(require_stop(world, err));
    SM_TRY(sm_read_scan_options(&scan.options, options, err));
    if (ours->stack_low || ours->stack_high || ours->stop_at || ours->stack_delta)
        return SM_FAIL(err, SM_ERR_ARGUMENT, 0,
                       "bounds, stop_at and stack_delta concern one stack, and a world has many; "
                       "for a copied fiber call sm_fiber_move");
    bool is_marking = ours->flags & SM_SCAN_LEAVE_MARKS && visit;
    bool is_owner = owns_fibers(world, index, is_marking);
    scan.ages_fibers = is_owner && is_marking;
    scan.skips_idle = is_owner && ours->flags & SM_SCAN_STOP_AT_MARK;

    SM_TRY(scan_threads(&scan, shared ? 1 : SM_MOST_STACKS_FOR_WORLD, err));
    size_t end =
        scan.skips_idle && !index->checks_marks ? world->recent_count : world->fibers.count;
    for (size_t first;
         (first = atomic_fetch_add(&scan.taken->fibers, SM_MOST_STACKS_FOR_WORLD)) < end;)
        SM_TRY(scan_fibers(&scan, first, sm_min(first + SM_MOST_STACKS_FOR_WORLD, end), err));
    return SM_OK;
}

sm_status sm_world_scan(sm_world *world, sm_index *index, sm_visit_fn *visit, void *data,
                        sm_error *err)
{
    return sm_world_scan_with(world, index, NULL, NULL, visit, data, err);
}
