// Runs @run in an attached LLJIT: orc_host jitlink|rtdyld|default THREADS MODE FILE.ll...
// MODE is eager, lazy, unoptimised, displaced (by another transform), trackers or globals.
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
static LLLazyJIT *the_jit;

static size_t count_safepoints()
{
    sm_index_stats stats = {};
    stats.size = sizeof stats;
    sm_index_get_stats(gc_index, &stats);
    return stats.safepoints;
}

static std::unique_ptr<LLLazyJIT> make_jit(StringRef linker, unsigned threads, bool optimises)
{
    if (linker == "default")
        return check(LLLazyJITBuilder().create());
    bool use_jitlink = linker == "jitlink";
    JITTargetMachineBuilder host = check(JITTargetMachineBuilder::detectHost());
    if (!optimises)
        host.setCodeGenOptLevel({});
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
    return check(LLLazyJITBuilder()
                     .setJITTargetMachineBuilder(host)
                     .setNumCompileThreads(threads)
                     .setObjectLinkingLayerCreator(make_linker)
                     .create());
}

static ThreadSafeModule parse(const char *path)
{
    auto context = std::make_unique<LLVMContext>();
    SMDiagnostic problem;
    std::unique_ptr<Module> module = parseIRFile(path, problem, *context);
    return ThreadSafeModule(std::move(module), std::move(context));
}

// Disposing of the JIT waits for its threads, which would otherwise run on while LLVM shuts down.
static ExecutorAddr find_run()
{
    Expected<ExecutorAddr> entry = the_jit->lookup("run");
    if (!entry) {
        errs() << toString(entry.takeError()) << "\n";
        delete the_jit;
        exit(1);
    }
    return *entry;
}

static ExecutorAddr load(LLJIT &jit, ResourceTrackerSP tracker, const char *path)
{
    check(jit.addIRModule(tracker, parse(path)));
    return find_run();
}

static void run_transfer_and_remove(LLJIT &jit, const char *path)
{
    ResourceTrackerSP first = jit.getMainJITDylib().createResourceTracker(),
                      heir = jit.getMainJITDylib().createResourceTracker();
    ExecutorAddr entry = load(jit, first, path);
    outs() << "result " << entry.toPtr<uint64_t()>()() << "\n";
    first->transferTo(*heir);
    outs() << "transferred " << (sm_index_module_at(gc_index, entry.getValue()) != nullptr) << "\n";
    check(heir->remove());
    outs() << "removed " << !sm_index_module_at(gc_index, entry.getValue()) << " "
           << count_safepoints() << "\n";
}

static void print_globals()
{
    size_t total = 0;
    sm_error err;
    auto count = [](void **const *, size_t count, void *to) {
        *static_cast<size_t *>(to) += count;
    };
    gc_require(sm_scan_globals(gc_index, count, &total, &err), &err);
    outs() << "globals " << total << "\n";
}

static int add_and_remove_globals(LLJIT &jit, const char *data, const char *code)
{
    ResourceTrackerSP first = jit.getMainJITDylib().createResourceTracker(),
                      second = jit.getMainJITDylib().createResourceTracker();
    check(jit.addIRModule(first, parse(data)));
    load(jit, second, code);
    print_globals();
    check(second->remove());
    print_globals();
    check(first->remove());
    print_globals();
    return 0;
}

int main(int argc, char **argv)
{
    InitializeNativeTarget();
    InitializeNativeTargetAsmPrinter();
    InitializeNativeTargetAsmParser();
    gc_start({}, true);
    StringRef mode = argv[3];
    bool optimises = mode != "unoptimised";
    auto jit = make_jit(argv[1], atoi(argv[2]), optimises);
    the_jit = jit.get();
    jit->getMainJITDylib().addGenerator(
        check(DynamicLibrarySearchGenerator::GetForCurrentProcess(0)));
    auto *handle = reinterpret_cast<LLVMOrcLLJITRef>(static_cast<LLJIT *>(jit.get()));
    sm_error err;
    if (sm_llvm_attach(handle, gc_index, "no-such-pass", &err) != SM_ERR_ARGUMENT)
        return 1;
    gc_require(sm_llvm_attach(handle, gc_index, optimises ? "default<O2>" : nullptr, &err), &err);
    if (mode == "displaced")
        jit->getIRTransformLayer().setTransform(IRTransformLayer::identityTransform);
    if (mode == "globals")
        return add_and_remove_globals(*jit, argv[4], argv[5]);
    if (mode == "trackers")
        run_transfer_and_remove(*jit, argv[4]);

    for (const char *path : make_range(argv + 4, argv + argc))
        check(mode == "lazy" ? jit->addLazyIRModule(parse(path)) : jit->addIRModule(parse(path)));
    uint64_t result = find_run().toPtr<uint64_t()>()();
    jit = nullptr;
    outs() << "result " << result << "\ndisposed " << count_safepoints() << "\n";
}
