#ifndef SM_PASS_AGGREGATES_H
#define SM_PASS_AGGREGATES_H

#include "pass/ir/ir.h"

namespace stackmap
{

/*
 * Takes apart each struct or array value that holds GC pointers, so that the rest of the pass need
 * follow only scalars. What remains whole goes straight from one call, load or parameter to the
 * next call, store or return, with no safepoint between. No block may be unreachable.
 */
void split_aggregates(Function &function);

} // namespace stackmap

#endif
