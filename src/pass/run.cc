/* The pass as a call, for front ends that use LLVM's API. */
#include "pass/run.h"

#include "pass/emit/emit.h"
#include "pass/pipeline.h"
#include "pass/status.h"

#include <llvm/IR/DebugInfoMetadata.h>
#include <llvm/IR/Verifier.h>
#include <llvm/Support/TargetSelect.h>

#include <mutex>

namespace stackmap
{

static std::string describe(const Value &value, const Twine &message)
{
    if (isa<GlobalValue>(value))
        return ("in the global " + value.getName() + ": " + message).str();
    const auto &at = cast<Instruction>(value);
    const DILocation *place = at.getDebugLoc();
    std::string source =
        place ? (place->getFilename() + ":" + Twine(place->getLine()) + ": ").str() : "";
    return (source + "in function " + at.getFunction()->getName() + ": " + message).str();
}

/* The pass writes some assembly, which the front end has no reason to expect. */
static void prepare_targets()
{
    static std::once_flag once;
    std::call_once(once, [] {
        InitializeAllAsmParsers();
        InitializeAllAsmPrinters();
    });
}

/* Slots are found by the layout, so it must be the one that the code will have. */
static void adopt_target(Module &module, const TargetMachine &machine)
{
    LLVMSetTarget(wrap(&module), machine.getTargetTriple().str().c_str());
    if (module.getDataLayoutStr().empty())
        module.setDataLayout(machine.createDataLayout());
}

static Error run_pipeline(Module &module, TargetMachine *machine, ArrayRef<StringRef> parts,
                          bool is_for_jit)
{
    std::string complaint;
    raw_string_ostream invalid(complaint);
    if (verifyModule(module, &invalid))
        return failure(SM_ERR_MALFORMED, "the module is not valid: " + StringRef(complaint).trim());
    if (machine)
        adopt_target(module, *machine);

    PassInstrumentationCallbacks callbacks;
    PassBuilder builder(machine, {}, std::nullopt, &callbacks);
    auto keep_first = [&](const Value &at, const Twine &message) {
        if (complaint.empty())
            complaint = describe(at, message);
    };
    register_stages(builder, {keep_first, is_for_jit,
                              machine && static_cast<int>(machine->getOptLevel()) == 0});
    LoopAnalysisManager loops;
    FunctionAnalysisManager functions;
    CGSCCAnalysisManager components;
    ModuleAnalysisManager modules;
    builder.registerModuleAnalyses(modules);
    builder.registerCGSCCAnalyses(components);
    builder.registerFunctionAnalyses(functions);
    builder.registerLoopAnalyses(loops);
    builder.crossRegisterProxies(loops, functions, components, modules);

    /* Each part is parsed alone, so that a list of function passes is taken for one. */
    ModulePassManager pipeline;
    for (StringRef part : parts) {
        if (Error error =
                part.empty() ? Error::success() : builder.parsePassPipeline(pipeline, part))
            return failure(SM_ERR_ARGUMENT, toString(std::move(error)));
    }
    pipeline.run(module, modules);
    return complaint.empty() ? Error::success() : failure(SM_ERR_UNSUPPORTED, complaint);
}

Error run_pass_for_jit(Module &module, TargetMachine *machine, StringRef passes)
{
    return run_pipeline(module, machine, {passes, "stackmap"}, true);
}

static sm_status run_for_object(LLVMModuleRef module, LLVMTargetMachineRef machine,
                                ArrayRef<StringRef> parts, sm_error *err)
{
    if (!machine)
        return report(failure(SM_ERR_ARGUMENT, "the pass needs a target machine"), err);
    prepare_targets();
    make_maps_writable();
    return report(
        run_pipeline(*unwrap(module), reinterpret_cast<TargetMachine *>(machine), parts, false),
        err);
}

} // namespace stackmap

sm_status sm_llvm_prepare(LLVMModuleRef module, LLVMTargetMachineRef machine, sm_error *err)
{
    return stackmap::run_for_object(module, machine, {stackmap::FIRST_STAGES}, err);
}

sm_status sm_llvm_run_pass(LLVMModuleRef module, LLVMTargetMachineRef machine, const char *passes,
                           sm_error *err)
{
    return stackmap::run_for_object(module, machine, {passes ? passes : "", "stackmap"}, err);
}
