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

static void mark_indirect_calls(Function &function)
{
    for (CallBase *call : find_all<CallBase>(function)) {
        if (call->isIndirectCall() && any_of(call->getFunctionType()->params(), holds_gc_pointer))
            add_attribute(*call, MANAGED_CALLEE);
    }
}

static bool names_type(const Value *value)
{
    return isa<GlobalVariable>(value) &&
           cast<GlobalVariable>(value)->getSection() == "__DATA,stackmap_types";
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
    for (GlobalVariable &pointer : make_early_inc_range(module.globals())) {
        if (!names_type(&pointer))
            continue;
        types.insert(cast<GlobalValue>(pointer.getInitializer())->getValueType());
        pointer.removeDeadConstantUsers();
        pointer.eraseFromParent();
    }
    return types;
}

/* As a base class, a struct has a type without its last padding, such as %struct.V.base.2. */
static bool is_base_form(const StructType &part, const StructType &whole)
{
    auto stem = [](StringRef name) { return name.rtrim("0123456789."); };
    StringRef name = stem(part.hasName() ? part.getName() : "");
    return name.consume_back(".base") && stem(name) == stem(whole.getName()) &&
           whole.elements().take_front(part.getNumElements()) == part.elements();
}

/* With an initialiser, a union has a nameless type of that one member and perhaps padding. */
static bool is_union(const StructType &type)
{
    if (!type.isLiteral())
        return type.getName().starts_with("union.");
    if (type.isPacked() || !type.getNumElements() || type.getNumElements() > 2)
        return false;
    const auto *member = dyn_cast<StructType>(type.elements().front());
    const auto *padding = dyn_cast<ArrayType>(type.elements().back());
    return !(member && member->isLiteral()) &&
           (type.getNumElements() == 1 || (padding && padding->getElementType()->isIntegerTy(8) &&
                                           padding->getNumElements() % WORD == 0));
}

namespace
{

class ObjectMarker
{
  public:
    ObjectMarker(Job &job, bool is_cxx)
        : job(job), types(take_object_types(job.module)), is_cxx(is_cxx)
    {
    }

    void mark(Function &function);
    void mark(GlobalVariable &global);

  private:
    Job &job;
    const SmallPtrSet<Type *, 4> types;
    const bool is_cxx;

    Type *element_of(Type *type) const;
    MDNode *mark_for(Type *element) const;
    const char *fault_of(Type *type, bool is_global) const;
};

/* A stack object's type, if this is one or an array of them, as std::array is too. */
Type *ObjectMarker::element_of(Type *type) const
{
    if (types.count(type))
        return type;
    bool is_wrapper = type->isArrayTy() || (type->isStructTy() && count_members(type) == 1);
    return is_wrapper ? element_of(type->getContainedType(0)) : nullptr;
}

MDNode *ObjectMarker::mark_for(Type *element) const
{
    Constant *size = ConstantInt::get(Type::getInt64Ty(element->getContext()),
                                      job.module.getDataLayout().getTypeAllocSize(element));
    return MDNode::get(element->getContext(), ConstantAsMetadata::get(size));
}

/* clang gives a union the type of one of its members, which says nothing of what it holds. */
const char *ObjectMarker::fault_of(Type *type, bool is_global) const
{
    const auto *fields = dyn_cast<StructType>(type);
    auto is_this = [&](Type *object) {
        return object == type || (fields && isa<StructType>(object) &&
                                  is_base_form(*fields, *cast<StructType>(object)));
    };
    if (any_of(types, is_this))
        return "a struct has a stack object in it, which no scan would see; make the struct's type "
               "one too, and give a global no initialiser";
    if (fields && (is_global || !fields->isLiteral()) && is_union(*fields) &&
        holds_gc_pointer(type) && !has_tagged_values(job.module))
        return "a union with a GC pointer may hold something else; give its type, or that of the "
               "struct around it, to SM_STACK_OBJECT, and give a global no initialiser";
    for (Type *member : type->subtypes()) {
        if (const char *fault = fault_of(member, is_global))
            return fault;
    }
    return nullptr;
}

void ObjectMarker::mark(Function &function)
{
    for (Argument &parameter : function.args()) {
        if (parameter.hasByValAttr() && element_of(parameter.getParamByValType()))
            copy_byval_parameter(parameter);
        Type *result = parameter.getParamStructRetType();
        if (result && (element_of(result) || holds_gc_pointer(result)))
            build_result_in_local(parameter, is_cxx);
    }
    for (AllocaInst *alloca : find_all<AllocaInst>(function)) {
        Type *element = element_of(alloca->getAllocatedType());
        if (element)
            alloca->setMetadata(STACK_OBJECT, mark_for(element));
        else if (const char *fault = fault_of(alloca->getAllocatedType(), false))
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
    if (global.isConstant())
        return;
    if (Type *element = element_of(global.getValueType()))
        global.setMetadata(STACK_OBJECT, mark_for(element));
    else if (const char *fault = fault_of(global.getValueType(), true);
             fault && !global.isDeclaration())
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
    if (take_assembly(module, "callbacks"))
        for_each(module, mark_indirect_calls);

    if (Function *poll =
            module.getFunction(("\1" + POLL).str())) /* As clang spells it for Mach-O. */
        poll->setName(POLL);
    release_what_header_kept(module);
    ObjectMarker objects(job, take_assembly(module, "C++"));
    for (GlobalVariable &global : module.globals())
        objects.mark(global);
    for (Function &function : module) {
        read_function_attribute(function);
        if (function.isDeclaration())
            continue;
        objects.mark(function);
        replace_patterns(function);
        erase_fake_uses(function);
        if (uses_gc_pointers(function))
            function.setGC(STRATEGY.str());
    }
}

} // namespace stackmap
