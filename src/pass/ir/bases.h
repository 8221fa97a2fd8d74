/*
 * A *base* is a GC pointer that a collector can be shown: a parameter, a call's result, or what was
 * loaded or converted. A *derived* pointer comes from one by getelementptr, and moves with it.
 */
#ifndef SM_PASS_BASES_H
#define SM_PASS_BASES_H

#include "pass/ir/ir.h"

#include <llvm/IR/ValueHandle.h>

namespace stackmap
{

/*
 * Where derived pointers merge, as in a phi, their bases need a merge of their own. This adds those
 * to the function, and at its end erases the ones that have found no use.
 *
 * No GC pointer may be inside a struct value, and no block may be unreachable.
 */
class Bases
{
  public:
    explicit Bases(Function &function);
    Bases(const Bases &) = delete;
    ~Bases();

    /* It has the pointer's type. It is null for what never moves, such as a constant. */
    Value *of(Value *pointer) const;

  private:
    DenseMap<Value *, WeakTrackingVH> bases_of_derived;
    SmallVector<WeakVH> added;

    void find_derived(Function &function);
    Value *make_base(Instruction &derived);
    void take_bases(Instruction &merge, const Instruction &original) const;
    void simplify_merges();
};

/* How far a derived pointer is from its base, which a move does not change. */
Value *distance_from(IRBuilder<> &builder, Value *base, Value *derived);

} // namespace stackmap

#endif
