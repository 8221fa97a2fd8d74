/*
 * The stages, and where they stand in LLVM's pipelines. docs/pass.md says why this is sound.
 *
 *     stackmap-prepare   places polls, removes false claims, hides casts, promotes locals
 *     stackmap-check     refuses what the front end must not write
 *     stackmap-protect   hides what else depends on an address
 *         LLVM's optimiser, and within it stackmap-relax-*, which only win back speed
 *         stackmap-pause, if a link is to follow; that starts again from the top
 *     stackmap-lower     makes statepoints
 *     stackmap-emit      tells the linker and the library of them
 *     stackmap-verify    looks for faults of the pass
 *
 * A stage takes only the functions that are ready for it, so running one again does no harm.
 */
#include "pass/pipeline.h"

#include "pass/check/check.h"
#include "pass/emit/emit.h"
#include "pass/ir/promotion.h"
#include "pass/lower/lower.h"
#include "pass/optimiser.h"
#include "pass/prepare/prepare.h"
#include "pass/protect/protect.h"
#include "pass/relax/relax.h"
#include "pass/verify.h"

namespace stackmap
{
namespace
{

struct ModuleStage {
    StringLiteral name;
    Progress ready;
    void (*run)(Job &);
};

struct FunctionStage {
    StringLiteral name;
    bool (*run)(Function &, FunctionAnalysisManager &);
};

constexpr ModuleStage PREPARE = {"stackmap-prepare", Progress::NEW, prepare};
constexpr ModuleStage CHECK = {"stackmap-check", Progress::PREPARED, check};
constexpr ModuleStage PROTECT = {"stackmap-protect", Progress::PREPARED, protect};
constexpr FunctionStage RELAX_POLLS = {"stackmap-relax-polls", thin_out_polls};
constexpr FunctionStage RELAX_LOCALS = {"stackmap-relax-locals", promote_checked_locals};
constexpr FunctionStage RELAX_CONVERSIONS = {"stackmap-relax-conversions", fold_conversions};
constexpr FunctionStage RELAX_LOOPS = {"stackmap-relax-loops", keep_bits_as_integers};
constexpr ModuleStage PAUSE = {"stackmap-pause", Progress::PROTECTED, pause_optimising};
constexpr ModuleStage LOWER = {"stackmap-lower", Progress::PROTECTED, lower};
constexpr ModuleStage EMIT = {"stackmap-emit", Progress::LOWERED, emit};
constexpr ModuleStage VERIFY = {"stackmap-verify", Progress::FINISHED, verify};

/* "Required" passes run even at -O0. */
template <const ModuleStage &STAGE> struct ModulePass : PassInfoMixin<ModulePass<STAGE>> {
    Settings settings;

    static StringRef name()
    {
        return STAGE.name;
    }

    static bool isRequired()
    {
        return true;
    }

    PreservedAnalyses run(Module &module, ModuleAnalysisManager &analyses) const
    {
        complete_target(module);
        Job job(module, settings,
                analyses.getResult<FunctionAnalysisManagerModuleProxy>(module).getManager(),
                STAGE.ready);
        STAGE.run(job);
        if (job.has_refused())
            job.abandon();
        return PreservedAnalyses::none();
    }
};

template <const FunctionStage &STAGE> struct FunctionPass : PassInfoMixin<FunctionPass<STAGE>> {
    static StringRef name()
    {
        return STAGE.name;
    }

    static PreservedAnalyses run(Function &function, FunctionAnalysisManager &analyses)
    {
        bool is_ready = is_managed(function) && progress_of(function) == Progress::PROTECTED;
        return is_ready && STAGE.run(function, analyses) ? PreservedAnalyses::none()
                                                         : PreservedAnalyses::all();
    }
};

template <const ModuleStage &...STAGES>
void add(ModulePassManager &passes, const Settings &settings)
{
    (passes.addPass(ModulePass<STAGES>{{}, settings}), ...);
}

template <const FunctionStage &...STAGES> void add(FunctionPassManager &passes, const Settings &)
{
    (passes.addPass(FunctionPass<STAGES>()), ...);
}

/* No optimiser may come first, even one that is in the pipeline already. */
void put_first_stages_first(ModulePassManager &passes, const Settings &settings)
{
    ModulePassManager others = std::exchange(passes, ModulePassManager());
    add<PREPARE, CHECK, PROTECT>(passes, settings);
    passes.addPass(std::move(others));
}

/* Before LLVM 20 a plug-in is not told. But only a pipeline that a link follows keeps those bodies.
 */
bool is_before_link(ModulePassManager &passes, OptimizationLevel level)
{
    std::string text;
    raw_string_ostream stream(text);
    passes.printPipeline(stream, [](StringRef name) { return name; });
    return level != OptimizationLevel::O0 &&
           !StringRef(text).contains("EliminateAvailableExternally");
}

template <class Manager, const auto &...STAGES>
void name_stages(PassBuilder &builder, const Settings &settings)
{
    if (PassInstrumentationCallbacks *callbacks = builder.getPassInstrumentationCallbacks())
        (callbacks->addClassToPassName(STAGES.name, STAGES.name), ...);
    builder.registerPipelineParsingCallback(
        [settings](StringRef name, Manager &passes, ArrayRef<PassBuilder::PipelineElement>) {
            return ((name == STAGES.name && (add<STAGES>(passes, settings), true)) || ...);
        });
}

/* Later releases of LLVM pass these callbacks more arguments. */
void join_pipelines(PassBuilder &builder, const Settings &settings)
{
    /* A thin link's pipeline has no start. */
    auto has_started = std::make_shared<bool>(false);
    builder.registerPipelineStartEPCallback([=](ModulePassManager &passes, auto...) {
        put_first_stages_first(passes, settings);
        *has_started = true;
    });
    builder.registerPipelineEarlySimplificationEPCallback([=](ModulePassManager &passes, auto...) {
        if (!std::exchange(*has_started, false))
            put_first_stages_first(passes, settings);
    });
    builder.registerFullLinkTimeOptimizationEarlyEPCallback(
        [=](ModulePassManager &passes, auto...) { put_first_stages_first(passes, settings); });

    builder.registerCGSCCOptimizerLateEPCallback([=](CGSCCPassManager &passes, auto...) {
        passes.addPass(createCGSCCToFunctionPassAdaptor(FunctionPass<RELAX_POLLS>()));
    });
    builder.registerPeepholeEPCallback([=](FunctionPassManager &passes, auto...) {
        add<RELAX_LOCALS, RELAX_CONVERSIONS>(passes, settings);
    });
    builder.registerVectorizerStartEPCallback(
        [=](FunctionPassManager &passes, auto...) { add<RELAX_LOOPS>(passes, settings); });

    auto add_last_stages = [=](ModulePassManager &passes, OptimizationLevel level) {
        Settings at_level = settings;
        at_level.is_unoptimised |= level == OptimizationLevel::O0;
        add<LOWER, EMIT, VERIFY>(passes, at_level);
    };
    builder.registerOptimizerLastEPCallback(
        [=](ModulePassManager &passes, OptimizationLevel level, auto...) {
            *has_started = false;
            if (is_before_link(passes, level))
                add<PAUSE>(passes, settings);
            else
                add_last_stages(passes, level);
        });
    builder.registerFullLinkTimeOptimizationLastEPCallback(add_last_stages);
}

void leave_out_unsafe_passes(PassBuilder &builder)
{
    static constexpr StringLiteral UNSAFE[] = {
        /* An outlined part would take interior pointers as parameters. */
        "IROutlinerPass", "HotColdSplittingPass", "PartialInlinerPass",
        /* It comes after the last stage, and leaves calls that have no record. */
        "MergeFunctionsPass",
        /* It casts pointers to integers, even those that are non-integral. */
        "LoopIdiomVectorizePass"};
    if (PassInstrumentationCallbacks *callbacks = builder.getPassInstrumentationCallbacks())
        callbacks->registerShouldRunOptionalPassCallback(
            [](StringRef name, const Any &) { return !is_contained(UNSAFE, name); });
}

} // namespace

void register_stages(PassBuilder &builder, const Settings &settings)
{
    leave_out_unsafe_passes(builder);
    join_pipelines(builder, settings);
    name_stages<ModulePassManager, PREPARE, CHECK, PROTECT, PAUSE, LOWER, EMIT, VERIFY>(builder,
                                                                                        settings);
    name_stages<FunctionPassManager, RELAX_POLLS, RELAX_LOCALS, RELAX_CONVERSIONS, RELAX_LOOPS>(
        builder, settings);
    builder.registerPipelineParsingCallback([settings](StringRef name, ModulePassManager &passes,
                                                       ArrayRef<PassBuilder::PipelineElement>) {
        if (name != "stackmap")
            return false;
        put_first_stages_first(passes, settings);
        add<LOWER, EMIT, VERIFY>(passes, settings);
        return true;
    });
}

} // namespace stackmap
