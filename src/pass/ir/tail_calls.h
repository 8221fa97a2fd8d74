/*
 * A statepoint is never a jump, and a frame that has jumped needs no record. So the pass must know
 * which a tail call will be, and only `musttail` says that for sure.
 */
#ifndef SM_PASS_TAIL_CALLS_H
#define SM_PASS_TAIL_CALLS_H

#include "pass/target.h"

namespace stackmap
{

/* Whether it is marked `tail`, and its result is returned at once. */
bool is_in_tail_position(const CallInst &call);

/* Whether it is one that the code generator can make a jump, given the right prototype. */
bool may_become_jump(const CallInst &call, const Target &target);

/* Makes it `musttail`, with a return of its own. */
void make_jump(CallInst &call);

} // namespace stackmap

#endif
