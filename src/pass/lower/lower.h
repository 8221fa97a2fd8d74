/*
 * Lowering follows the optimiser. It turns each safepoint into a statepoint that lists its roots,
 * and removes the placeholders. It refuses nothing that is the front end's fault.
 */
#ifndef SM_PASS_LOWER_H
#define SM_PASS_LOWER_H

#include "pass/ir/slots.h"
#include "pass/job.h"

namespace stackmap
{

void lower(Job &job);

/* polls.cc */
void inline_polls(Job &job);

/* intrinsics.cc */
void lower_intrinsics(Function &function);

/* thread_locals.cc */
void lower_thread_locals(Job &job, Function &function);

/* new_functions.cc. A helper is unmanaged, and has an empty block. */
Function *add_helper(Function &like, FunctionType *type, const Twine &name);

/* A new function takes over the old one's body, and has no name yet. */
using NewArgument = function_ref<Value *(IRBuilder<> &, Argument &old, Function &made)>;
Function &move_body(Function &old, FunctionType *type, NewArgument new_argument);

/* Returns the new function. The old one is left unmanaged, with only a call of that. */
Function &move_to_local_body(Function &function);

/* jumps.cc. Returns the function, which it may have replaced. */
Function &make_jumps(Job &job, Function &function);

/* thunks.cc */
void route_through_thunks(Function &function, const Target &target);

/* frames.cc */
Function &split_off_saving_stub(Function &function, const Target &target);
bool must_lack_frame_pointer(const Function &function, const Target &target);
bool needs_slots_counted_from_frame(const Function &function, const Target &target);
void shape_frame(Function &function, const Target &target);
void shape_any_frame(Function &function, const Target &target);
void fill_gap_among_saves(Function &function);
void keep_branches_from_folding(Function &function);
void keep_debug_values_behind_labels(Function &function);

/* values.cc */
void separate_invokes(Function &function);
void remake_cheap_pointers(Function &function);
void keep_roots_from_folding(Function &function);
void keep_roots_out_of_lanes(Function &function);

/* distances.cc. Each chosen pointer that is derived is made again from its base, where it is used.
 */
using Choice = function_ref<SmallVector<Value *>(Function &, const Liveness &)>;
void keep_as_distances(Function &function, Choice choose);

/* tag_tests.cc */
void hoist_tag_tests(Function &function);

/* setjmp.cc */
void keep_in_frame_across_setjmp(Function &function);

/* long_lived.cc */
constexpr unsigned CALLS_OF_LONG_LIFE = 8;
void keep_long_lived_in_frame(Function &function);

/* homes.cc. They are bases. */
void give_homes(Function &function, ArrayRef<Value *> pointers);

/* chain.cc. Returns its head. */
AllocaInst *make_chain(Function &function, ArrayRef<AllocaInst *> allocas);

/* frame_roots.cc */
struct FrameRoot {
    AllocaInst *alloca;
    Runs runs;       /* None for a stack object. */
    bool is_exposed; /* A callee may write to it. */
};
using FrameRoots = SmallVector<FrameRoot, 2>;

/* For each of the calls, the allocas that it must list. It makes sure that they hold no rubbish. */
SmallVector<FrameRoots, 0> root_allocas(Function &function, ArrayRef<CallBase *> calls);
void keep_in_frame(Function &function, ArrayRef<FrameRoots> listed);
void hide_listed_allocas_from_loops(Function &function);

/* statepoints.cc */
bool gets_record(const Instruction &instruction); /* An intrinsic makes its own. */
CallBase &make_statepoint(Job &job, CallBase &call, ArrayRef<Value *> pointers,
                          ArrayRef<FrameRoot> in_frame);

void cut_long_blocks(Function &function);

/* Instructions of no bytes. No later pass takes the value for unused, or sees through the copy. */
void anchor(IRBuilder<> &builder, Value *value);
Value *opaque_copy(IRBuilder<> &builder, Value *value);

/* relocation.cc */
void rewrite_safepoints(Job &job, Function &function);

} // namespace stackmap

#endif
