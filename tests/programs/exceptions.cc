#include "bridges.h"
#include "support/collector.h"

uint64_t through_catch(managed_fn *callee, void *object, uint64_t number)
{
    try {
        return callee(object, number);
    } catch (uint64_t result) {
        return result;
    }
}

void collect_and_throw(uint64_t result)
{
    gc_collect();
    throw result;
}
