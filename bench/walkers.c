/* The library as a contestant. */
#include "walkers.h"

#include "timing.h"

static void visit(void **const *slots, size_t count, void *data)
{
    uint64_t sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += (uintptr_t)*slots[i];
    ((found_roots *)data)->sum += sum;
    ((found_roots *)data)->count += count;
}

found_roots walk_sm_scan(const stack_set *set, void *data)
{
    static sm_error err;
    found_roots roots = {0};
    if ((set->parked ? sm_scan_contexts(data, set->parked, set->count, NULL, visit, &roots, &err)
                     : sm_scan(data, visit, &roots, &err)) != SM_OK)
        die(err.message);
    return roots;
}

found_roots walk_sm_scan_singly(const stack_set *set, void *data)
{
    static sm_error err;
    found_roots roots = {0};
    for (size_t i = 0; i < set->count; i++) {
        if (sm_scan_context(data, set->parked[i], visit, &roots, &err) != SM_OK)
            die(err.message);
    }
    return roots;
}
