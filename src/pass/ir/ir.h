/*
 * The pass's words for IR.
 *
 * A *GC pointer* is a `ptr addrspace(1)`. A *managed* function is one that the pass rewrites. A
 * *safepoint* is a call during which objects may move, and any other call is a *leaf*.
 */
#ifndef SM_PASS_IR_H
#define SM_PASS_IR_H

#include <llvm/ADT/SetVector.h>
#include <llvm/Config/llvm-config.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/Module.h>
#include <llvm/Support/ModRef.h>

#include <optional>

namespace stackmap
{
using namespace llvm;

using FunctionSet = SmallPtrSet<const Function *, 32>;

constexpr unsigned GC_ADDRESS_SPACE = 1;
constexpr unsigned WORD = 8;

/* No code can be generated for the first, so a function that the pass has not finished is an error.
 */
constexpr StringLiteral STRATEGY = "stackmap";
constexpr StringLiteral LLVM_STRATEGY = "statepoint-example";

/* Attributes that a front end may write. */
constexpr StringLiteral LEAF = "gc-leaf-function";
constexpr StringLiteral MANAGED_CALLEE = "stackmap-managed";
constexpr StringLiteral STATEPOINT_ID = "statepoint-id";
constexpr StringLiteral PATCH_BYTES = "statepoint-num-patch-bytes";
constexpr StringLiteral DEOPT_LOWERING = "deopt-lowering";
constexpr StringLiteral NOT_KEPT = "stackmap-not-kept";   /* On an argument that must be no root. */
constexpr StringLiteral STACK_OBJECT = "stackmap.object"; /* Metadata, on an alloca or a global. */

/*
 * On a function that the front end wrote without GC pointers. The optimiser may give it some, by
 * merging constants or by taking over a callee's first loads. None can move while it is live.
 */
constexpr StringLiteral WRITTEN_PLAIN = "stackmap-written-plain";

/* Module flags. */
constexpr StringLiteral TAGGED_FLAG = "stackmap.tagged", INTERIOR_FLAG = "stackmap.interior";
constexpr StringLiteral MANAGED_C_FLAG = "stackmap.managed_c";

bool is_gc_pointer(const Type *type); /* Or a vector of them. */
bool holds_gc_pointer(const Type *type);
uint64_t count_members(const Type *aggregate);
bool passes_gc_pointers(const FunctionType *type);
bool uses_gc_pointers(const Function &function);

/* Whether its GC pointers come straight from those of its operands, as a phi's do. */
bool merges_pointers(const Value *value);

bool is_managed(const Function &function);
bool has_own_section(const Function &function);
bool has_flag(const Module &module, StringRef name);
bool has_tagged_values(const Module &module);

bool is_safepoint(const Instruction &instruction);
bool has_safepoint(const Function &function);
bool returns_twice(const Instruction &instruction); /* As setjmp does. */
bool is_jump(const Instruction &instruction);       /* A call that is sure to replace its caller. */
bool needs_record(const Instruction &instruction);

/* The callee, if this module has the very code that will run; or null. */
Function *known_callee(const CallBase &call);
Argument *known_parameter(const Use &argument);

/* A managed callee makes roots of the arguments that it needs. Any other relies on its caller. */
bool calls_managed_code(const CallBase &call);
bool must_keep(const CallBase &call, unsigned argument);

/* A list, so that the caller may change the function as it goes. */
template <class Kind = Instruction, class Test>
SmallVector<Kind *> find_all(Function &function, Test is_wanted)
{
    SmallVector<Kind *> found;
    for (Instruction &instruction : instructions(function)) {
        if (auto *candidate = dyn_cast<Kind>(&instruction); candidate && is_wanted(*candidate))
            found.push_back(candidate);
    }
    return found;
}

template <class Kind> SmallVector<Kind *> find_all(Function &function)
{
    return find_all<Kind>(function, [](const Kind &) { return true; });
}

SmallVector<Value *> gc_pointers_of(Function &function); /* Its arguments and instructions. */

/* Where new code goes: before the instruction that these return. */
Instruction *place_after(Value &value);
Instruction *place_of(const Use &use);
Instruction *start_of(Function &function); /* After the leading allocas. */

AllocaInst *add_alloca(Function &function, Type *type);
void move_to_entry(AllocaInst &alloca);
/* Before the entry block is split, since an alloca in any other block is a variable one. */
void gather_allocas(Function &function);
void replace_instruction(Instruction &old, Value *replacement);
void replace_use(Use &use, Value *replacement); /* A phi may list one block several times. */
void add_attribute(CallBase &call, StringRef name, StringRef value = "");

/* So that code which must follow the invoke at once can stand first in that block. */
void give_own_normal_block(InvokeInst &invoke);

/* A call or invoke in the place of `old`, which the caller must then erase. */
CallBase *call_in_place_of(CallBase &old, FunctionCallee callee, ArrayRef<Value *> arguments,
                           ArrayRef<OperandBundleDef> bundles = {});
SmallVector<OperandBundleDef> bundles_of(const CallBase &call);

/* The attributes that decide how an argument is passed, be they the call's or the callee's. */
AttributeSet passing_attributes(const CallBase &call, unsigned argument);

} // namespace stackmap

#endif
