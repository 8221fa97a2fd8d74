/*
 * A *slot* is a place in an alloca whose type is a GC pointer. A *run* is evenly spaced slots.
 */
#ifndef SM_PASS_SLOTS_H
#define SM_PASS_SLOTS_H

#include "pass/ir/ir.h"

namespace stackmap
{

/* Of the allocas that one record lists. Any more are in a chain. */
constexpr uint64_t MOST_SLOTS = 4096;

struct Run {
    uint64_t offset, count, stride;
};
using Runs = SmallVector<Run, 2>;

/* Empty if it has too many slots, or a size that is not fixed. */
constexpr uint64_t ANY_SLOTS = uint64_t(1) << 48;
Runs runs_of(const AllocaInst &alloca);
Runs runs_of(Type *type, const DataLayout &layout, uint64_t most = MOST_SLOTS);

/* Of an alloca of any size. One that is not fixed is taken to be huge. */
Runs possible_runs_of(const AllocaInst &alloca);

/* What `!stackmap.object` gives as the size of each object of an array. 0 is one whole object. */
uint64_t size_of_each_object(const MDNode &mark);

/*
 * Whether it has roots that a record cannot list, since its size, its place or the number of its
 * objects is not known until it runs, or since it is large. It then joins its frame's *chain*.
 */
bool needs_chain(const AllocaInst &alloca);
constexpr uint64_t MOST_LINKS = 256;                  /* For one alloca. */
constexpr StringLiteral CHAINED = "stackmap.chained"; /* Metadata, once it has. */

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

Value *size_of(IRBuilder<> &builder, AllocaInst &alloca); /* In bytes. */

/* Makes the slots null. With no runs, it makes the whole alloca zero. */
void clear(AllocaInst &alloca, ArrayRef<Run> runs, Instruction *place);
void clear_at_each_start(AllocaInst &alloca, ArrayRef<Run> runs);

} // namespace stackmap

#endif
