/* The pass as a call, for front ends that use LLVM's API. */
#include "pass/status.h"
#include "pass/steps.h"

#include <llvm/IR/DebugInfoMetadata.h>
#include <llvm/IR/Verifier.h>
#include <llvm/Target/TargetMachine.h>

namespace stackmap
{

static std::string describe(const Instruction &at, const Twine &cause)
{
    const DILocation *place = at.getDebugLoc();
    std::string source =
        place ? (place->getFilename() + ":" + Twine(place->getLine()) + ": ").str() : "";
    return (source + "in function " + at.getFunction()->getName() + ": " + cause).str();
}

Error run_pass(Module &module, TargetMachine *machine, const char *passes, bool is_for_jit)
{
    std::string complaint;
    raw_string_ostream invalid(complaint);
    if (verifyModule(module, &invalid))
        return failure(SM_ERR_MALFORMED, "the module is not valid: " + StringRef(complaint).trim());

    PassBuilder builder(machine);
    Complaint keep_first = [&](const Instruction &at, const Twine &cause) {
        if (complaint.empty())
            complaint = describe(at, cause);
    };
    register_pass(builder, {keep_first, is_for_jit,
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

    ModulePassManager pipeline;
    add_first_half(pipeline);
    if (passes && *passes) {
        if (Error error = builder.parsePassPipeline(pipeline, passes))
            return failure(SM_ERR_ARGUMENT, toString(std::move(error)));
    }
    cantFail(builder.parsePassPipeline(pipeline, "stackmap"));
    pipeline.run(module, modules);
    return complaint.empty() ? Error::success() : failure(SM_ERR_UNSUPPORTED, complaint);
}

} // namespace stackmap

sm_status sm_llvm_run_pass(LLVMModuleRef module, LLVMTargetMachineRef machine, const char *passes,
                           sm_error *err)
{
    using namespace stackmap;
    Module &unwrapped = *unwrap(module);
    auto *target = reinterpret_cast<TargetMachine *>(machine);
    if (!target)
        return report(failure(SM_ERR_ARGUMENT, "the pass needs a target machine"), err);
    /* Slots are found by the layout, so it must be the one that the code will have. */
    LLVMSetTarget(module, target->getTargetTriple().str().c_str());
    if (unwrapped.getDataLayoutStr().empty())
        unwrapped.setDataLayout(target->createDataLayout());
    make_maps_writable();
    return report(run_pass(unwrapped, target, passes, false), err);
}
