/* The functions that lowering adds to a module. */
#include "pass/lower/lower.h"

namespace stackmap
{

Function *add_helper(Function &like, FunctionType *type, const Twine &name)
{
    Function *helper = Function::Create(type, GlobalValue::InternalLinkage, name, like.getParent());
    for (const char *setting :
         {"target-cpu", "target-features", "min-legal-vector-width", "sign-return-address",
          "sign-return-address-key", "branch-target-enforcement", "frame-pointer",
          HAS_SCALABLE_VECTORS.data()}) {
        if (like.hasFnAttribute(setting))
            helper->addFnAttr(like.getFnAttribute(setting));
    }
    helper->addFnAttr(Attribute::NoInline);
    helper->setUWTableKind(UWTableKind::Default);
    set_progress(*helper, Progress::FINISHED);
    BasicBlock::Create(like.getContext(), "", helper);
    return helper;
}

Function &move_body(Function &old, FunctionType *type, NewArgument new_argument)
{
    Function &made = *Function::Create(type, old.getLinkage(), old.getAddressSpace());
    old.getParent()->getFunctionList().insert(old.getIterator(), &made);
    made.copyAttributesFrom(&old);
    made.setComdat(old.getComdat());
    if (type != old.getFunctionType())
        made.setAttributes(AttributeList::get(old.getContext(), old.getAttributes().getFnAttrs(),
                                              old.getAttributes().getRetAttrs(), {}));
    made.copyMetadata(&old, 0);
    old.clearMetadata();
    made.splice(made.begin(), &old);

    IRBuilder<> builder(start_of(made));
    builder.SetCurrentDebugLocation({});
    for (Argument &argument : old.args())
        argument.replaceAllUsesWith(new_argument(builder, argument, made));
    return made;
}

Function &move_to_local_body(Function &function)
{
    Function &body = move_body(
        function, function.getFunctionType(),
        [](IRBuilder<> &, Argument &old, Function &made) { return made.getArg(old.getArgNo()); });
    body.setName(function.getName() + ".body");
    body.setDLLStorageClass(GlobalValue::DefaultStorageClass);
    body.setLinkage(GlobalValue::InternalLinkage);
    body.setComdat(nullptr);
    function.replaceUsesWithIf(&body,
                               [](const Use &use) { return isa<BlockAddress>(use.getUser()); });

    IRBuilder<> builder(BasicBlock::Create(function.getContext(), "", &function));
    CallInst *call =
        builder.CreateCall(&body, SmallVector<Value *>(make_pointer_range(function.args())));
    call->setCallingConv(body.getCallingConv());
    call->setAttributes(body.getAttributes().removeFnAttributes(body.getContext()));
    builder.CreateRet(call->getType()->isVoidTy() ? nullptr : call);
    function.clearGC();
    set_progress(function, Progress::FINISHED);
    return body;
}

} // namespace stackmap
