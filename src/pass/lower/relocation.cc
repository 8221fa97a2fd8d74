/*
 * Makes each use of a GC pointer see where the last safepoint has moved it.
 *
 * A pointer that crosses a safepoint becomes a *variable*: an alloca that is assigned at the
 * definition and after each safepoint, and read at each use. Promoting those allocas then puts in
 * the phis.
 */
#include "pass/ir/bases.h"
#include "pass/ir/placeholders.h"
#include "pass/lower/lower.h"

#include <llvm/IR/Dominators.h>
#include <llvm/Transforms/Utils/Local.h>
#include <llvm/Transforms/Utils/PromoteMemToReg.h>

#include <deque>

namespace stackmap
{
namespace
{

struct Variable {
    AllocaInst *memory;
    Variable *base;                 /* Itself, if it is a base. */
    AllocaInst *distance = nullptr; /* From that base, while a carrier holds the base. */

    Value *read(IRBuilder<> &builder) const
    {
        return builder.CreateLoad(memory->getAllocatedType(), memory);
    }

    unsigned lanes() const
    {
        auto *vector = dyn_cast<FixedVectorType>(memory->getAllocatedType());
        return vector ? vector->getNumElements() : 1;
    }
};

/* A base comes before what is derived from it. */
using Variables = SmallSetVector<Variable *, 8>;

struct Safepoint {
    Variables live;
    SmallVector<Variable *, 2> only_kept; /* Of those, the ones that only the callee needs. */
    SmallVector<std::pair<unsigned, Variable *>, 0>
        in_deopt; /* Each derived one's operand and base. */

    void add(Variable *variable)
    {
        live.insert(variable->base);
        live.insert(variable);
    }

    bool has_several_bases() const
    {
        return any_of(live, [&](const Variable *one) {
            return one->base != live.front() || one->lanes() > 1;
        });
    }
};

class Relocator
{
  public:
    Relocator(Job &job, Function &function) : job(job), function(function), bases(function)
    {
    }

    void rewrite();

  private:
    Job &job;
    Function &function;
    Bases bases;
    MapVector<CallBase *, Safepoint> safepoints;
    std::deque<Variable> variables;
    DenseMap<Value *, Variable *> variable_of;
    SmallVector<AllocaInst *> to_promote;
    SmallVector<WeakTrackingVH> perhaps_unused;
    AllocaInst *carrier = nullptr;

    AllocaInst *add_memory(Type *type, const Twine &name);
    Variable *variable_for(Value *pointer);
    void keep_as_number(Value &pointer, ArrayRef<Use *> uses);
    void keep_for_callee(CallBase &call, Value *argument, Safepoint &safepoint);
    void find_derived_deopt_values(CallBase &call, Safepoint &safepoint);
    void make_variables();

    void relocate(CallBase &call, const Safepoint &safepoint, FrameRoots &in_frame);

    Value *carrier_slot(IRBuilder<> &builder, uint64_t number);
    uint64_t put_in_carrier(IRBuilder<> &builder, const Variables &live);
    void take_from_carrier(Instruction *place, const Variables &live);
    void carry(CallBase &call, const Variables &live, FrameRoots &in_frame);
    DenseMap<BasicBlock *, Variables> find_needs_of_pads() const;
};

AllocaInst *Relocator::add_memory(Type *type, const Twine &name)
{
    to_promote.push_back(add_alloca(function, type));
    to_promote.back()->setName(name);
    return to_promote.back();
}

Variable *Relocator::variable_for(Value *pointer)
{
    if (Variable *known = variable_of.lookup(pointer))
        return known;
    Value *base = bases.of(pointer);
    Variable *of_base = base == pointer ? nullptr : variable_for(base);
    Variable &made = variables.emplace_back(
        Variable{add_memory(pointer->getType(), pointer->getName()), of_base});
    made.base = of_base ? of_base : &made;
    IRBuilder<>(place_after(*pointer)).CreateStore(pointer, made.memory);
    return variable_of[pointer] = &made;
}

/* What has no object needs no root. */
void Relocator::keep_as_number(Value &pointer, ArrayRef<Use *> uses)
{
    IRBuilder<> builder(place_after(pointer));
    Value *bits =
        builder.CreatePtrToInt(&pointer, pointer.getType()->getWithNewType(builder.getInt64Ty()));
    for (Use *use : uses)
        replace_use(*use, IRBuilder<>(place_of(*use)).CreateIntToPtr(bits, pointer.getType()));
}

/* An object that a C function is working on may have no other root. */
void Relocator::keep_for_callee(CallBase &call, Value *argument, Safepoint &safepoint)
{
    Type *type = argument->getType();
    if (!holds_gc_pointer(type) || isa<Constant>(argument))
        return;
    if (auto *member = dyn_cast<InsertValueInst>(argument)) {
        for (Value *operand : member->operands())
            keep_for_callee(call, operand, safepoint);
    } else if (type->isAggregateType()) {
        for (unsigned i = 0; i < count_members(type); i++) {
            Value *part = IRBuilder<>(&call).CreateExtractValue(argument, i);
            perhaps_unused.emplace_back(part);
            keep_for_callee(call, part, safepoint);
        }
    } else if (!isa<Constant>(bases.of(argument))) {
        Variable *base = variable_for(bases.of(argument));
        if (safepoint.live.insert(base))
            safepoint.only_kept.push_back(base);
    }
}

/* LLVM takes a deopt value for a base, unless it is relocated as something else. */
void Relocator::find_derived_deopt_values(CallBase &call, Safepoint &safepoint)
{
    auto bundle = call.getOperandBundle(LLVMContext::OB_deopt);
    for (const Use &value : bundle ? bundle->Inputs : ArrayRef<Use>()) {
        if (!value->getType()->isPointerTy() || !is_gc_pointer(value->getType()) ||
            isa<Constant>(bases.of(value)) || bases.of(value) == value)
            continue;
        safepoint.in_deopt.push_back({value.getOperandNo(), variable_for(bases.of(value))});
        safepoint.add(safepoint.in_deopt.back().second);
    }
}

void Relocator::make_variables()
{
    struct Crossing {
        Value *pointer;
        SmallVector<Use *> uses;
        SmallVector<CallBase *> calls;
    };
    Liveness liveness(function);
    std::vector<Crossing> crossings;
    for (Value *pointer : gc_pointers_of(function)) {
        if (SmallVector<Use *> uses = liveness.crossing_uses(*pointer); !uses.empty())
            crossings.push_back({pointer, uses, liveness.crossed_by(*pointer)});
    }
    for (const auto &[pointer, uses, calls] : crossings) {
        if (isa<ScalableVectorType>(pointer->getType()) && !isa<Constant>(bases.of(pointer)))
            return job.refuse(*calls.front(),
                              "the vectoriser has kept a scalable vector of GC pointers "
                              "across this call; give the loop "
                              "llvm.loop.vectorize.scalable.enable false");
        for (CallBase *call :
             isa<Constant>(bases.of(pointer)) ? ArrayRef<CallBase *>() : ArrayRef(calls)) {
            if (auto found = safepoints.find(call); found != safepoints.end())
                found->second.add(variable_for(pointer));
        }
    }
    for (auto &[call, safepoint] : safepoints) {
        find_derived_deopt_values(*call, safepoint);
        for (Use &argument : call->args()) {
            if (must_keep(*call, argument.getOperandNo()))
                keep_for_callee(*call, argument, safepoint);
        }
    }
    for (const auto &[pointer, uses, calls] : crossings) {
        if (isa<Constant>(bases.of(pointer))) {
            keep_as_number(*pointer, uses);
            continue;
        }
        Variable *variable = variable_for(pointer);
        for (Use *use : uses) {
            IRBuilder<> builder(place_of(*use));
            replace_use(*use, variable->read(builder));
        }
    }
}

/* Gives each base and then its value. LLVM would drop a pair that it can see through. */
SmallVector<Value *> pair_deopt_values(CallBase &call, const Safepoint &safepoint)
{
    IRBuilder<> builder(&call);
    SmallVector<Value *> pairs;
    for (auto [operand, base] : safepoint.in_deopt) {
        pairs.append({base->read(builder), opaque_copy(builder, call.getOperand(operand))});
        call.setOperand(operand, pairs.back());
    }
    return pairs;
}

void keep_pairs(IRBuilder<> &builder, CallBase &statepoint, ArrayRef<Value *> live, size_t first)
{
    for (auto i = static_cast<int>(first); i < static_cast<int>(live.size()); i += 2)
        anchor(builder, builder.CreateGCRelocate(&statepoint, i, i + 1, live[i]->getType()));
}

/*
 * The usual way: LLVM spills each pointer, or keeps it in a register, and says where. It gives two
 * that it finds equal one slot. But one object's end must not share a slot with the next's start.
 */
void Relocator::relocate(CallBase &call, const Safepoint &safepoint, FrameRoots &in_frame)
{
    IRBuilder<> builder(&call);
    SmallVector<Value *> pointers;
    SmallDenseMap<const Variable *, int, 8> first_of;
    bool may_meet_other_object = safepoint.has_several_bases();
    for (const Variable *variable : safepoint.live) {
        first_of[variable] = static_cast<int>(pointers.size());
        Value *value = variable->read(builder);
        for (unsigned lane = 0; lane < variable->lanes(); lane++) {
            pointers.push_back(
                value->getType()->isVectorTy() ? builder.CreateExtractElement(value, lane) : value);
            if (may_meet_other_object && variable->base != variable)
                pointers.back() = opaque_copy(builder, pointers.back());
        }
    }
    SmallVector<Value *> pairs = pair_deopt_values(call, safepoint);
    size_t first_pair = pointers.size();
    append_range(pointers, pairs);
    CallBase &statepoint = make_statepoint(job, call, pointers, in_frame);

    builder.SetInsertPoint(statepoint.getNextNode());
    builder.SetCurrentDebugLocation(statepoint.getDebugLoc());
    keep_pairs(builder, statepoint, pointers, first_pair);
    for (Variable *variable : safepoint.live) {
        Type *type = variable->memory->getAllocatedType();
        Value *moved = Constant::getNullValue(type);
        for (int lane = 0; lane < static_cast<int>(variable->lanes()); lane++) {
            Value *one = builder.CreateGCRelocate(&statepoint, first_of[variable->base] + lane,
                                                  first_of[variable] + lane, type->getScalarType(),
                                                  variable->memory->getName() + ".moved");
            moved = type->isVectorTy() ? builder.CreateInsertElement(moved, one, lane) : one;
        }
        builder.CreateStore(moved, variable->memory);
        perhaps_unused.emplace_back(moved);
        /* LLVM lists only what is relocated. */
        if (is_contained(safepoint.only_kept, variable))
            anchor(builder, moved);
    }
}

Value *Relocator::carrier_slot(IRBuilder<> &builder, uint64_t number)
{
    if (!carrier) {
        carrier = add_alloca(function, builder.getInt64Ty());
        carrier->setName("carrier");
    }
    return builder.CreateConstInBoundsGEP1_64(builder.getInt64Ty(), carrier, number);
}

/* Returns how many slots the bases fill. */
uint64_t Relocator::put_in_carrier(IRBuilder<> &builder, const Variables &live)
{
    uint64_t slots = 0;
    for (Variable *variable : live) {
        Value *value = variable->read(builder);
        if (variable->base == variable) {
            builder.CreateAlignedStore(value, carrier_slot(builder, slots), Align(WORD));
            slots += variable->lanes();
            continue;
        }
        Value *distance = distance_from(builder, variable->base->read(builder), value);
        if (!variable->distance)
            variable->distance = add_memory(distance->getType(), "distance");
        builder.CreateStore(distance, variable->distance);
    }
    return slots;
}

void Relocator::take_from_carrier(Instruction *place, const Variables &live)
{
    IRBuilder<> builder(place);
    uint64_t slots = 0;
    for (const Variable *variable : live) {
        Value *moved;
        if (variable->base == variable) {
            moved = builder.CreateAlignedLoad(variable->memory->getAllocatedType(),
                                              carrier_slot(builder, slots), Align(WORD));
            slots += variable->lanes();
        } else {
            Value *base = variable->base->read(builder);
            moved = builder.CreateGEP(
                builder.getInt8Ty(), base,
                builder.CreateLoad(variable->distance->getAllocatedType(), variable->distance));
        }
        builder.CreateStore(moved, variable->memory);
        perhaps_unused.emplace_back(moved);
    }
}

/*
 * The other way: the bases go through the slots of one alloca, the *carrier*. LLVM cannot relocate
 * in a landing pad that sees its exception, and may choose a register that the callee destroys.
 */
void Relocator::carry(CallBase &call, const Variables &live, FrameRoots &in_frame)
{
    IRBuilder<> builder(&call);
    if (uint64_t slots = put_in_carrier(builder, live)) {
        in_frame.push_back({carrier, {Run{0, slots, WORD}}, false});
        if (slots > cast<ConstantInt>(carrier->getArraySize())->getZExtValue())
            carrier->setOperand(0, ConstantInt::get(carrier->getArraySize()->getType(), slots));
    }
    SmallVector<Value *> pairs = pair_deopt_values(call, safepoints[&call]);
    CallBase &statepoint = make_statepoint(job, call, pairs, in_frame);
    builder.SetInsertPoint(place_after(statepoint));
    keep_pairs(builder, statepoint, pairs, 0);
    take_from_carrier(&*builder.GetInsertPoint(), live);
}

/* What a landing pad needs is live across every invoke that leads to it. */
DenseMap<BasicBlock *, Variables> Relocator::find_needs_of_pads() const
{
    DenseMap<BasicBlock *, Variables> needs;
    for (const auto &[call, safepoint] : safepoints) {
        if (auto *invoke = dyn_cast<InvokeInst>(call)) {
            const Variables &live = safepoint.live;
            needs.try_emplace(invoke->getUnwindDest(), live)
                .first->second.remove_if([&](Variable *one) { return !live.count(one); });
        }
    }
    return needs;
}

/* Without optimisation LLVM runs out of registers for roots, and on RISC-V it may overwrite one. */
bool must_carry(const CallBase &call, const Job &job)
{
    const Function &function = *call.getFunction();
    bool mishandles_registers =
        job.settings.is_unoptimised || function.hasOptNone() ||
        (job.target.faults.takes_statepoint_for_vector_load && may_use_scalable_vectors(function));
    return !keeps_roots_in_registers(call.getCallingConv()) ||
           (mishandles_registers && has_register_roots());
}

void Relocator::rewrite()
{
    constexpr size_t MOST_RELOCATED = 1024;
    SmallVector<CallBase *> calls = find_all<CallBase>(function, gets_record);
    SmallVector<FrameRoots, 0> frame_roots = root_allocas(function, calls);
    for (CallBase *call : calls)
        safepoints[call];
    make_variables();
    if (job.has_refused())
        return;

    DenseMap<BasicBlock *, Variables> needs_of_pads = find_needs_of_pads();
    SmallSetVector<BasicBlock *, 8> pads;
    for (auto [call, in_frame] : zip(calls, frame_roots)) {
        const Safepoint &safepoint = safepoints[call];
        if (auto *invoke = dyn_cast<InvokeInst>(call)) {
            Variables in_order = needs_of_pads[invoke->getUnwindDest()];
            in_order.insert(safepoint.live.begin(), safepoint.live.end());
            pads.insert(invoke->getUnwindDest());
            carry(*call, in_order, in_frame);
        } else if (must_carry(*call, job) || safepoint.live.size() > MOST_RELOCATED) {
            carry(*call, safepoint.live, in_frame);
        } else {
            relocate(*call, safepoint, in_frame);
        }
    }
    for (BasicBlock *pad : pads)
        take_from_carrier(&*pad->getFirstInsertionPt(), needs_of_pads[pad]);
    keep_in_frame(function, frame_roots);

    DominatorTree tree(function);
    PromoteMemToReg(to_promote, tree);
    RecursivelyDeleteTriviallyDeadInstructionsPermissive(perhaps_unused);
}

} // namespace

void rewrite_safepoints(Job &job, Function &function)
{
    Relocator(job, function).rewrite();
}

} // namespace stackmap
