/* Compiled with a frame pointer and no unwind data. */
#include "bridges.h"

managed_fn in_library, bare_frame;

uint64_t bare_frame(void *plan, uint64_t level)
{
    char room[100];
    escape(room);
    return opaque(in_library(plan, level));
}
