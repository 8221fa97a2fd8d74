/*
 * The rival: a plug-in that turns the pass's statepoints into a shadow stack, so that it has all of
 * the pass's leaves, jumps and dead roots. A frame is linked only around calls that have roots, so
 * a path without one costs nothing. Calls in one block share the link, and store no root twice.
 */
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Module.h>
#include <llvm/IR/Statepoint.h>
#include <llvm/Passes/PassBuilder.h>
#include <llvm/Passes/PassPlugin.h>

#include "format/pass_output.h"

using namespace llvm;

namespace
{

class Shadower
{
  public:
    explicit Shadower(Function &function);
    void convert();

  private:
    Function &function;
    IRBuilder<> builder;
    Type *const pointer;
    GlobalVariable *const top;
    AllocaInst *const frame; /* The older frame, a count, and the entries. */
    size_t slot_count = 0, most_roots = 0;
    bool is_always_linked = false;

    Value *word(size_t number);
    Value *root(size_t number);
    void link();
    void unlink();
    void set_count(size_t roots);
    void link_for_whole_call();
    void make_plain_call(GCStatepointInst &statepoint);
    void convert(BasicBlock &block);
};

Shadower::Shadower(Function &function)
    : function(function), builder(function.getContext()), pointer(builder.getPtrTy()),
      top(cast<GlobalVariable>(function.getParent()->getOrInsertGlobal("shadow_top", pointer))),
      frame(IRBuilder<>(&function.front().front()).CreateAlloca(pointer))
{
    top->setVisibility(GlobalValue::HiddenVisibility);
}

Value *Shadower::word(size_t number)
{
    return builder.CreateConstGEP1_64(pointer, frame, number);
}

Value *Shadower::root(size_t number)
{
    return word(2 + slot_count + number);
}

void Shadower::link()
{
    builder.CreateStore(builder.CreateLoad(pointer, top), frame);
    builder.CreateStore(frame, top);
}

void Shadower::unlink()
{
    builder.CreateStore(builder.CreateLoad(pointer, frame), top);
}

void Shadower::set_count(size_t roots)
{
    builder.CreateStore(builder.getInt64(slot_count + roots), word(1));
}

SetVector<std::pair<Value *, uint64_t>> slots_of(Function &function)
{
    SetVector<std::pair<Value *, uint64_t>> slots;
    for (Instruction &at : instructions(function)) {
        auto *statepoint = dyn_cast<GCStatepointInst>(&at);
        ArrayRef<Use> runs = statepoint
                                 ? ArrayRef(statepoint->deopt_begin(), statepoint->deopt_end())
                                 : ArrayRef<Use>();
        for (; runs.size() > SM_TRAILER_LOCATIONS; runs = runs.drop_front(SM_RUN_LOCATIONS)) {
            auto number = [&](int i) { return cast<ConstantInt>(runs[i])->getZExtValue(); };
            for (uint64_t i = 0; i < number(2); i++)
                slots.insert({runs[0], number(1) + i * number(3)});
        }
    }
    return slots;
}

/* A function with slots or a landing pad needs this. A slot's entry is its address plus 2. */
void Shadower::link_for_whole_call()
{
    auto slots = slots_of(function);
    if (slots.empty() && none_of(function, [](BasicBlock &block) { return block.isLandingPad(); }))
        return;
    is_always_linked = true;
    builder.SetInsertPoint(&*function.front().getFirstNonPHIOrDbgOrAlloca());
    SmallPtrSet<Value *, 8> allocas;
    for (auto [alloca, offset] : slots) {
        allocas.insert(alloca);
        Value *slot = builder.CreateConstGEP1_64(builder.getInt8Ty(), alloca, offset);
        builder.CreateStore(Constant::getNullValue(pointer), slot);
        builder.CreateStore(builder.CreateConstGEP1_64(builder.getInt8Ty(), slot, 2), root(0));
        slot_count++;
    }
    set_count(0);
    link();
    for (Instruction &at : make_early_inc_range(instructions(function))) {
        if (at.isLifetimeStartOrEnd() && allocas.count(at.getOperand(1))) {
            at.eraseFromParent();
        } else if (isa<LandingPadInst>(at)) {
            IRBuilder<>(at.getNextNode()).CreateStore(frame, top);
        } else if (isa<ReturnInst>(at)) {
            Instruction *jump = at.getParent()->getTerminatingMustTailCall();
            builder.SetInsertPoint(jump ? jump : &at);
            unlink();
        }
    }
}

void Shadower::make_plain_call(GCStatepointInst &statepoint)
{
    builder.SetInsertPoint(&statepoint);
    FunctionCallee callee(
        cast<FunctionType>(statepoint.getParamElementType(GCStatepointInst::CalledFunctionPos)),
        statepoint.getActualCalledOperand());
    SmallVector<Value *> arguments(statepoint.actual_args());
    CallBase *call;
    if (auto *invoke = dyn_cast<InvokeInst>(&statepoint))
        call = builder.CreateInvoke(callee, invoke->getNormalDest(), invoke->getUnwindDest(),
                                    arguments);
    else
        call = builder.CreateCall(callee, arguments);
    call->setCallingConv(statepoint.getCallingConv());
    for (unsigned i = 0; i < arguments.size(); i++) {
        for (Attribute attribute :
             statepoint.getAttributes().getParamAttrs(GCStatepointInst::CallArgsBeginPos + i))
            call->addParamAttr(i, attribute);
    }
    for (Attribute attribute : statepoint.getAttributes().getFnAttrs())
        call->addFnAttr(attribute);
    for (User *result : make_early_inc_range(statepoint.users())) {
        result->replaceAllUsesWith(call);
        cast<Instruction>(result)->eraseFromParent();
    }
    statepoint.eraseFromParent();
}

void Shadower::convert(BasicBlock &block)
{
    SmallVector<GCStatepointInst *> statepoints;
    for (Instruction &at : block) {
        if (auto *statepoint = dyn_cast<GCStatepointInst>(&at))
            statepoints.push_back(statepoint);
    }
    SmallVector<Value *> pushed; /* Each as it was last loaded. */
    bool is_linked = is_always_linked;
    for (GCStatepointInst *statepoint : statepoints) {
        std::vector<const GCRelocateInst *> moves = statepoint->getGCRelocates();
        SetVector<Value *> live;
        for (const GCRelocateInst *move : moves)
            live.insert(move->getBasePtr());
        SmallVector<Value *> roots(live.size());
        for (size_t i = 0; i < std::min(pushed.size(), roots.size()); i++)
            roots[i] = live.remove(pushed[i]) ? pushed[i] : nullptr;

        builder.SetInsertPoint(statepoint);
        for (size_t i = 0; i < roots.size(); i++) {
            if (!roots[i])
                builder.CreateStore(roots[i] = live.pop_back_val(), root(i));
        }
        if (roots.size() != pushed.size())
            set_count(roots.size());
        if (!roots.empty() && !std::exchange(is_linked, true))
            link();
        most_roots = std::max(most_roots, roots.size());

        pushed.clear();
        if (isa<CallInst>(statepoint)) {
            builder.SetInsertPoint(statepoint->getNextNode());
            for (size_t i = 0; i < roots.size(); i++)
                pushed.push_back(builder.CreateLoad(roots[i]->getType(), root(i)));
            if (statepoint == statepoints.back() && is_linked && !is_always_linked)
                unlink();
            else if (statepoint == statepoints.back() && !roots.empty())
                set_count(0);
        }
        for (const GCRelocateInst *listed : moves) {
            auto *move = const_cast<GCRelocateInst *>(listed);
            Value *old = move->getBasePtr(), *moved = pushed[find(roots, old) - roots.begin()];
            builder.SetInsertPoint(move);
            if (move->getDerivedPtr() != old)
                moved = builder.CreateGEP(
                    builder.getInt8Ty(), moved,
                    builder.CreatePtrDiff(builder.getInt8Ty(), move->getDerivedPtr(), old));
            move->replaceAllUsesWith(moved);
            move->eraseFromParent();
        }
        make_plain_call(*statepoint);
    }
}

void Shadower::convert()
{
    link_for_whole_call();
    for (BasicBlock &block : function)
        convert(block);
    frame->setAllocatedType(ArrayType::get(pointer, 2 + slot_count + most_roots));
    if (frame->use_empty())
        frame->eraseFromParent();
    function.clearGC();
    function.setSection("");
}

struct ShadowStack : PassInfoMixin<ShadowStack> {
    static PreservedAnalyses run(Module &module, ModuleAnalysisManager &)
    {
        module.setModuleInlineAsm("");
        for (Function &function : module) {
            if (function.hasGC() && !function.isDeclaration())
                Shadower(function).convert();
        }
        return PreservedAnalyses::none();
    }
};

} // namespace

extern "C" PassPluginLibraryInfo llvmGetPassPluginInfo()
{
    return {LLVM_PLUGIN_API_VERSION, "shadow-stack", "1", [](PassBuilder &builder) {
                builder.registerOptimizerLastEPCallback(
                    [](ModulePassManager &passes, auto...) { passes.addPass(ShadowStack()); });
            }};
}
