#ifndef SM_WALK_TRACE_H
#define SM_WALK_TRACE_H

#include "walk/walker.h"

/* Prints the frame, how it is stepped, and its roots as they are before any visit. */
void sm_trace_frame(const sm_walker *walker, const sm_walk_frame *frame);

void sm_trace_mark(bool stops);

#endif
