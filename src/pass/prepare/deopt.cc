/* A record has one location for each deopt value, so a struct stands there as its members. */
#include "pass/prepare/prepare.h"

namespace stackmap
{

static bool has_members(const Value *value)
{
    return value->getType()->isAggregateType() || is_odd_vector(value->getType());
}

static void append_members(IRBuilder<> &builder, Value *value, std::vector<Value *> &flat)
{
    Type *type = value->getType();
    if (!has_members(value))
        return flat.push_back(value);
    auto *lanes = dyn_cast<FixedVectorType>(type);
    for (unsigned i = 0; i < (lanes ? lanes->getNumElements() : count_members(type)); i++)
        append_members(builder,
                       lanes ? builder.CreateExtractElement(value, i)
                             : builder.CreateExtractValue(value, i),
                       flat);
}

void flatten_deopt_values(Function &function)
{
    for (CallBase *call : find_all<CallBase>(function)) {
        auto written = call->getOperandBundle(LLVMContext::OB_deopt);
        if (!written || none_of(written->Inputs, has_members))
            continue;
        IRBuilder<> builder(call);
        std::vector<Value *> flat;
        for (Value *value : written->Inputs)
            append_members(builder, value, flat);
        CallBase *made = builder.Insert(CallBase::Create(call, OperandBundleDef("deopt", flat)));
        made->copyMetadata(*call);
        replace_instruction(*call, made);
    }
}

} // namespace stackmap
