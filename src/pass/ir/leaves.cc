#include "pass/ir/leaves.h"

#include <llvm/Analysis/TargetLibraryInfo.h>

namespace stackmap
{

/* These reach a comparison, an exit or fork handler, or C++'s handler for want of memory. */
static bool can_call_back(StringRef name)
{
    return name == "qsort" || name == "bsearch" || name == "exit" || name == "fork" ||
           name.starts_with("_Znw") || name.starts_with("_Zna");
}

static void disown(Function &function)
{
    function.addFnAttr(Attribute::NoBuiltin);
    for (User *user : function.users()) {
        if (auto *call = dyn_cast<CallBase>(user); call && call->getCalledOperand() == &function)
            call->removeFnAttr(Attribute::Builtin);
    }
}

/* Only these get `nobuiltin`, as LLVM infers nothing about a function that has it. */
void disown_libc_names(Module &module, FunctionAnalysisManager &analyses)
{
    for (Function &function : module) {
        LibFunc number;
        if (!analyses.getResult<TargetLibraryAnalysis>(function).getLibFunc(function, number) ||
            function.hasFnAttribute(LEAF))
            continue;
        bool has_gc_type = passes_gc_pointers(function.getFunctionType());
        if (has_gc_type && !function.hasGC())
            function.addFnAttr(MAYBE_LIBC);
        bool is_own_and_may_collect = !function.isDeclarationForLinker() && has_safepoint(function);
        if (has_gc_type || function.hasGC() || is_own_and_may_collect ||
            can_call_back(function.getName()))
            disown(function);
    }
}

bool is_from_libc(Function &callee, Function &caller, FunctionAnalysisManager &analyses)
{
    const TargetLibraryInfo &library = analyses.getResult<TargetLibraryAnalysis>(caller);
    LibFunc number;
    return !callee.hasFnAttribute(Attribute::NoBuiltin) && library.getLibFunc(callee, number) &&
           library.has(number);
}

/* A link replaces a declaration, and with it the attribute that made its calls leaves. */
void mark_leaves(Function &function, FunctionAnalysisManager &analyses)
{
    bool is_leaf = function.hasFnAttribute(LEAF);
    for (CallBase *call : find_all<CallBase>(function)) {
        Function *callee = call->getCalledFunction();
        if (isa<IntrinsicInst>(call) || call->isInlineAsm())
            continue;
        if (is_leaf || call->hasFnAttr(LEAF) ||
            (callee && !call->isNoBuiltin() && is_from_libc(*callee, function, analyses)))
            add_attribute(*call, LEAF);
    }
}

/* A runtime may walk the stack from a patchpoint, or from a signal that C code raises. */
static bool may_enter_runtime(const Instruction &instruction)
{
    const auto *call = dyn_cast<CallBase>(&instruction);
    const Function *callee = call ? call->getCalledFunction() : nullptr;
    if (callee && callee->isIntrinsic())
        return callee->getIntrinsicID() == Intrinsic::experimental_stackmap ||
               callee->getName().starts_with("llvm.experimental.patchpoint");
    return !is_managed(*instruction.getFunction()) &&
           (instruction.isVolatile() || (call && call->isInlineAsm()));
}

/* A front end that gives a call an ID or a bundle wants its record. */
static Function *callee_to_judge(const CallBase &call)
{
    bool wants_record =
        call.hasOperandBundles() || call.hasFnAttr(STATEPOINT_ID) || call.hasFnAttr(PATCH_BYTES);
    return wants_record ? nullptr : known_callee(call);
}

void infer_leaves(ArrayRef<Function *> functions)
{
    DenseMap<Function *, SmallVector<CallBase *>> calls_of;
    for (Function *function : functions)
        calls_of[function];

    SmallSetVector<Function *, 32> collecting;
    for (Function *function : functions) {
        if (any_of(instructions(*function), may_enter_runtime))
            collecting.insert(function);
        for (CallBase *call : find_all<CallBase>(*function, is_safepoint)) {
            if (auto known = calls_of.find(callee_to_judge(*call)); known != calls_of.end())
                known->second.push_back(call);
            else
                collecting.insert(function);
        }
    }
    for (size_t i = 0; i < collecting.size(); i++) {
        for (CallBase *call : calls_of[collecting[i]])
            collecting.insert(call->getFunction());
    }
    for (auto &[callee, calls] : calls_of) {
        for (CallBase *call : collecting.count(callee) ? ArrayRef<CallBase *>() : ArrayRef(calls))
            add_attribute(*call, LEAF);
    }
}

} // namespace stackmap
