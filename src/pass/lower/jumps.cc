/*
 * Keeps as jumps the tail calls that LLVM would have made jumps. Each becomes `musttail`, for which
 * the caller and the callee must have one prototype. Where both pass all in registers they can be
 * given one, since a register that a function does not read may hold anything.
 */
#include "pass/ir/placeholders.h"
#include "pass/ir/tail_calls.h"
#include "pass/lower/lower.h"

namespace stackmap
{
namespace
{

bool passes_plainly(const AttributeList &attributes)
{
    return none_of(
        ArrayRef<Attribute::AttrKind>({Attribute::StructRet, Attribute::Nest, Attribute::SwiftSelf,
                                       Attribute::SwiftAsync, Attribute::StackAlignment}),
        [&](auto kind) { return attributes.hasAttrSomewhere(kind); });
}

/*
 * Parameters that are all in registers: so many words, and then these others. Where words and
 * floats take turns at one row of registers, each keeps its place among the others.
 */
struct SharedPrototype {
    const Target &target;
    unsigned words = 0;
    SmallVector<Type *> others = {};

    bool is_put_first(const Type *type) const;
    bool make_room_for(const FunctionType *type);
    FunctionType *type_returning(Type *result) const;
};

bool SharedPrototype::is_put_first(const Type *type) const
{
    return target.float_registers && is_word(type);
}

bool SharedPrototype::make_room_for(const FunctionType *type)
{
    SmallVector<Type *> own;
    for (Type *parameter : type->params()) {
        if (!is_put_first(parameter))
            own.push_back(is_word(parameter) ? Type::getInt64Ty(type->getContext()) : parameter);
    }
    auto own_words = static_cast<unsigned>(type->getNumParams() - own.size());
    size_t common = std::min(others.size(), own.size());
    if (own_words > target.word_registers ||
        own.size() > (target.float_registers ? target.float_registers : target.word_registers) ||
        !all_of(own, is_word_or_float) ||
        ArrayRef(others).take_front(common) != ArrayRef(own).take_front(common))
        return false;
    words = std::max(words, own_words);
    others.append(own.begin() + common, own.end());
    return true;
}

FunctionType *SharedPrototype::type_returning(Type *result) const
{
    SmallVector<Type *> parameters(words, Type::getInt64Ty(result->getContext()));
    append_range(parameters, others);
    return FunctionType::get(result, parameters, false);
}

/* Where each of a function's own parameters is in the shared prototype. */
unsigned place_in(const SharedPrototype &shared, const FunctionType *own, unsigned parameter)
{
    auto is_first = [&](const Type *type) { return shared.is_put_first(type); };
    auto words_before =
        static_cast<unsigned>(count_if(own->params().take_front(parameter), is_first));
    return is_first(own->getParamType(parameter)) ? words_before
                                                  : shared.words + parameter - words_before;
}

Value *change_type(IRBuilder<> &builder, Value *value, Type *type, bool is_signed = false)
{
    if (is_gc_pointer(value->getType()) != is_gc_pointer(type))
        return convert(builder, value, type);
    return type->isIntegerTy() && value->getType()->isIntegerTy()
               ? builder.CreateIntCast(value, type, is_signed)
               : builder.CreateBitOrPointerCast(value, type);
}

CallInst &call_with_type(CallInst &call, FunctionType *type, ArrayRef<Value *> arguments)
{
    auto *made = cast<CallInst>(call_in_place_of(call, {type, call.getCalledOperand()}, arguments));
    made->setCallingConv(call.getCallingConv());
    made->setTailCall();
    if (!call.use_empty())
        call.replaceAllUsesWith(made->getType() == call.getType()
                                    ? static_cast<Value *>(made)
                                    : PoisonValue::get(call.getType()));
    return *made;
}

void jump_with_prototype(CallInst &call, const SharedPrototype &shared)
{
    FunctionType *type = call.getFunction()->getFunctionType();
    SmallVector<Value *> arguments;
    for (Type *parameter : type->params())
        arguments.push_back(PoisonValue::get(parameter));
    IRBuilder<> builder(&call);
    for (unsigned i = 0; i < call.arg_size(); i++) {
        Value *&place = arguments[place_in(shared, call.getFunctionType(), i)];
        place = change_type(builder, call.getArgOperand(i), place->getType(),
                            call.paramHasAttr(i, Attribute::SExt));
    }
    CallInst &made = call_with_type(call, type, arguments);
    call.eraseFromParent();
    make_jump(made);
}

/* A result that nobody reads is left in its registers. */
void jump_as_it_is(CallInst &call)
{
    Type *result = call.getFunction()->getReturnType();
    if (call.getType() == result)
        return make_jump(call);
    CallInst &made =
        call_with_type(call, FunctionType::get(result, call.getFunctionType()->params(), false),
                       SmallVector<Value *>(call.args()));
    for (unsigned i = 0; i < call.arg_size(); i++) {
        for (Attribute attribute : passing_attributes(call, i))
            made.addParamAttr(i, attribute);
    }
    call.eraseFromParent();
    make_jump(made);
}

bool should_jump(const CallInst &call, const Target &target)
{
    if (!needs_record(call) || !may_become_jump(call, target))
        return false;
    const Function &caller = *call.getFunction();
    if (pops_arguments(call.getCallingConv()))
        return !target.grows_arguments(call) || !(target.faults.loses_arguments_in_growing_jump ||
                                                  target.faults.omits_room_for_growing_jump);
    bool must_keep_arguments =
        any_of(call.getFunctionType()->params(), holds_gc_pointer) && !calls_managed_code(call);
    return (caller.getCallingConv() == CallingConv::C ||
            caller.getCallingConv() == CallingConv::Fast ||
            caller.getCallingConv() == CallingConv::GHC) &&
           !must_keep_arguments && passes_plainly(call.getAttributes()) &&
           passes_plainly(caller.getAttributes());
}

bool has_callers_parameters(const CallInst *call)
{
    return pops_arguments(call->getCallingConv()) ||
           call->getFunctionType()->params() == call->getFunction()->getFunctionType()->params();
}

Function &give_shared_prototype(Job &job, Function &function, const SharedPrototype &shared)
{
    FunctionType *own = function.getFunctionType();
    Function &widened = move_body(
        function, shared.type_returning(own->getReturnType()),
        [&](IRBuilder<> &builder, Argument &old, Function &made) {
            return change_type(builder, made.getArg(place_in(shared, own, old.getArgNo())),
                               old.getType());
        });
    widened.takeName(&function);
    function.replaceAllUsesWith(&widened);
    job.erase(function);
    return widened;
}

/* The code generator gives up on a jump whose result has other attributes than its caller's. */
void match_result_attributes(Function &function)
{
    LLVMContext &context = function.getContext();
    for (CallInst *jump : find_all<CallInst>(function, is_jump))
        jump->setAttributes(
            jump->getAttributes()
                .removeAttributesAtIndex(context, AttributeList::ReturnIndex)
                .addRetAttributes(context,
                                  AttrBuilder(context, function.getAttributes().getRetAttrs())));
}

} // namespace

Function &make_jumps(Job &job, Function &function)
{
    SmallVector<CallInst *> calls = find_all<CallInst>(
        function, [&](const CallInst &call) { return should_jump(call, job.target); });
    if (any_of(instructions(function), returns_twice))
        calls.clear();

    SharedPrototype shared = {job.target};
    bool can_share = function.getCallingConv() != CallingConv::GHC &&
                     shared.make_room_for(function.getFunctionType());
    erase_if(calls, [&](const CallInst *call) {
        return !has_callers_parameters(call) &&
               !(can_share && shared.make_room_for(call->getFunctionType()));
    });
    Function *jumping = &function;
    if (all_of(calls, has_callers_parameters)) {
        for (CallInst *call : calls)
            jump_as_it_is(*call);
    } else {
        append_range(calls, find_all<CallInst>(function, is_jump));
        jumping = &give_shared_prototype(job, function, shared);
        for (CallInst *call : calls)
            jump_with_prototype(*call, shared);
    }
    match_result_attributes(*jumping);
    return *jumping;
}

} // namespace stackmap
