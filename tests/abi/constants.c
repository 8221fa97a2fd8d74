/* The released values that no function's type leads to, so that abidiff cannot see them. */
#include <stackmap/target.h>

#define STAYS(name, value) _Static_assert((name) == (value), #name)

STAYS(SM_DEFAULT_STATEPOINT_ID, 2882400000);
STAYS(SM_UNPROFILED_STATEPOINT_ID, 2882400001);
STAYS(SM_DYNAMIC_STACK_SIZE, 0xffffffffffffffff);
STAYS(SM_UNKNOWN_FUNCTION, 0xffffffff);
STAYS(SM_PROGRAM_COUNTER, 0xffffffff);
STAYS(SM_INDEX_STATEPOINTS_BY_SHAPE, 1);
STAYS(SM_INDEX_TRUST_STACK_SIZES, 2);
STAYS(SM_INDEX_REQUIRE_MAP, 4);
STAYS(SM_INDEX_NO_FILES, 8);
STAYS(SM_INDEX_VERIFY, 16);
STAYS(SM_INDEX_TRACE, 32);
