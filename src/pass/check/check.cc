#include "pass/check/check.h"

#include "format/pass_output.h"
#include "pass/ir/interior.h"

#include <llvm/Analysis/ValueTracking.h>

namespace stackmap
{

static std::string how_it_escapes(const Use &use)
{
    const auto *call = dyn_cast<CallBase>(use.getUser());
    if (!call)
        return isa<ReturnInst>(use.getUser()) ? "returned" : "stored";
    if (!call->isArgOperand(&use))
        return call->isCallee(&use) ? "called" : "in a deopt bundle";
    return "passed to " + name_callee(*call) + ", which may keep it or collect";
}

static void check_interior_pointers(Job &job)
{
    InteriorPointers found = find_interior_pointers(job);
    for (const Use *use : found.escapes)
        job.refuse(
            *cast<Instruction>(use->getUser()),
            "an interior pointer is " + how_it_escapes(*use) +
                ", and would be taken for an object; use the base and an offset" +
                (isa<StoreInst>(use->getUser()) ? "" : ", or make the function alwaysinline"));
    for (auto [conversion, safepoint] : found.crossings)
        job.refuse(*conversion, "an interior pointer made by inttoptr or llvm.ptrmask is live "
                                "across " +
                                    name_call(*safepoint) +
                                    ", and would be taken for an object; make it with "
                                    "getelementptr, or if it is a number set the module flag "
                                    "stackmap.tagged");
}

static bool is_variadic_list(const Value *address)
{
    const Value *list = getUnderlyingObject(address);
    auto is_start = [](const User *user) { return isa<VAStartInst>(user); };
    return isa<AllocaInst>(list) && any_of(list->users(), [&](const User *user) {
               return is_start(user) || any_of(user->users(), is_start);
           });
}

/* clang does not use va_arg, but loads through a pointer that it finds in the list. */
static bool reads_variadic_argument(const Instruction &instruction)
{
    SmallVector<const Value *> areas;
    if (isa<LoadInst>(instruction) && instruction.getFunction()->isVarArg())
        getUnderlyingObjects(instruction.getOperand(0), areas);
    return isa<VAArgInst>(instruction) || any_of(areas, [](const Value *area) {
               return isa<LoadInst>(area) && is_variadic_list(cast<LoadInst>(area)->getOperand(0));
           });
}

static void check_values(Job &job, Function &function)
{
    for (Instruction &value : instructions(function)) {
        if (holds_gc_pointer(value.getType()) && reads_variadic_argument(value) &&
            job.liveness_of(function).follows_safepoint(value))
            job.refuse(value, "a variadic argument is no root, and this one is read after a call "
                              "or a poll; read it first, or pass an array");
        for (const Use &use : value.operands()) {
            if (isa<ScalableVectorType>(use->getType()) && is_gc_pointer(use->getType()) &&
                (needs_record(value) || job.liveness_of(function).crosses(use)))
                job.refuse(needs_record(value) ? value
                                               : *job.liveness_of(function).one_crossed_by(use),
                           "a scalable vector of GC pointers is passed to this call, or is live "
                           "across it, and a stack map cannot describe one; use a fixed vector");
        }
    }
}

static void check_function(Job &job, Function &function)
{
    if (function.isPresplitCoroutine() && uses_gc_pointers(function))
        job.refuse(function, "an LLVM coroutine would keep GC pointers in a frame that no scan "
                             "sees; use a fiber, or keep its state in a GC object");
    if (has_own_section(function) && has_safepoint(function))
        job.refuse(function, "a managed function has a section of its own, but the library knows "
                             "managed code by the section " SM_MANAGED_SECTION "; remove it");
}

void check(Job &job)
{
    check_interior_pointers(job);
    check_addresses(job);
    check_locals(job);
    for (Function *function : job.functions) {
        check_for_llvm_faults(job, *function);
        if (!is_managed(*function))
            continue;
        check_function(job, *function);
        check_values(job, *function);
        check_calls(job, *function);
    }
}

} // namespace stackmap
