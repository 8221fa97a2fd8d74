#include "pass/protect/protect.h"

#include "pass/ir/fences.h"
#include "pass/ir/interior.h"
#include "pass/ir/placeholders.h"
#include "pass/ir/tail_calls.h"

namespace stackmap
{

static void fence_loads(Function &function)
{
    Liveness liveness(function);
    for (LoadInst *load : find_all<LoadInst>(function, [&](const LoadInst &one) {
             return holds_gc_pointer(one.getType()) && !always_loads_gc_pointer(one) &&
                    !is_used_up_at_once(one, liveness);
         }))
        add_fence(*load);
}

/* `tail` says that a call touches no alloca. That does no harm if the slots are dead by then. */
static void remove_tail_marks(Function &function)
{
    SmallVector<AllocaInst *> pinned = find_all<AllocaInst>(function, is_pinned);
    bool has_object = any_of(pinned, [](AllocaInst *alloca) { return is_stack_object(*alloca); });
    if (pinned.empty())
        return;
    for (CallInst *call : find_all<CallInst>(function, needs_record)) {
        if (call->isTailCall() && (has_object || !is_in_tail_position(*call)))
            call->setTailCall(false);
    }
}

/*
 * LLVM would drop the last store to a tag, and keep that to its payload. If the function is then
 * inlined, its object can still be listed at the caller's safepoints.
 */
static void keep_stack_objects_whole(Function &function)
{
    if (find_all<AllocaInst>(function, is_stack_object).empty())
        return;
    for (BasicBlock &block : function) {
        Instruction *jump = block.getTerminatingMustTailCall(), *last = block.getTerminator();
        if (isa<ReturnInst, ResumeInst>(last) && !block.getTerminatingDeoptimizeCall())
            read_stack_objects(jump ? jump : last);
    }
}

void protect(Job &job)
{
    InteriorPointers interior = find_interior_pointers(job);
    /* A bump pointer comes back from memory as the next object, and must not count from the last.
     */
    for (const Use *escape : interior.escapes) {
        if (isa<StoreInst>(escape->getUser()))
            add_fence(*const_cast<Use *>(escape));
    }
    for (Function *function : job.functions) {
        if (is_managed(*function)) {
            hide_comparisons(*function, interior.without_base);
            fence_loads(*function);
            remove_tail_marks(*function);
            keep_stack_objects_whole(*function);
        }
        hide_thread_locals(*function);
        set_progress(*function, Progress::PROTECTED);
    }
}

} // namespace stackmap
