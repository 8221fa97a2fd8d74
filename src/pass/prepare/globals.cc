/*
 * Lists the global variables that hold GC pointers. A list takes its variable's address, so the
 * optimiser must leave that whole, and expect each safepoint to change it.
 */
#include "format/pass_output.h"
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

static GlobalVariable *add_list(Module &module, ArrayRef<Constant *> runs)
{
    Constant *value = ConstantStruct::getAnon(module.getContext(), runs);
    auto *list = new GlobalVariable(module, value->getType(), false, GlobalValue::PrivateLinkage,
                                    value, "stackmap.globals");
    list->setSection(SM_GLOBALS_SECTION);
    list->setAlignment(Align(WORD));
    list->addAttribute(LISTED);
    return list;
}

/*
 * A list stays as long as its variable does. gold knows no such tie, and would drop them all,
 * unless something names the section's __start_ symbol. That makes GNU ld keep every variable,
 * unless the symbol is our own.
 */
static void add_globals_note(Module &module)
{
    std::string assembly;
    raw_string_ostream(assembly) << ".ifndef __start_" SM_GLOBALS_SECTION "\n"
                                    ".pushsection " SM_GLOBALS_NOTE_SECTION ",\"aR\",%note\n"
                                    ".p2align 2\n"
                                    ".weak __start_" SM_GLOBALS_SECTION "\n"
                                    ".hidden __start_" SM_GLOBALS_SECTION "\n"
                                    "__start_" SM_GLOBALS_SECTION ":\n"
                                    ".reloc ., BFD_RELOC_NONE, __start_" SM_GLOBALS_SECTION "\n"
                                 << ".long " << sizeof SM_NOTE_OWNER << ", 0, "
                                 << SM_GLOBALS_NOTE_TYPE << "\n"
                                 << ".asciz \"" SM_NOTE_OWNER "\"\n"
                                    ".p2align 2\n"
                                    ".popsection\n"
                                    ".endif\n";
    module.appendModuleInlineAsm(assembly);
}

/* A JIT drops nothing, and needs the lists in one piece. */
void list_globals(Job &job)
{
    Module &module = job.module;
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
        GlobalVariable *list = add_list(module, std::exchange(runs, {}));
        list->setComdat(global->getComdat());
        list->setMetadata(LLVMContext::MD_associated,
                          MDNode::get(module.getContext(), ValueAsMetadata::get(global)));
        lists.push_back(list);
    }
    if (!lists.empty())
        add_globals_note(module);
    if (!runs.empty())
        lists.push_back(add_list(module, runs));
    if (!lists.empty())
        appendToCompilerUsed(module, lists);
}

} // namespace stackmap
