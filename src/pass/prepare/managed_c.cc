/* Turns what <stackmap/managed.h> has made clang write into the words that any front end uses. */
#include "pass/ir/slots.h"
#include "pass/prepare/prepare.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/Transforms/Utils/ModuleUtils.h>

namespace stackmap
{

/* Returns whether the module had such a line. */
static bool take_assembly(Module &module, StringRef words)
{
    SmallVector<StringRef> lines;
    StringRef(module.getModuleInlineAsm()).split(lines, '\n');
    size_t count = lines.size();
    std::string start = (".error \"stackmap: " + words).str();
    erase_if(lines, [&](StringRef line) { return line.starts_with(start); });
    module.setModuleInlineAsm(join(lines, "\n"));
    return lines.size() != count;
}

/* `error` is the one attribute with text of our choice that clang also puts on a declaration. */
static void read_function_attribute(Function &function)
{
    constexpr StringLiteral CARRIER = "dontcall-error";
    StringRef text = function.getFnAttribute(CARRIER).getValueAsString();
    if (!text.consume_front("stackmap: "))
        return;
    function.removeFnAttr(CARRIER);
    if (text == "leaf")
        function.addFnAttr(LEAF);
    else
        function.setGC(STRATEGY.str());
}

static bool names_type(const Value *value)
{
    return isa<GlobalVariable>(value) &&
           cast<GlobalVariable>(value)->getSection() == "stackmap_types";
}

/* These were marked as used only so that clang would write them. */
static void release_what_header_kept(Module &module)
{
    auto is_from_header = [](const Value *value) {
        value = value->stripPointerCastsAndAliases();
        return names_type(value) || value->getName() == POLL;
    };
    removeFromUsedLists(module, is_from_header);
    for (GlobalAlias &alias : make_early_inc_range(module.aliases())) {
        alias.removeDeadConstantUsers();
        if (is_from_header(&alias)) /* C++ makes one inside extern "C". */
            alias.eraseFromParent();
    }
    if (Function *poll = module.getFunction(POLL))
        poll->removeDeadConstantUsers();
}

static SmallPtrSet<Type *, 4> take_object_types(Module &module)
{
    SmallPtrSet<Type *, 4> types;
    for (GlobalVariable &sample : make_early_inc_range(module.globals())) {
        if (!names_type(&sample))
            continue;
        types.insert(sample.getValueType());
        sample.removeDeadConstantUsers();
        sample.eraseFromParent();
    }
    return types;
}

namespace
{

class ObjectMarker
{
  public:
    explicit ObjectMarker(Job &job) : job(job), types(take_object_types(job.module))
    {
    }

    void mark(Function &function);
    void mark(GlobalVariable &global);

  private:
    Job &job;
    const SmallPtrSet<Type *, 4> types;

    Type *element_of(Type *type) const;
    MDNode *mark_for(Type *element) const;
    const char *fault_of(Type *type) const;
};

/* A stack object's type, if this is one or an array of them. */
Type *ObjectMarker::element_of(Type *type) const
{
    return types.count(type)   ? type
           : type->isArrayTy() ? element_of(type->getArrayElementType())
                               : nullptr;
}

MDNode *ObjectMarker::mark_for(Type *element) const
{
    Constant *size = ConstantInt::get(Type::getInt64Ty(element->getContext()),
                                      job.module.getDataLayout().getTypeAllocSize(element));
    return MDNode::get(element->getContext(), ConstantAsMetadata::get(size));
}

/* clang gives a union the type of one of its members, which says nothing of what it holds. */
const char *ObjectMarker::fault_of(Type *type) const
{
    const auto *fields = dyn_cast<StructType>(type);
    if (types.count(type))
        return "a struct has a stack object in it, which no scan would see; make the struct's type "
               "one too";
    if (fields && fields->hasName() && fields->getName().starts_with("union.") &&
        holds_gc_pointer(type) && !has_tagged_values(job.module))
        return "a union with a GC pointer may hold something else; give its type, or that of the "
               "struct around it, to SM_STACK_OBJECT";
    for (Type *member : type->subtypes()) {
        if (const char *fault = fault_of(member))
            return fault;
    }
    return nullptr;
}

void ObjectMarker::mark(Function &function)
{
    for (Argument &parameter : function.args()) {
        if (parameter.hasByValAttr() && types.count(parameter.getParamByValType()))
            copy_byval_parameter(parameter);
    }
    for (AllocaInst *alloca : find_all<AllocaInst>(function)) {
        Type *element = element_of(alloca->getAllocatedType());
        if (element)
            alloca->setMetadata(STACK_OBJECT, mark_for(element));
        else if (const char *fault = fault_of(alloca->getAllocatedType()))
            job.refuse(*alloca, fault);
    }
    /* A union may go in a register with a pointer's type. Only a struct's parts lack `noundef`. */
    for (CallBase *call : any_of(types, holds_gc_pointer) ? find_all<CallBase>(function)
                                                          : SmallVector<CallBase *>()) {
        for (unsigned i = 0; i < call->arg_size() && is_safepoint(*call); i++) {
            if (holds_gc_pointer(call->getArgOperand(i)->getType()) &&
                !call->paramHasAttr(i, Attribute::NoUndef))
                call->addParamAttr(i, Attribute::get(call->getContext(), NOT_KEPT));
        }
    }
}

void ObjectMarker::mark(GlobalVariable &global)
{
    if (global.isDeclaration() || global.isConstant())
        return;
    if (Type *element = element_of(global.getValueType()))
        global.setMetadata(STACK_OBJECT, mark_for(element));
    else if (const char *fault = fault_of(global.getValueType()))
        job.refuse(global, fault);
}

} // namespace

void read_managed_c(Job &job)
{
    Module &module = job.module;
    if (!take_assembly(module, "this file is managed C"))
        return;
    auto set_flag = [&](StringRef name) { module.addModuleFlag(Module::Error, name, 1); };
    set_flag(MANAGED_C_FLAG);
    if (take_assembly(module, "tagged"))
        set_flag(TAGGED_FLAG);
    if (take_assembly(module, "interior"))
        set_flag(INTERIOR_FLAG);

    release_what_header_kept(module);
    ObjectMarker objects(job);
    for (GlobalVariable &global : module.globals())
        objects.mark(global);
    for (Function &function : module) {
        read_function_attribute(function);
        if (!function.isDeclaration())
            objects.mark(function);
        if (!function.isDeclaration() && uses_gc_pointers(function))
            function.setGC(STRATEGY.str());
    }
}

} // namespace stackmap
