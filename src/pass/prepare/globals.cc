/*
 * Lists the global variables that hold GC pointers. A list takes its variable's address, so the
 * optimiser must leave that whole, and expect each safepoint to change it.
 */
#include "pass/emit/emit.h"
#include "pass/ir/slots.h"
#include "pass/prepare/prepare.h"

#include <llvm/Transforms/Utils/ModuleUtils.h>

namespace stackmap
{

constexpr StringLiteral LISTED = "stackmap-listed";

static bool has_roots(const GlobalVariable &global)
{
    return !global.isDeclarationForLinker() && !global.isConstant() &&
           !global.hasAppendingLinkage() && !global.hasAttribute(LISTED) &&
           (holds_gc_pointer(global.getValueType()) || global.hasMetadata(STACK_OBJECT));
}

/* Each is an sm_listed_run. */
static void describe_runs(GlobalVariable &global, SmallVectorImpl<Constant *> &list)
{
    const DataLayout &layout = global.getParent()->getDataLayout();
    const MDNode *mark = global.getMetadata(STACK_OBJECT);
    Runs runs = runs_of(global.getValueType(), layout, ANY_SLOTS);
    if (uint64_t each = mark ? size_of_each_object(*mark) : 0)
        runs = {Run{0, layout.getTypeAllocSize(global.getValueType()) / each, each}};
    else if (mark)
        runs = {Run{0, 1, WORD}};
    IRBuilder<> builder(global.getContext());
    for (const Run &run : runs)
        list.push_back(
            ConstantStruct::getAnon({ConstantExpr::getGetElementPtr(builder.getInt8Ty(), &global,
                                                                    builder.getInt64(run.offset)),
                                     builder.getInt64(run.count), builder.getInt32(run.stride),
                                     builder.getInt32(mark != nullptr)}));
}

static GlobalVariable *add_list(Module &module, ArrayRef<Constant *> runs, const Emitter &emitter)
{
    Constant *value = ConstantStruct::getAnon(module.getContext(), runs);
    auto *list = new GlobalVariable(module, value->getType(), false, GlobalValue::PrivateLinkage,
                                    value, "stackmap.globals");
    list->setSection(emitter.globals_section);
    list->setAlignment(Align(WORD));
    list->addAttribute(LISTED);
    return list;
}

/* A JIT drops nothing, and needs the lists in one piece. */
void list_globals(Job &job)
{
    Module &module = job.module;
    const Emitter &emitter = emitter_for(Triple(module.getTargetTriple()));
    SmallVector<Constant *> runs;
    SmallVector<GlobalValue *> lists;
    for (GlobalVariable *global : to_vector(make_pointer_range(module.globals()))) {
        if (job.target.cpu == Target::UNKNOWN || !has_roots(*global))
            continue;
        if (global->isThreadLocal()) {
            job.refuse(*global,
                       "a thread-local variable holds a GC pointer, which no scan would visit; "
                       "define it in the runtime's plain C, and visit it there for each thread");
            continue;
        }
        global->addAttribute(LISTED);
        /* A list is tied to a section, and a debugger needs a symbol. */
        if (global->hasCommonLinkage())
            global->setLinkage(GlobalValue::WeakAnyLinkage);
        if (global->hasPrivateLinkage())
            global->setLinkage(GlobalValue::InternalLinkage);
        describe_runs(*global, runs);
        if (job.settings.is_for_jit)
            continue;
        GlobalVariable *list = add_list(module, std::exchange(runs, {}), emitter);
        emitter.tie_list(*list, *global);
        lists.push_back(list);
    }
    if (!lists.empty())
        module.appendModuleInlineAsm(emitter.keep_lists());
    if (!runs.empty())
        lists.push_back(add_list(module, runs, emitter));
    if (!lists.empty())
        appendToCompilerUsed(module, lists);
}

} // namespace stackmap
