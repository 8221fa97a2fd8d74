/* Keeps a frame's chain, which format/pass_output.h describes. */
#include "format/pass_output.h"
#include "pass/ir/placeholders.h"
#include "pass/lower/lower.h"

namespace stackmap
{
namespace
{

/*
 * A scan reads only the sm_chain_link. A word after it leads to the next newer link, if there is
 * one. The head has such a word too, for the oldest.
 */
constexpr uint64_t NEWER = sizeof(sm_chain_link);

Type *link_type(LLVMContext &context)
{
    return ArrayType::get(Type::getInt64Ty(context), NEWER / WORD + 1);
}

class Chain
{
  public:
    AllocaInst *const head;

    explicit Chain(Function &function);
    void link(AllocaInst &alloca);
    void unlink_before(IntrinsicInst &restore);
    void relink_after(CallBase &setjmp);

  private:
    Function &function;
    Type *const word;
    Instruction *start; /* The static allocas are linked here, and so are the oldest. */
    Function *unlinker = nullptr, *relinker = nullptr;

    void add_link(IRBuilder<> &builder, AllocaInst &alloca, Run run, Value *count,
                  bool has_objects);
};

Chain::Chain(Function &function)
    : head(add_alloca(function, link_type(function.getContext()))), function(function),
      word(Type::getInt64Ty(function.getContext())), start(head)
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

Value *link_at(IRBuilder<> &builder, Value *head, Value *distance)
{
    return builder.CreateGEP(builder.getInt8Ty(), head, distance);
}

/* A variable alloca's link is one too, even in the entry block, so that both are freed together. */
void Chain::add_link(IRBuilder<> &builder, AllocaInst &alloca, Run run, Value *count,
                     bool has_objects)
{
    Type *type = head->getAllocatedType();
    Value *link = alloca.isStaticAlloca()
                      ? add_alloca(function, type)
                      : builder.CreateAlloca(type, opaque_copy(builder, builder.getInt64(1)));
    auto distance_to = [&](Value *place) {
        return builder.CreateSub(builder.CreatePtrToInt(place, word),
                                 builder.CreatePtrToInt(head, word));
    };
    auto set = [&](uint64_t offset, Value *value) {
        builder.CreateStore(value, field_at(builder, link, offset), true);
    };
    Value *older = builder.CreateLoad(word, head, true);
    builder.CreateStore(distance_to(link), field_at(builder, link_at(builder, head, older), NEWER),
                        true);
    set(offsetof(sm_chain_link, older), older);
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

/* A helper that takes the head and a stack pointer, and drops the links that lie below that. */
struct Cutter {
    Function *const function;
    Value *const head, *const limit;
    IRBuilder<> builder;

    Cutter(Function &like, const Twine &name)
        : function(add_helper(like, type_in(like.getContext()), name)), head(function->getArg(0)),
          limit(function->getArg(1)), builder(&function->getEntryBlock())
    {
    }

    static FunctionType *type_in(LLVMContext &context)
    {
        Type *pointer = PointerType::getUnqual(context);
        return FunctionType::get(Type::getVoidTy(context), {pointer, pointer}, false);
    }

    BasicBlock *add_block() const
    {
        return BasicBlock::Create(function->getContext(), "", function);
    }

    Value *read(Value *distance, uint64_t field)
    {
        return builder.CreateLoad(builder.getInt64Ty(),
                                  field_at(builder, link_at(builder, head, distance), field));
    }

    Value *newest()
    {
        return builder.CreateLoad(builder.getInt64Ty(), head);
    }

    Value *is_freed(Value *distance)
    {
        return builder.CreateICmpULT(link_at(builder, head, distance), limit);
    }
};

Function *make_cutter_from_newest(Function &like)
{
    Cutter cutter(like, "stackmap.unlink");
    IRBuilder<> &builder = cutter.builder;
    BasicBlock *look = cutter.add_block(), *drop = cutter.add_block(), *done = cutter.add_block();
    builder.CreateBr(look);

    builder.SetInsertPoint(look);
    Value *newest = cutter.newest();
    builder.CreateCondBr(cutter.is_freed(newest), drop, done);

    builder.SetInsertPoint(drop);
    builder.CreateStore(cutter.read(newest, offsetof(sm_chain_link, older)), cutter.head);
    builder.CreateBr(look);
    IRBuilder<>(done).CreateRetVoid();
    return cutter.function;
}

/* longjmp has freed the links already, so this reads only those that stay. */
Function *make_cutter_from_oldest(Function &like)
{
    Cutter cutter(like, "stackmap.relink");
    IRBuilder<> &builder = cutter.builder;
    BasicBlock *entry = builder.GetInsertBlock(), *look = cutter.add_block(),
               *done = cutter.add_block();
    builder.CreateCondBr(cutter.is_freed(cutter.newest()), look, done);

    builder.SetInsertPoint(look);
    PHINode *kept = builder.CreatePHI(builder.getInt64Ty(), 2);
    builder.CreateStore(kept, cutter.head);
    Value *newer = cutter.read(kept, NEWER);
    builder.CreateCondBr(cutter.is_freed(newer), done, look);
    kept->addIncoming(builder.getInt64(0), entry);
    kept->addIncoming(newer, look);
    IRBuilder<>(done).CreateRetVoid();
    return cutter.function;
}

void Chain::unlink_before(IntrinsicInst &restore)
{
    unlinker = unlinker ? unlinker : make_cutter_from_newest(function);
    add_attribute(*IRBuilder<>(&restore).CreateCall(unlinker, {head, restore.getArgOperand(0)}),
                  LEAF);
}

/* Only the stack pointer tells which run of this call a longjmp has come back to. */
void Chain::relink_after(CallBase &setjmp)
{
    relinker = relinker ? relinker : make_cutter_from_oldest(function);
    IRBuilder<> builder(place_after(setjmp));
    Value *limit = builder.CreateIntrinsic(head->getType(), Intrinsic::stacksave, {});
    add_attribute(*builder.CreateCall(relinker, {head, limit}), LEAF);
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
            chain.relink_after(*call);
    }
    return chain.head;
}

} // namespace stackmap
