/*
 * *Placeholders* are calls that stand in the IR while the optimiser runs. They say what LLVM has no
 * words for, in terms that it does know.
 *
 * Think of one piece of hidden memory that holds where every object is. Each safepoint may write
 * it, as any unknown call may. A placeholder reads it, so LLVM can share, hoist or delete one, but
 * can never move it across a safepoint.
 */
#ifndef SM_PASS_PLACEHOLDERS_H
#define SM_PASS_PLACEHOLDERS_H

#include "pass/ir/ir.h"

namespace stackmap
{

/*
 * A *conversion* is a cast between a GC pointer and anything else. A *fence* is one from a GC
 * pointer to itself, which keeps its users behind the place where it stands.
 */
Value *convert(IRBuilder<> &builder, Value *value, Type *type);
Value *source_of_conversion(const Value *value); /* Null if it is none. */
bool is_conversion_to_gc(const Value *value);
bool is_conversion_from_gc(const Value *value);
bool is_fence(const Value *value);

/* On a conversion that stands for a `byval` parameter of GC type, which is no object. */
constexpr StringLiteral COPY_OF_BYVAL = "stackmap-copy-of-byval";

/* The cast that a conversion stands for. */
Value *plain_cast(IRBuilder<> &builder, Value *value, Type *type);
bool is_plain_cast(const Instruction &instruction);

/*
 * A *pin* takes an alloca's address. LLVM must then leave the alloca whole, and expect each
 * safepoint to read and change it. A stack object has a pin of its own kind.
 */
void pin(Value &memory);
void pin_as_stack_object(AllocaInst &alloca, uint64_t size_of_each = 0);
void unpin(Value &memory);
bool is_pin(const Value *value);
bool is_pinned(const Value &memory);
bool is_stack_object(const AllocaInst &alloca);
uint64_t pinned_object_size(const AllocaInst &alloca);

/* Adds a placeholder that reads the stack objects, so that LLVM keeps each store to them. */
void read_stack_objects(Instruction *place);

/* A fiber may be on another thread after a safepoint. */
Value *hide_thread_local(IRBuilder<> &builder, GlobalValue &variable);
GlobalValue *hidden_thread_local(const Value *value); /* Null if it is none. */

/* A poll is a call of the module's own function, with this attribute. */
constexpr StringLiteral POLL_CALL = "stackmap-poll";
constexpr StringLiteral AT_ENTRY = "stackmap-at-entry"; /* Also, if it is there for a recursion. */
bool is_poll(const Instruction &instruction);

bool is_placeholder(const Value *value); /* Other than a poll. */
void erase_unused_placeholders(Module &module);

} // namespace stackmap

#endif
