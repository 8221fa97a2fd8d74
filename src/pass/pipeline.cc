/*
 * The pass has two halves. *Preparing* comes before the optimiser, and keeps it from hiding GC
 * pointers. *Finishing* comes after it, and rewrites. An attribute on each function says how far
 * that function is, so the halves can stand in every pipeline that a module goes through.
 */
#include "pass/steps.h"

#include <llvm/Transforms/Scalar/RewriteStatepointsForGC.h>
#include <llvm/Transforms/Scalar/SROA.h>
#include <llvm/Transforms/Utils/Local.h>

namespace stackmap
{
namespace
{

constexpr StringLiteral PREPARED = "stackmap-prepared", FINISHED = "stackmap-finished";
constexpr StringLiteral NON_INTEGRAL = "ni:1", ADDED_NON_INTEGRAL = "stackmap.non_integral";

bool is_unfinished(const Function &function)
{
    return is_managed(function) && !function.hasFnAttribute(FINISHED);
}

/* The optimiser turns no such pointer into an integer. The code generator wants its own layout. */
void make_gc_pointers_non_integral(Module &module)
{
    std::string layout = module.getDataLayoutStr();
    if (module.getDataLayout().isNonIntegralAddressSpace(GC_ADDRESS_SPACE))
        return;
    module.setDataLayout(layout + (layout.empty() ? "" : "-") + NON_INTEGRAL.str());
    module.getOrInsertNamedMetadata(ADDED_NON_INTEGRAL);
}

void restore_layout(Module &module)
{
    NamedMDNode *added = module.getNamedMetadata(ADDED_NON_INTEGRAL);
    StringRef layout = module.getDataLayoutStr();
    if (added && layout.consume_back(NON_INTEGRAL))
        module.setDataLayout(layout.rtrim('-').str());
    if (added)
        added->eraseFromParent();
}

void prepare(Module &module)
{
    make_gc_pointers_non_integral(module);
    keep_poll(module);
    for (Function &function : module) {
        if (function.isDeclaration() || function.hasFnAttribute(PREPARED))
            continue;
        hide_casts(function);
        split_stores(function);
        mark_coroutine(function);
        if (!function.hasGC())
            forbid_inlining_managed_code(function);
        if (!is_managed(function))
            continue;
        function.addFnAttr(PREPARED);
        mark_callbacks(function);
        prepare_allocas(function);
    }
}

/* One managed function on its way through the rewrite. */
struct Rewrite {
    Managed managed;
    SmallVector<RootedAlloca> allocas;
    SmallVector<DisguisedPad> pads;
    SmallVector<AttributeList> saved_attributes;
};

void mend_and_check(Rewrite &rewrite, FunctionAnalysisManager &analyses, Function *poll,
                    bool is_unoptimised)
{
    Function &function = rewrite.managed.function;
    removeUnreachableBlocks(function);
    set_attributes(function);
    insert_polls(rewrite.managed, poll);
    if (needs_promotion(function)) {
        analyses.invalidate(function, PreservedAnalyses::none());
        pin_allocas_copied_as_bytes(function);
        SROAPass(SROAOptions::PreserveCFG).run(function, analyses);
    }
    removeUnreachableBlocks(function);
    null_undefined_pointers(function);
    route_large_results(rewrite.managed);
    split_aggregates(function);
    remake_scalable_vectors(rewrite.managed);
    rewrite.allocas = root_allocas(rewrite.managed);
    check_function(rewrite.managed);
    check_casts(rewrite.managed);
    check_for_llvm_bugs(rewrite.managed, is_unoptimised);
}

/* LLVM's pass takes every function that names a collector. */
void run_llvm_rewrite(Module &module, ModuleAnalysisManager &analyses)
{
    SmallVector<std::pair<Function *, std::string>> hidden;
    for (Function &function : module) {
        if (function.hasGC() && !is_unfinished(function)) {
            hidden.emplace_back(&function, function.getGC());
            function.clearGC();
        }
    }
    analyses.invalidate(module, PreservedAnalyses::none());
    RewriteStatepointsForGC().run(module, analyses);
    for (auto &[function, collector] : hidden)
        function->setGC(collector);
}

void complete(const Rewrite &rewrite, bool is_for_jit)
{
    Function &function = rewrite.managed.function;
    DenseMap<CallBase *, RootedAlloca> carried = restore_landing_pads(rewrite.pads);
    for (Instruction &instruction : make_early_inc_range(instructions(function))) {
        auto *statepoint = dyn_cast<GCStatepointInst>(&instruction);
        if (!statepoint)
            continue;
        mend_statepoint(*statepoint, rewrite.saved_attributes);
        SmallVector<RootedAlloca> allocas = rewrite.allocas;
        if (auto for_pad = carried.find(statepoint); for_pad != carried.end())
            allocas.push_back(for_pad->second);
        uint64_t slots = 0;
        for (const RootedAlloca &root : allocas)
            slots += count_slots(root.runs);
        if (slots > SM_MOST_RUN_SLOTS) {
            rewrite.managed.complain(*statepoint, "the function's allocas hold over " +
                                                      Twine(SM_MOST_RUN_SLOTS) +
                                                      " GC pointers; keep them on the GC heap");
            break;
        }
        if (slots)
            list_runs(*statepoint, allocas);
    }
    /* A later LTO must not inline it: its new caller's other calls would have no record. */
    function.removeFnAttr(Attribute::AlwaysInline);
    function.addFnAttr(Attribute::NoInline);
    function.addFnAttr(FINISHED);
    place_in_managed_section(function, is_for_jit);
}

Managed view_of(Function &function, FunctionAnalysisManager &analyses, const Complaint &complain)
{
    return {function, analyses.getResult<TargetLibraryAnalysis>(function), complain};
}

/* Even a module with no managed function may pass GC pointers on, or lack `gc` by mistake. */
void mend_and_check_any_module(Module &module, FunctionAnalysisManager &analyses,
                               const Complaint &complain)
{
    for (Function &function : module) {
        if (function.isDeclaration() || function.hasFnAttribute(FINISHED))
            continue;
        Managed view = view_of(function, analyses, complain);
        forget_returned_pointers(view);
        if (!is_managed(function))
            null_undefined_pointers(function);
        if (!function.hasGC())
            check_unmanaged_function(view);
    }
}

std::vector<Rewrite> mend_functions(Module &module, FunctionAnalysisManager &analyses,
                                    const Complaint &complain, bool is_unoptimised)
{
    std::vector<Rewrite> rewrites;
    Function *poll = find_poll(module);
    for (Function &function : module) {
        if (function.isDeclaration() || function.hasFnAttribute(FINISHED))
            continue;
        give_unwind_data(function);
        check_tail_calls(function, complain);
        check_coroutine(function, complain);
        if (!is_managed(function))
            continue;
        rewrites.push_back({view_of(function, analyses, complain), {}, {}, {}});
        mend_and_check(rewrites.back(), analyses, poll, is_unoptimised);
    }
    for (const Rewrite &rewrite : rewrites)
        check_interior_arguments(rewrite.managed);
    return rewrites;
}

/* With no level, the pass was asked for by name, and the code generator may have any. */
/* Only these are tested, and the note is ELF's. A module with no triple gets one from llc. */
void check_target(Module &module, const Complaint &complain)
{
    Triple target(module.getTargetTriple());
    bool is_known = target.isOSBinFormatELF() &&
                    (target.getArch() == Triple::x86_64 || target.getArch() == Triple::aarch64);
    if (!is_known && !target.str().empty())
        complain(find_if(module, is_unfinished)->front().front(),
                 "the pass is for ELF on x86-64 and AArch64, and not for " + target.str() +
                     "; use LLVM's own rewrite-statepoints-for-gc there");
}

void finish(Module &module, ModuleAnalysisManager &analyses, const Settings &settings,
            std::optional<OptimizationLevel> level)
{
    bool is_unoptimised = settings.is_unoptimised || level == OptimizationLevel::O0;
    bool has_work = any_of(module, is_unfinished);
    if (has_work)
        prepare(module);
    for (Function &function : module)
        restore_casts(function);
    auto &functions = analyses.getResult<FunctionAnalysisManagerModuleProxy>(module).getManager();
    bool has_failed = false;
    Complaint complain = [&](const Instruction &at, const Twine &cause) {
        has_failed = true;
        settings.complain(at, cause);
    };

    mend_and_check_any_module(module, functions, complain);
    std::vector<Rewrite> rewrites;
    if (has_work) {
        check_target(module, complain);
        rewrites = mend_functions(module, functions, complain, is_unoptimised);
    }
    restore_layout(module);
    if (has_failed || rewrites.empty())
        return;

    for (Rewrite &rewrite : rewrites) {
        avoid_llvm_bugs(rewrite.managed, rewrite.saved_attributes);
        rewrite.pads = disguise_landing_pads(rewrite.managed);
    }
    run_llvm_rewrite(module, analyses);
    for (const Rewrite &rewrite : rewrites) {
        complete(rewrite, settings.is_for_jit);
        if (is_unoptimised || !level || rewrite.managed.function.hasOptNone())
            keep_branches_from_folding(rewrite.managed.function);
    }
    if (!settings.is_for_jit)
        add_note(module);
}

/* "Required" passes run even at -O0. */
struct Prepare : PassInfoMixin<Prepare> {
    static PreservedAnalyses run(Module &module, ModuleAnalysisManager &)
    {
        if (none_of(module, [](const Function &function) {
                return is_managed(function) && !function.hasFnAttribute(PREPARED);
            }))
            return PreservedAnalyses::all();
        prepare(module);
        return PreservedAnalyses::none();
    }

    static bool isRequired()
    {
        return true;
    }
};

/* Inlining can bring a callee's memcpy to its caller's alloca. */
struct PinAfterInlining : PassInfoMixin<PinAfterInlining> {
    static PreservedAnalyses run(Function &function, FunctionAnalysisManager &)
    {
        size_t size = function.front().size();
        if (is_unfinished(function))
            pin_allocas_copied_as_bytes(function);
        return size == function.front().size() ? PreservedAnalyses::all()
                                               : PreservedAnalyses::none();
    }
};

struct Finish : PassInfoMixin<Finish> {
    Settings settings;
    std::optional<OptimizationLevel> level;

    PreservedAnalyses run(Module &module, ModuleAnalysisManager &analyses) const
    {
        finish(module, analyses, settings, level);
        return PreservedAnalyses::none();
    }

    static bool isRequired()
    {
        return true;
    }
};

} // namespace

void add_first_half(ModulePassManager &passes)
{
    passes.addPass(Prepare());
}

/* Later releases of LLVM pass these callbacks one more argument. */
void register_pass(PassBuilder &builder, const Settings &settings)
{
    auto add_prepare = [](ModulePassManager &passes, auto...) { add_first_half(passes); };
    auto add_finish = [settings](ModulePassManager &passes, OptimizationLevel level, auto...) {
        passes.addPass(Finish{{}, settings, level});
    };
    builder.registerPipelineStartEPCallback(add_prepare);
    builder.registerPipelineEarlySimplificationEPCallback(add_prepare);
    builder.registerFullLinkTimeOptimizationEarlyEPCallback(add_prepare);
    builder.registerCGSCCOptimizerLateEPCallback([](CGSCCPassManager &passes, auto...) {
        passes.addPass(createCGSCCToFunctionPassAdaptor(PinAfterInlining()));
    });
    builder.registerOptimizerLastEPCallback(add_finish);
    builder.registerFullLinkTimeOptimizationLastEPCallback(add_finish);
    builder.registerPipelineParsingCallback([settings](StringRef name, ModulePassManager &passes,
                                                       ArrayRef<PassBuilder::PipelineElement>) {
        if (name == "stackmap")
            passes.addPass(Finish{{}, settings, std::nullopt});
        return name == "stackmap";
    });
}

} // namespace stackmap
