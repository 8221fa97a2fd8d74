/* Keeps a frame's chain, which format/pass_output.h describes. */
#include "format/pass_output.h"
#include "pass/ir/placeholders.h"
#include "pass/lower/lower.h"

namespace stackmap
{
namespace
{

class Chain
{
  public:
    AllocaInst *const head;

    explicit Chain(Function &function);
    void link(AllocaInst &alloca);
    void unlink_before(IntrinsicInst &restore);
    void restore_after(CallBase &setjmp);

  private:
    Function &function;
    Type *const word;
    Instruction *start; /* The static allocas are linked here, and so are the oldest. */
    Function *unlinker = nullptr;

    void add_link(IRBuilder<> &builder, AllocaInst &alloca, Run run, Value *count,
                  bool has_objects);
    Function *make_unlinker() const;
};

Chain::Chain(Function &function)
    : head(add_alloca(function, Type::getInt64Ty(function.getContext()))), function(function),
      word(head->getAllocatedType()), start(head)
{
    head->setName("chain");
    while (isa<AllocaInst>(start) && cast<AllocaInst>(start)->isStaticAlloca())
        start = start->getNextNode();
    IRBuilder<> builder(start);
    builder.CreateStore(builder.getInt64(0), head, true);
    start = builder.CreateIntrinsic(Intrinsic::donothing, ArrayRef<Type *>(), {});
}

Value *field_at(IRBuilder<> &builder, Value *start, uint64_t offset)
{
    return builder.CreateConstGEP1_64(builder.getInt8Ty(), start, offset);
}

void Chain::add_link(IRBuilder<> &builder, AllocaInst &alloca, Run run, Value *count,
                     bool has_objects)
{
    Type *type = ArrayType::get(word, sizeof(sm_chain_link) / WORD);
    Value *link = builder.GetInsertBlock()->isEntryBlock() ? add_alloca(function, type)
                                                           : builder.CreateAlloca(type);
    auto distance_to = [&](Value *place) {
        return builder.CreateSub(builder.CreatePtrToInt(place, word),
                                 builder.CreatePtrToInt(head, word));
    };
    auto set = [&](uint64_t offset, Value *value) {
        builder.CreateStore(value, field_at(builder, link, offset), true);
    };
    set(offsetof(sm_chain_link, older), builder.CreateLoad(word, head, true));
    set(offsetof(sm_chain_link, run.first), distance_to(field_at(builder, &alloca, run.offset)));
    set(offsetof(sm_chain_link, run.count), count);
    set(offsetof(sm_chain_link, run.stride), builder.getInt32(run.stride));
    set(offsetof(sm_chain_link, run.has_objects), builder.getInt32(has_objects));
    builder.CreateStore(distance_to(link), head, true);
}

/* It is listed until its memory goes, so it must hold good roots for as long. */
void Chain::link(AllocaInst &alloca)
{
    for (IntrinsicInst *marker : MemoryUses(alloca).lifetime_markers) {
        if (marker->getIntrinsicID() == Intrinsic::lifetime_end)
            clear(alloca, {}, marker);
        marker->eraseFromParent();
    }
    alloca.setMetadata(CHAINED, MDNode::get(function.getContext(), {}));
    alloca.setAlignment(std::max(alloca.getAlign(), Align(WORD)));
    if (alloca.isStaticAlloca())
        move_to_entry(alloca);
    IRBuilder<> builder(alloca.isStaticAlloca() ? start : alloca.getNextNode());
    clear(alloca, {}, &*builder.GetInsertPoint());

    Value *size = size_of(builder, alloca);
    if (is_stack_object(alloca)) {
        uint64_t each = pinned_object_size(alloca);
        return add_link(
            builder, alloca, {0, 1, each ? each : WORD},
            each ? builder.CreateUDiv(size, builder.getInt64(each)) : builder.getInt64(1), true);
    }
    /* Each run of a huge array goes on to its end, so it has as many slots as fit in this one. */
    bool is_fixed = isa<Constant>(size);
    for (const Run &run : possible_runs_of(alloca)) {
        Value *fitting = builder.CreateUDiv(
            builder.CreateAdd(size, builder.getInt64(run.stride - 1 - run.offset)),
            builder.getInt64(run.stride));
        add_link(builder, alloca, run,
                 is_fixed && !cast<Constant>(size)->isNullValue() ? builder.getInt64(run.count)
                                                                  : fitting,
                 false);
    }
}

/* It takes the head and a stack pointer, and drops each link that lies below that, or whose run
 * does. */
Function *Chain::make_unlinker() const
{
    LLVMContext &context = function.getContext();
    Type *pointer = head->getType();
    Function *made =
        add_helper(function, FunctionType::get(Type::getVoidTy(context), {pointer, pointer}, false),
                   "stackmap.unlink");
    Value *own_head = made->getArg(0), *limit = made->getArg(1);
    BasicBlock *loop = BasicBlock::Create(context, "", made),
               *look = BasicBlock::Create(context, "", made),
               *drop = BasicBlock::Create(context, "", made),
               *done = BasicBlock::Create(context, "", made);
    IRBuilder<> builder(&made->getEntryBlock());
    auto follow = [&](Value *distance) {
        return builder.CreateGEP(builder.getInt8Ty(), own_head, distance);
    };
    builder.CreateBr(loop);

    builder.SetInsertPoint(loop);
    Value *newest = builder.CreateLoad(word, own_head), *link = follow(newest);
    builder.CreateCondBr(builder.CreateIsNull(newest), done, look);

    builder.SetInsertPoint(look);
    Value *first = follow(
        builder.CreateLoad(word, field_at(builder, link, offsetof(sm_chain_link, run.first))));
    builder.CreateCondBr(
        builder.CreateOr(builder.CreateICmpULT(link, limit), builder.CreateICmpULT(first, limit)),
        drop, done);

    builder.SetInsertPoint(drop);
    builder.CreateStore(builder.CreateLoad(word, link), own_head);
    builder.CreateBr(loop);
    IRBuilder<>(done).CreateRetVoid();
    return made;
}

void Chain::unlink_before(IntrinsicInst &restore)
{
    unlinker = unlinker ? unlinker : make_unlinker();
    add_attribute(*IRBuilder<>(&restore).CreateCall(unlinker, {head, restore.getArgOperand(0)}),
                  LEAF);
}

/* longjmp frees what was allocated since. */
void Chain::restore_after(CallBase &setjmp)
{
    IRBuilder<> builder(&setjmp);
    AllocaInst *saved = add_alloca(function, word);
    builder.CreateStore(builder.CreateLoad(word, head, true), saved, true);
    builder.SetInsertPoint(place_after(setjmp));
    builder.CreateStore(builder.CreateLoad(word, saved, true), head, true);
}

} // namespace

AllocaInst *make_chain(Function &function, ArrayRef<AllocaInst *> allocas)
{
    Chain chain(function);
    for (AllocaInst *alloca : allocas)
        chain.link(*alloca);
    for (CallBase *call : find_all<CallBase>(function)) {
        if (call->getIntrinsicID() == Intrinsic::stackrestore)
            chain.unlink_before(*cast<IntrinsicInst>(call));
        else if (returns_twice(*call))
            chain.restore_after(*call);
    }
    return chain.head;
}

} // namespace stackmap
