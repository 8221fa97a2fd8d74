/* Keeps an index in step with an LLJIT, under either of ORC's linkers. */
#include "pass/emit/emit.h"
#include "pass/run.h"
#include "pass/status.h"

#include <llvm/Config/llvm-config.h>
#include <llvm/ExecutionEngine/Orc/LLJIT.h>
#include <llvm/ExecutionEngine/Orc/ObjectLinkingLayer.h>
#include <llvm/ExecutionEngine/Orc/RTDyldObjectLinkingLayer.h>
#include <llvm/Transforms/Utils/ModuleUtils.h>

#include <mutex>

namespace stackmap
{
namespace
{

using namespace orc;

/* What a linker has told of one object, which it has yet to finish. */
struct LinkedObject {
    sm_code code = {};
    std::string name;
    std::vector<std::pair<uintptr_t, std::string>> symbols;
    sm_module *module = nullptr; /* Once it is in the index. */

    void note_section(StringRef section, uintptr_t start, size_t size);
};

const Emitter &own_emitter()
{
    static const Emitter &emitter = emitter_for(Triple(LLVM_HOST_TRIPLE));
    return emitter;
}

void LinkedObject::note_section(StringRef section, uintptr_t start, size_t size)
{
    const auto *bytes = reinterpret_cast<const void *>(start);
    if (!start || !size)
        return;
    if (names_section(section, own_emitter().map_section)) {
        code.map = bytes;
        code.map_size = size;
    } else if (names_section(section, own_emitter().unwind_section)) {
        code.eh_frame = bytes;
        code.eh_frame_size = size;
    } else if (names_section(section, own_emitter().managed_section)) {
        code.managed = bytes;
        code.managed_size = size;
    } else if (names_section(section, own_emitter().globals_section)) {
        code.globals = bytes;
        code.globals_size = size;
    }
}

/*
 * Holds each module for its resource tracker. ORC tells the newest manager of a removal first, so
 * a module leaves the index before the linker frees its memory.
 */
class Attachment : public ResourceManager
{
  public:
    Attachment(ExecutionSession &session, sm_index *index) : session(session), index(index)
    {
        session.registerResourceManager(*this);
    }

    ~Attachment() override
    {
        session.deregisterResourceManager(*this);
    }

    void begin(MaterializationResponsibility &job, LinkedObject object)
    {
        std::lock_guard<std::mutex> hold(lock);
        linking[&job] = std::move(object);
    }

    LinkedObject take(MaterializationResponsibility &job)
    {
        std::lock_guard<std::mutex> hold(lock);
        auto found = linking.extract(&job);
        return found ? std::move(found.mapped()) : LinkedObject();
    }

    /* The IR transform holds the result for as long as the JIT has that transform. */
    std::shared_ptr<const std::string> lend_to_transform(const std::string &passes)
    {
        auto lent = std::make_shared<const std::string>(passes);
        transform_passes = lent;
        return lent;
    }

    Error add_to_index(LinkedObject &object);
    Error finish(MaterializationResponsibility &job);

    void abandon(MaterializationResponsibility &job)
    {
        sm_index_remove(index, take(job).module);
    }

    Error handleRemoveResources(JITDylib &library, ResourceKey key) override;
    void handleTransferResources(JITDylib &library, ResourceKey to, ResourceKey from) override;

  private:
    ExecutionSession &session;
    sm_index *index;
    std::weak_ptr<const std::string> transform_passes;
    std::mutex lock;
    std::map<MaterializationResponsibility *, LinkedObject> linking;
    std::map<ResourceKey, std::vector<sm_module *>> modules;

    std::vector<sm_module *> take_modules(ResourceKey key);
};

Error Attachment::add_to_index(LinkedObject &object)
{
    if (transform_passes.expired())
        return failure(SM_ERR_ARGUMENT,
                       "the JIT's IR transform was replaced after sm_llvm_attach, so the stackmap "
                       "pass no longer runs; attach once, and optimise through its `passes`");
    if (!object.code.map && !object.code.eh_frame && !object.code.globals)
        return Error::success();
    std::vector<sm_function_name> names;
    names.reserve(object.symbols.size());
    for (auto &[address, name] : object.symbols)
        names.push_back({address, name.c_str()});
    object.code.size = sizeof object.code;
    object.code.is_foreign = !object.code.map; /* The linker was told to keep any. */
    object.code.name = object.name.c_str();
    object.code.names = names.data();
    object.code.name_count = names.size();

    sm_error err;
    if (sm_index_add(index, &object.code, &object.module, &err) != SM_OK)
        return failure(err.status, err.message);
    return Error::success();
}

Error Attachment::finish(MaterializationResponsibility &job)
{
    LinkedObject object = take(job);
    if (Error error = object.module ? Error::success() : add_to_index(object))
        return error;
    Error tracker_is_gone = job.withResourceKeyDo([&](ResourceKey key) {
        std::lock_guard<std::mutex> hold(lock);
        modules[key].push_back(object.module);
    });
    if (tracker_is_gone)
        sm_index_remove(index, object.module);
    return tracker_is_gone;
}

std::vector<sm_module *> Attachment::take_modules(ResourceKey key)
{
    std::lock_guard<std::mutex> hold(lock);
    auto found = modules.extract(key);
    return found ? std::move(found.mapped()) : std::vector<sm_module *>();
}

Error Attachment::handleRemoveResources(JITDylib &, ResourceKey key)
{
    for (sm_module *module : take_modules(key))
        sm_index_remove(index, module);
    return Error::success();
}

void Attachment::handleTransferResources(JITDylib &, ResourceKey to, ResourceKey from)
{
    std::vector<sm_module *> moved = take_modules(from);
    std::lock_guard<std::mutex> hold(lock);
    append_range(modules[to], moved);
}

LinkedObject read_graph(jitlink::LinkGraph &graph)
{
    LinkedObject object = {{}, graph.getName(), {}};
    for (jitlink::Section &section : graph.sections()) {
        jitlink::SectionRange range(section);
        object.note_section(section.getName(), range.getStart().getValue(), range.getSize());
    }
    for (jitlink::Symbol *symbol : graph.defined_symbols()) {
        if (!symbol->hasName() || !(symbol->isCallable() || object.code.globals))
            continue;
#if LLVM_VERSION_MAJOR >= 20
        StringRef name = *symbol->getName();
#else
        StringRef name = symbol->getName();
#endif
        object.symbols.emplace_back(symbol->getAddress().getValue(), name);
    }
    return object;
}

jitlink::Section *find_section(jitlink::LinkGraph &graph, StringRef name)
{
    for (jitlink::Section &section : graph.sections()) {
        if (names_section(section.getName(), name))
            return &section;
    }
    return nullptr;
}

/* JITLink drops whatever nothing refers to, and calls reach a local function without its symbol. */
Error keep_map_and_names(jitlink::LinkGraph &graph)
{
    bool has_globals = find_section(graph, own_emitter().globals_section);
    for (jitlink::Symbol *symbol : graph.defined_symbols())
        symbol->setLive(symbol->isLive() || symbol->isCallable() ||
                        (has_globals && symbol->hasName()));
    for (jitlink::Section &section : graph.sections()) {
        if (!names_section(section.getName(), own_emitter().map_section) &&
            !names_section(section.getName(), own_emitter().globals_section))
            continue;
        for (jitlink::Block *block : section.blocks())
            graph.addAnonymousSymbol(*block, 0, 0, false, true);
    }
    return Error::success();
}

/* Some memory managers link in a buffer, and copy it to its address afterwards. */
bool is_in_place(jitlink::LinkGraph &graph)
{
    jitlink::Section *unwind_data = find_section(graph, own_emitter().unwind_section);
    return unwind_data && all_of(unwind_data->blocks(), [](const jitlink::Block *block) {
               return ExecutorAddr::fromPtr(block->getContent().data()) == block->getAddress();
           });
}

class JitLinkPlugin : public ObjectLinkingLayer::Plugin
{
  public:
    explicit JitLinkPlugin(std::shared_ptr<Attachment> attachment)
        : attachment(std::move(attachment))
    {
    }

    void modifyPassConfig(MaterializationResponsibility &job, jitlink::LinkGraph &,
                          jitlink::PassConfiguration &passes) override
    {
        passes.PrePrunePasses.emplace_back(keep_map_and_names);
        passes.PostFixupPasses.emplace_back([this, &job](jitlink::LinkGraph &graph) {
            /* LLVM 19 frees an object that is refused any later, but leaves it with libgcc. */
            LinkedObject object = read_graph(graph);
            Error error = is_in_place(graph) ? attachment->add_to_index(object) : Error::success();
            attachment->begin(job, std::move(object));
            return error;
        });
    }

    Error notifyEmitted(MaterializationResponsibility &job) override
    {
        return attachment->finish(job);
    }

    Error notifyFailed(MaterializationResponsibility &job) override
    {
        attachment->abandon(job);
        return Error::success();
    }

    Error notifyRemovingResources(JITDylib &, ResourceKey) override
    {
        return Error::success();
    }

    void notifyTransferringResources(JITDylib &, ResourceKey, ResourceKey) override
    {
    }

  private:
    std::shared_ptr<Attachment> attachment;
};

LinkedObject read_object(const object::ObjectFile &file,
                         const RuntimeDyld::LoadedObjectInfo &loaded)
{
    LinkedObject object = {{}, file.getFileName().str(), {}};
    for (const object::SectionRef &section : file.sections())
        object.note_section(expectedToOptional(section.getName()).value_or(""),
                            loaded.getSectionLoadAddress(section), section.getSize());
    for (const object::SymbolRef &symbol : file.symbols()) {
        auto section = expectedToOptional(symbol.getSection());
        auto type = expectedToOptional(symbol.getType());
        bool is_wanted = type == object::SymbolRef::ST_Function ||
                         (type == object::SymbolRef::ST_Data && object.code.globals);
        if (!is_wanted || !section || *section == file.section_end())
            continue;
        if (uint64_t start = loaded.getSectionLoadAddress(**section))
            object.symbols.emplace_back(start + expectedToOptional(symbol.getValue()).value_or(0),
                                        expectedToOptional(symbol.getName()).value_or(""));
    }
    return object;
}

void watch(RTDyldObjectLinkingLayer &linker, const std::shared_ptr<Attachment> &attachment)
{
    linker.setNotifyLoaded([attachment](MaterializationResponsibility &job,
                                        const object::ObjectFile &file,
                                        const RuntimeDyld::LoadedObjectInfo &loaded) {
        attachment->begin(job, read_object(file, loaded));
    });
    linker.setNotifyEmitted(
        [attachment](MaterializationResponsibility &job, std::unique_ptr<MemoryBuffer>) {
            if (Error error = attachment->finish(job))
                job.getExecutionSession().reportError(std::move(error));
        });
}

/* ORC has promised each of the module's symbols, so the optimiser must not drop an unused one. */
void keep_definitions(Module &module)
{
    for (GlobalValue &value : module.global_values()) {
        if (value.hasLinkOnceLinkage())
            value.setLinkage(GlobalValue::getWeakLinkage(value.hasLinkOnceODRLinkage()));
    }
}

/* Each function in llvm.used gets a section of its own, and RuntimeDyld does not join them. */
void keep_managed_code_together(Module &module)
{
    SmallVector<GlobalValue *> used;
    if (GlobalVariable *list = collectUsedGlobalVariables(module, used, false)) {
        list->eraseFromParent();
        appendToCompilerUsed(module, used);
    }
}

/* A target machine serves one thread at a time, and ORC may compile on several. */
Error run_pass_for_host(Module &module, const std::string &passes)
{
    Expected<JITTargetMachineBuilder> host = JITTargetMachineBuilder::detectHost();
    if (!host)
        return host.takeError();
    Expected<std::unique_ptr<TargetMachine>> machine = host->createTargetMachine();
    if (!machine)
        return machine.takeError();
    keep_definitions(module);
    keep_managed_code_together(module);
    /* The index knows a JIT's unmanaged code only by its unwind data. */
    for (Function &function : module) {
        if (!function.hasUWTable())
            function.setUWTableKind(UWTableKind::Default);
    }
    return run_pass_for_jit(module, machine->get(), passes);
}

Error attach(LLJIT &jit, sm_index *index, const std::string &passes)
{
    auto *jitlink = dyn_cast<ObjectLinkingLayer>(&jit.getObjLinkingLayer());
    auto *rtdyld = dyn_cast<RTDyldObjectLinkingLayer>(&jit.getObjLinkingLayer());
    if (!jitlink && !rtdyld)
        return failure(SM_ERR_UNSUPPORTED, "the JIT's linker is neither JITLink nor RuntimeDyld");
    /* A mistake in the pipeline is told now, and not at the first lookup. */
    LLVMContext context;
    Module empty("", context);
    if (Error error = run_pass_for_jit(empty, nullptr, passes))
        return error;

    /* A scan may come before the first module, and must not take the index for one that lost its
     * map. */
    alignas(8) static const uint32_t EMPTY_MAP[] = {3, 0, 0, 0};
    sm_module *nothing;
    sm_error err;
    if (sm_index_add_section(index, EMPTY_MAP, sizeof EMPTY_MAP, &nothing, &err) != SM_OK)
        return failure(err.status, err.message);
    sm_index_remove(index, nothing);

    /* The linker owns the attachment, which therefore goes with the JIT. */
    auto attachment = std::make_shared<Attachment>(jit.getExecutionSession(), index);
    if (jitlink)
        jitlink->addPlugin(std::make_unique<JitLinkPlugin>(attachment));
    else
        watch(*rtdyld, attachment);
    jit.getIRTransformLayer().setTransform(
        [passes = attachment->lend_to_transform(passes)](
            ThreadSafeModule shared,
            MaterializationResponsibility &) -> Expected<ThreadSafeModule> {
            if (Error error = shared.withModuleDo(
                    [&](Module &module) { return run_pass_for_host(module, *passes); }))
                return error;
            return shared;
        });
    return Error::success();
}

} // namespace
} // namespace stackmap

sm_status sm_llvm_attach(LLVMOrcLLJITRef jit, sm_index *index, const char *passes, sm_error *err)
{
    return stackmap::report(
        stackmap::attach(*reinterpret_cast<llvm::orc::LLJIT *>(jit), index, passes ? passes : ""),
        err);
}
