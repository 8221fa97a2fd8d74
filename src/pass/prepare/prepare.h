/*
 * Preparing puts a front end's IR in the one form that the checks and the later stages know. It
 * does the same at every -O level.
 */
#ifndef SM_PASS_PREPARE_H
#define SM_PASS_PREPARE_H

#include "pass/job.h"

namespace stackmap
{

void prepare(Job &job);

/* managed_c.cc */
void read_managed_c(Job &job);

/* clang_habits.cc */
void replace_patterns(Function &function);
void erase_fake_uses(Function &function);
void build_result_in_local(Argument &result, bool is_cxx);

/* globals.cc */
void list_globals(Job &job);

/* managed.cc. The first returns false if there is nothing for the pass to do. */
bool is_for_this_pass(Job &job);
void choose_managed_functions(Job &job);
void limit_inlining(Function &function, const Target &target);

/* written_statepoints.cc */
void undo_statepoints(Job &job, Function &function);

/* intrinsics.cc */
void expand_intrinsics(Function &function, FunctionAnalysisManager &analyses);
void expand_uses_of_bases(Function &function);

/* deopt.cc */
void flatten_deopt_values(Function &function);

/* swifterror.cc */
void give_errors_a_local(Function &function);

/* casts.cc */
void hide_casts(Function &function);

/* polls.cc */
constexpr StringLiteral POLL = "gc.safepoint_poll";
void place_polls(Job &job, ArrayRef<Function *> polled);
void delay_entry_poll(Function &function);

/* claims.cc */
void remove_false_claims(Job &job);

/* macros.cc */
void inline_macros(Job &job);

/* locals.cc */
void copy_byval_parameter(Argument &parameter);
void prepare_locals(Function &function, FunctionAnalysisManager &analyses);

} // namespace stackmap

#endif
