/* The entry point for clang, opt and lld. Their own copy of LLVM serves, so this links none. */
#include "config.h"
#include "pass/emit/emit.h"
#include "pass/pipeline.h"

#include <llvm/Config/llvm-config.h>
#include <llvm/IR/DiagnosticInfo.h>
#if LLVM_VERSION_MAJOR >= 22
#include <llvm/Plugins/PassPlugin.h>
#else
#include <llvm/Passes/PassPlugin.h>
#endif

namespace stackmap
{

static void diagnose(const Value &place, const Twine &message)
{
    if (isa<GlobalValue>(place))
        return place.getContext().emitError("in the global " + place.getName() +
                                            ": stackmap: " + message);
    const auto &at = cast<Instruction>(place);
    const Function &function = *at.getFunction();
    at.getContext().diagnose(DiagnosticInfoUnsupported(
        function, "stackmap: " + message,
        at.getDebugLoc() ? DiagnosticLocation(at.getDebugLoc()) : function.getSubprogram()));
}

static void register_plugin(PassBuilder &builder)
{
    make_maps_writable();
    register_stages(builder, {diagnose});
}

} // namespace stackmap

extern "C" __attribute__((visibility("default"))) llvm::PassPluginLibraryInfo
llvmGetPassPluginInfo()
{
    return {LLVM_PLUGIN_API_VERSION, "stackmap", PACKAGE_VERSION, stackmap::register_plugin};
}
