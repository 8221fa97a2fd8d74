/* LLVM's own safepoint verifier ends the process, and knows nothing of allocas or structs. */
#include "pass/verify.h"

#include "pass/ir/lifetimes.h"
#include "pass/ir/placeholders.h"
#include "pass/ir/slots.h"

#include <llvm/IR/Statepoint.h>
#include <llvm/IR/Verifier.h>

namespace stackmap
{

constexpr const char *REPORT_IT = "; this is a fault in the pass, so please report it";

static const char *fault_of(const Instruction &instruction, const Liveness &liveness)
{
    if (is_placeholder(&instruction))
        return "a placeholder is left";
    if (needs_record(instruction) && !cast<CallBase>(instruction).getIntrinsicID())
        return "a safepoint has no record";
    for (const Use &use : instruction.operands()) {
        if (holds_gc_pointer(use->getType()) && liveness.crosses(use))
            return "a GC pointer is used after a safepoint that did not relocate it";
    }
    return nullptr;
}

static void verify_slots(Job &job, Function &function)
{
    SmallVector<AllocaInst *> allocas = find_all<AllocaInst>(function, [](const AllocaInst &one) {
        return holds_gc_pointer(one.getAllocatedType()) && !one.hasMetadata(CHAINED);
    });
    trace_lifetimes(function, allocas, [&](Instruction &at, const Lifetimes &lifetimes) {
        const auto *statepoint = dyn_cast<GCStatepointInst>(&at);
        if (!statepoint)
            return;
        SmallPtrSet<const Value *, 16> listed(statepoint->arg_end(), statepoint->op_end());
        for (unsigned live : lifetimes.may_live.set_bits()) {
            if (!listed.count(allocas[live]))
                return job.refuse(at, Twine("a live alloca's slots are not listed") + REPORT_IT);
        }
    });
}

void verify(Job &job)
{
    for (Function *function : job.managed_functions()) {
        std::string problem;
        raw_string_ostream stream(problem);
        if (verifyFunction(*function, &stream)) {
            job.refuse(*function,
                       "the IR is not valid: " + StringRef(problem).split('\n').first + REPORT_IT);
            continue;
        }
        Liveness liveness(*function);
        for (const Instruction &instruction : instructions(*function)) {
            if (const char *fault = fault_of(instruction, liveness))
                job.refuse(instruction, Twine(fault) + REPORT_IT);
        }
        verify_slots(job, *function);
    }
}

} // namespace stackmap
