// Runs @run of a file in an attached LLJIT: orc_host jitlink|rtdyld THREADS FILE.ll
#include "support/collector.h"

#include <llvm/ExecutionEngine/Orc/LLJIT.h>
#include <llvm/ExecutionEngine/Orc/ObjectLinkingLayer.h>
#include <llvm/ExecutionEngine/Orc/RTDyldObjectLinkingLayer.h>
#include <llvm/ExecutionEngine/SectionMemoryManager.h>
#include <llvm/IRReader/IRReader.h>
#include <llvm/Support/SourceMgr.h>
#include <llvm/Support/TargetSelect.h>
#include <stackmap/llvm.h>

using namespace llvm;
using namespace llvm::orc;

static ExitOnError check("failed: ");

static size_t count_safepoints()
{
    sm_index_stats stats = {};
    stats.size = sizeof stats;
    sm_index_get_stats(gc_index, &stats);
    return stats.safepoints;
}

static std::unique_ptr<LLJIT> make_jit(bool use_jitlink, unsigned threads)
{
    JITTargetMachineBuilder host = check(JITTargetMachineBuilder::detectHost());
    if (use_jitlink)
        host.setRelocationModel(Reloc::PIC_).setCodeModel(CodeModel::Small);
    else
        host.setCodeModel(CodeModel::Large);
    auto make_linker = [=](ExecutionSession &session,
                           const auto &...) -> Expected<std::unique_ptr<ObjectLayer>> {
        if (use_jitlink)
            return std::make_unique<ObjectLinkingLayer>(
                session, check(jitlink::InProcessMemoryManager::Create()));
        return std::make_unique<RTDyldObjectLinkingLayer>(
            session, [](const auto &...) { return std::make_unique<SectionMemoryManager>(); });
    };
    return check(LLJITBuilder()
                     .setJITTargetMachineBuilder(host)
                     .setNumCompileThreads(threads)
                     .setObjectLinkingLayerCreator(make_linker)
                     .create());
}

static ExecutorAddr load(LLJIT &jit, ResourceTrackerSP tracker, const char *path)
{
    auto context = std::make_unique<LLVMContext>();
    SMDiagnostic problem;
    std::unique_ptr<Module> module = parseIRFile(path, problem, *context);
    check(jit.addIRModule(tracker, ThreadSafeModule(std::move(module), std::move(context))));
    return check(jit.lookup("run"));
}

int main(int, char **argv)
{
    InitializeNativeTarget();
    InitializeNativeTargetAsmPrinter();
    InitializeNativeTargetAsmParser();
    gc_start({}, true);
    std::unique_ptr<LLJIT> jit = make_jit(StringRef(argv[1]) == "jitlink", atoi(argv[2]));
    JITDylib &library = jit->getMainJITDylib();
    library.addGenerator(check(DynamicLibrarySearchGenerator::GetForCurrentProcess(0)));
    auto *handle = reinterpret_cast<LLVMOrcLLJITRef>(jit.get());
    sm_error err;
    if (sm_llvm_attach(handle, gc_index, "no-such-pass", &err) != SM_ERR_ARGUMENT)
        return 1;
    gc_require(sm_llvm_attach(handle, gc_index, "default<O2>", &err), &err);

    ResourceTrackerSP first = library.createResourceTracker(),
                      heir = library.createResourceTracker();
    ExecutorAddr entry = load(*jit, first, argv[3]);
    outs() << "result " << entry.toPtr<uint64_t()>()() << "\n";
    first->transferTo(*heir);
    outs() << "transferred " << (sm_index_module_at(gc_index, entry.getValue()) != nullptr) << "\n";
    check(heir->remove());
    outs() << "removed " << !sm_index_module_at(gc_index, entry.getValue()) << " "
           << count_safepoints() << "\n";

    outs() << "again "
           << load(*jit, library.getDefaultResourceTracker(), argv[3]).toPtr<uint64_t()>()()
           << "\n";
    first = heir = nullptr;
    jit = nullptr;
    outs() << "disposed " << count_safepoints() << "\n";
}
