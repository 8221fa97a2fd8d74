/*
 * A *slot* is a place in an alloca whose type is a GC pointer. A *run* is evenly spaced slots.
 */
#ifndef SM_PASS_SLOTS_H
#define SM_PASS_SLOTS_H

#include "pass/ir/ir.h"

namespace stackmap
{

/* In a function as it is written. A record may have more, which leaves room for inlining. */
constexpr uint64_t MOST_SLOTS = 4096;

struct Run {
    uint64_t offset, count, stride;
};
using Runs = SmallVector<Run, 2>;

/* Empty if it has too many slots, or a size that is not fixed. */
Runs runs_of(const AllocaInst &alloca);
Runs runs_of(Type *type, const DataLayout &layout);

uint64_t count_slots(ArrayRef<Run> runs);
bool has_slot_at(ArrayRef<Run> runs, int64_t offset);

/* The slots that overlap some bytes, in order, each as its offset from their start. */
SmallVector<int64_t> slots_within(ArrayRef<Run> runs, int64_t start, uint64_t size);

/* Whether an address is sure to be that of slots. */
bool are_slots_at(const Value *address, Type *type, const DataLayout &layout);

/* A load, store, atomic operation, memcpy, memmove or memset. */
struct Access {
    Instruction *instruction;
    Use *address;
    Type *type; /* Null for the last three. */
    std::optional<int64_t> offset;
    std::optional<uint64_t> size;

    Value *stored_value() const; /* Null unless it writes one value. */
};

/* What is done with the memory at an address, through any getelementptr. */
struct MemoryUses {
    SmallVector<Access> accesses;
    SmallVector<IntrinsicInst *> lifetime_markers;
    SmallVector<std::pair<Use *, std::optional<int64_t>>> escapes; /* With the offset. */

    explicit MemoryUses(Value &memory);
};

/* Makes the slots null. With no runs, it makes the whole alloca zero. */
void clear(AllocaInst &alloca, ArrayRef<Run> runs, Instruction *place);
void clear_at_each_start(AllocaInst &alloca, ArrayRef<Run> runs);

} // namespace stackmap

#endif
