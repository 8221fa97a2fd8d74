/*
 * The steps of the `stackmap` pass, which pipeline.cc puts in order.
 *
 * A *managed* function is one that LLVM's rewrite would take. A *safepoint* is a call that the
 * rewrite turns into a statepoint. A *slot* is a place in an alloca whose type is a GC pointer.
 */
#ifndef SM_PASS_STEPS_H
#define SM_PASS_STEPS_H

#include "format/pass_output.h"

#include <llvm/Analysis/TargetLibraryInfo.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Module.h>
#include <llvm/IR/Statepoint.h>
#include <llvm/IR/ValueHandle.h>
#include <llvm/Passes/PassBuilder.h>

#include <functional>
#include <map>

namespace stackmap
{
using namespace llvm;

constexpr unsigned GC_ADDRESS_SPACE = 1;
constexpr unsigned WORD = 8;
constexpr StringLiteral MAP_SECTION = ".llvm_stackmaps";
constexpr StringLiteral LEAF = "gc-leaf-function";
constexpr StringLiteral PIN = "stackmap-pin";              /* On the call that pin() makes. */
constexpr StringLiteral RESULT_BUFFER = "stackmap.result"; /* On a large result's alloca. */

/* Is told of each thing that the pass cannot make right. The module is then not rewritten. */
using Complaint = std::function<void(const Instruction &at, const Twine &cause)>;

struct Settings {
    Complaint complain;
    bool is_for_jit;             /* No linker will see the code. */
    bool is_unoptimised = false; /* The code generator is known not to optimise. */
};

/* One managed function, as the steps see it. */
struct Managed {
    Function &function;
    TargetLibraryInfo library;
    const Complaint &complain;

    const DataLayout &layout() const;
    bool is_safepoint(const Instruction &instruction) const;

    /* A safepoint that can run after the value is made and before this use of it; or null. */
    const Instruction *safepoint_before(const Use &use) const;
    const Instruction *safepoint_after(const Instruction &instruction) const;

    /* One that the pointer, or a pointer derived from it, is live across; or null. */
    const Instruction *safepoint_crossed_by(const Value &pointer) const;

    /* One that can run before `end`, with no origin between the two; or null. */
    using IsOrigin = function_ref<bool(const Instruction &)>;
    const Instruction *safepoint_since(const Instruction &end, IsOrigin is_origin) const;
};

/* facts.cc */
bool is_managed(const Function &function);
bool is_gc_pointer(const Type *type); /* Or a vector of them. */
bool holds_gc_pointer(const Type *type);
bool may_be_interior(const Value *pointer);
bool is_guaranteed_tail_call(const CallBase &call);
bool pops_arguments(CallingConv::ID convention);
bool is_aarch64(const Function &function);
AttributeList passing_attributes(const CallBase &call);
std::string line_of(const Instruction &instruction); /* " at line 7", or nothing. */

/* About how many registers of each kind some values fill. */
struct Registers {
    uint64_t general = 0, vector = 0;

    void add(Type *type);
};

/* attributes.cc */
void forbid_inlining_managed_code(Function &unmanaged);
void mark_callbacks(Function &function);
void give_unwind_data(Function &function);
void set_attributes(Function &function);

/* polls.cc */
Function *find_poll(Module &module);
void keep_poll(Module &module);
void insert_polls(const Managed &managed, Function *poll); /* `poll` may be null. */

/* aggregates.cc */
void give_own_normal_block(InvokeInst &invoke);
void split_stores(Function &function);
void split_aggregates(Function &function);

/* large_results.cc */
void route_large_results(const Managed &managed);

/* slots.cc */
struct Run {
    uint64_t offset, count, stride;
};

struct AllocaUses {
    /* A load, a store, or a memcpy or memset. */
    struct Access {
        Instruction *instruction;
        Type *type; /* Null unless it is a load or store. */
        std::optional<int64_t> offset;
    };
    SmallVector<Access> accesses;
    SmallVector<Instruction *> lifetime_markers;
    bool escapes = false;
    bool is_stack_object = false; /* The front end has made it a root itself. */
};

AllocaUses uses_of(AllocaInst &alloca);

/* Empty if it has too many slots, or a size that is not fixed. */
SmallVector<Run> runs_of(const AllocaInst &alloca);
SmallVector<Run> runs_of(Type *type, const DataLayout &layout);
bool has_slot_at(ArrayRef<Run> runs, int64_t offset);
uint64_t count_slots(ArrayRef<Run> runs);

/* slot_checks.cc */
void check_accesses(const Managed &managed, const AllocaUses &uses, ArrayRef<Run> runs);

/* allocas.cc */
struct RootedAlloca {
    AllocaInst *alloca;
    SmallVector<Run> runs;
    bool is_exposed;
};

void prepare_allocas(Function &function);
void pin_allocas_copied_as_bytes(Function &function);
bool needs_promotion(Function &function);
void pin(AllocaInst &alloca);
SmallVector<RootedAlloca> root_allocas(const Managed &managed);
void list_runs(CallBase &statepoint, ArrayRef<RootedAlloca> allocas);

/* landing_pads.cc */
struct DisguisedPad {
    WeakVH pad, stand_in;
};

SmallVector<DisguisedPad> disguise_landing_pads(const Managed &managed);

/* Gives, for each invoke, the slots that now carry its landing pad's GC pointers. */
DenseMap<CallBase *, RootedAlloca> restore_landing_pads(ArrayRef<DisguisedPad> pads);

/* casts.cc */
CallInst *opaque_copy(Value *value, Type *type, Instruction *place);
void hide_casts(Function &function);
void restore_casts(Function &function);
void check_casts(const Managed &managed);

/* checks.cc */
void mark_coroutine(Function &function);
void check_coroutine(const Function &function, const Complaint &complain);
void check_function(const Managed &managed);
void check_interior_arguments(const Managed &callee); /* Once its callers' locals are promoted. */
void check_unmanaged_function(const Managed &unmanaged);

/* llvm_bugs.cc */
void check_tail_calls(Function &function, const Complaint &complain);
void check_for_llvm_bugs(const Managed &managed, bool is_unoptimised);

void null_undefined_pointers(Function &function);
void forget_returned_pointers(const Managed &caller);
void remake_scalable_vectors(const Managed &managed);
void keep_branches_from_folding(Function &function);

/* Call before the rewrite, and mend_statepoint() after it with the same list. */
void avoid_llvm_bugs(const Managed &managed, SmallVectorImpl<AttributeList> &saved_attributes);
void mend_statepoint(GCStatepointInst &statepoint, ArrayRef<AttributeList> saved_attributes);

/* sections.cc */
void place_in_managed_section(Function &function, bool is_for_jit);
void add_note(Module &module);
void make_maps_writable();

/* pipeline.cc */
void register_pass(PassBuilder &builder, const Settings &settings);
void add_first_half(ModulePassManager &passes);

/* run.cc. `passes` may be null. */
Error run_pass(Module &module, TargetMachine *machine, const char *passes, bool is_for_jit);

} // namespace stackmap

#endif
