/*
 * LLVM's verifier ends the process when it meets a relocation under a strategy that it does not
 * know. So `gc "stackmap"` is made known, as a strategy that no code can be generated for.
 */
#include "pass/ir/ir.h"

#include <llvm/CodeGen/GCMetadataPrinter.h>
#include <llvm/IR/GCStrategy.h>

namespace stackmap
{
namespace
{

struct Unfinished : GCStrategy {
    Unfinished()
    {
        UseStatepoints = true;
        UsesMetadata = true;
    }
};

struct RefuseUnfinished : GCMetadataPrinter {
    void beginAssembly(Module &module, GCModuleInfo &, AsmPrinter &) override
    {
        auto function = find_if(module, [](const Function &one) {
            return !one.isDeclaration() && one.hasGC() && one.getGC() == STRATEGY;
        });
        if (function != module.end())
            module.getContext().emitError(
                "stackmap: " + function->getName() +
                " reached the code generator before the pass had finished it; end the pipeline "
                "with `stackmap`, and do not link optimised bitcode at -O0");
    }
};

const GCRegistry::Add<Unfinished> known_strategy(STRATEGY, "waits for libstackmap's pass");
const GCMetadataPrinterRegistry::Add<RefuseUnfinished> known_printer(STRATEGY, "refuses");

} // namespace
} // namespace stackmap
