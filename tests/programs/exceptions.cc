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

namespace
{

// Its collection comes between the search for a handler and the unwinding to it.
struct CollectsOnTheWayOut {
    ~CollectsOnTheWayOut()
    {
        gc_collect();
    }
};

} // namespace

void collect_and_throw(uint64_t result)
{
    CollectsOnTheWayOut clean_up;
    gc_collect();
    throw result;
}
