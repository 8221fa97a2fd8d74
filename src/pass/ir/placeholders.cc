#include "pass/ir/placeholders.h"

namespace stackmap
{

constexpr StringLiteral PLACEHOLDER = "stackmap-placeholder";
constexpr StringLiteral CONVERSION = "stackmap.convert.", THREAD_LOCAL = "stackmap.thread_local";
constexpr StringLiteral PIN = "stackmap.pin", OBJECT_PIN = "stackmap.pin.object";
constexpr StringLiteral OBJECT_READ = "stackmap.read_objects", OBJECT_SIZE = "stackmap-object-size";

static CallInst *call_placeholder(IRBuilder<> &builder, const Twine &name, Type *result,
                                  Value *argument, ModRefInfo access,
                                  MemoryEffects others = MemoryEffects::none())
{
    Module &module = *builder.GetInsertBlock()->getModule();
    auto *callee = cast<Function>(
        module.getOrInsertFunction(name.str(), result, argument->getType()).getCallee());
    if (!callee->hasFnAttribute(PLACEHOLDER)) {
        for (auto kind : {Attribute::NoUnwind, Attribute::WillReturn, Attribute::NoSync,
                          Attribute::NoFree, Attribute::NoCallback})
            callee->addFnAttr(kind);
        callee->setMemoryEffects(MemoryEffects::inaccessibleMemOnly(access) | others);
        callee->addFnAttr(PLACEHOLDER);
        callee->addFnAttr(LEAF);
        callee->addFnAttr("call-inline-cost", "0");
    }
    return builder.CreateCall(callee, argument);
}

static Value *argument_if_called(const Value *value, StringRef start_of_name)
{
    const auto *call = dyn_cast<CallInst>(value);
    const Function *callee = call && call->arg_size() == 1 ? call->getCalledFunction() : nullptr;
    return callee && callee->getName().starts_with(start_of_name) ? call->getArgOperand(0)
                                                                  : nullptr;
}

static std::string short_name(const Type *type)
{
    if (const auto *lanes = dyn_cast<VectorType>(type))
        return (isa<ScalableVectorType>(type) ? "nxv" : "v") +
               std::to_string(lanes->getElementCount().getKnownMinValue()) +
               short_name(lanes->getElementType());
    return type->isPointerTy() ? "p" + std::to_string(type->getPointerAddressSpace())
                               : "i" + std::to_string(type->getIntegerBitWidth());
}

/* What a front end writes as a constant never moves. */
Value *convert(IRBuilder<> &builder, Value *value, Type *type)
{
    if (isa<Constant>(value))
        return plain_cast(builder, value, type);
    return call_placeholder(builder,
                            CONVERSION + short_name(value->getType()) + "." + short_name(type),
                            type, value, ModRefInfo::Ref);
}

Value *source_of_conversion(const Value *value)
{
    return argument_if_called(value, CONVERSION);
}

bool is_conversion_to_gc(const Value *value)
{
    const Value *source = is_gc_pointer(value->getType()) ? source_of_conversion(value) : nullptr;
    return source && !is_gc_pointer(source->getType());
}

bool is_conversion_from_gc(const Value *value)
{
    return !is_gc_pointer(value->getType()) && source_of_conversion(value);
}

bool is_fence(const Value *value)
{
    const Value *source = source_of_conversion(value);
    return source && source->getType() == value->getType();
}

/* LLVM does not assume that null is the same in two address spaces. */
Value *plain_cast(IRBuilder<> &builder, Value *value, Type *type)
{
    if (isa<Constant>(value) && cast<Constant>(value)->isNullValue())
        return Constant::getNullValue(type);
    return value->getType()->isPtrOrPtrVectorTy() ? builder.CreatePointerCast(value, type)
                                                  : builder.CreateIntToPtr(value, type);
}

bool is_plain_cast(const Instruction &instruction)
{
    return isa<CastInst>(instruction) && is_gc_pointer(instruction.getType()) !=
                                             is_gc_pointer(instruction.getOperand(0)->getType());
}

/* Only a call that writes memory keeps LLVM from marking later calls `tail`. */
static CallInst *add_pin(Value &memory, const Twine &name)
{
    Instruction *place = place_after(memory);
    while (isa<AllocaInst>(place))
        place = place->getNextNode();
    IRBuilder<> builder(place);
    CallInst *call =
        call_placeholder(builder, name, builder.getVoidTy(), &memory, ModRefInfo::ModRef);
    call->addFnAttr(Attribute::NoMerge);
    return call;
}

void pin(Value &memory)
{
    if (!is_pinned(memory))
        add_pin(memory, PIN + "." + short_name(memory.getType()));
}

void pin_as_stack_object(AllocaInst &alloca, uint64_t size_of_each)
{
    if (!is_stack_object(alloca))
        add_attribute(*add_pin(alloca, OBJECT_PIN), OBJECT_SIZE, std::to_string(size_of_each));
}

uint64_t pinned_object_size(const AllocaInst &alloca)
{
    uint64_t size = 0;
    for (const User *user : alloca.users()) {
        if (argument_if_called(user, OBJECT_PIN))
            cast<CallInst>(user)->getFnAttr(OBJECT_SIZE).getValueAsString().getAsInteger(10, size);
    }
    return size;
}

void unpin(Value &memory)
{
    for (User *user : make_early_inc_range(memory.users())) {
        if (is_pin(user))
            cast<Instruction>(user)->eraseFromParent();
    }
}

bool is_pin(const Value *value)
{
    return argument_if_called(value, PIN);
}

bool is_pinned(const Value &memory)
{
    return any_of(memory.users(), is_pin);
}

bool is_stack_object(const AllocaInst &alloca)
{
    return any_of(alloca.users(),
                  [](const User *user) { return argument_if_called(user, OBJECT_PIN); });
}

/* The placeholder claims to write the hidden memory, or LLVM would delete it as unused. */
void read_stack_objects(Instruction *place)
{
    IRBuilder<> builder(place);
    call_placeholder(builder, OBJECT_READ, builder.getVoidTy(), builder.getFalse(),
                     ModRefInfo::ModRef, MemoryEffects::readOnly());
}

Value *hide_thread_local(IRBuilder<> &builder, GlobalValue &variable)
{
    CallInst *call = call_placeholder(builder, THREAD_LOCAL + "." + short_name(variable.getType()),
                                      variable.getType(), &variable, ModRefInfo::Ref);
    call->addFnAttr(Attribute::NoMerge);
    return call;
}

GlobalValue *hidden_thread_local(const Value *value)
{
    return dyn_cast_or_null<GlobalValue>(argument_if_called(value, THREAD_LOCAL));
}

bool is_poll(const Instruction &instruction)
{
    return isa<CallInst>(instruction) && cast<CallInst>(instruction).hasFnAttr(POLL_CALL);
}

bool is_placeholder(const Value *value)
{
    return isa<CallInst>(value) && cast<CallInst>(value)->hasFnAttr(PLACEHOLDER);
}

void erase_unused_placeholders(Module &module)
{
    for (Function &function : make_early_inc_range(module)) {
        if (function.use_empty() && function.hasFnAttribute(PLACEHOLDER))
            function.eraseFromParent();
    }
}

} // namespace stackmap
