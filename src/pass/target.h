/* All that the pass knows of the CPU, its calling conventions and this release of LLVM. */
#ifndef SM_PASS_TARGET_H
#define SM_PASS_TARGET_H

#include "pass/ir/ir.h"

namespace stackmap
{

/* Where LLVM's own code generator goes wrong. docs/frames.md says what the pass does of each. */
struct Faults {
    bool loses_arguments_in_growing_jump;
    bool omits_room_for_growing_jump; /* From the unwind data, if there is a frame pointer. */
    bool corrupts_registers_in_regcall_jump;
    bool checks_signature_after_popping;
    bool misplaces_roots_in_async_frame;
    bool miscompiles_async_frame;
    bool omits_nop_before_epilogue;
    bool misplaces_saves_of_preserve_all;
    bool loses_return_address_in_ghc;
    bool spills_before_undoing_pop;
    bool lacks_gc_transition;
    bool crashes_loading_root_into_lane;
    bool misplaces_slot_among_saves;
    bool takes_statepoint_for_vector_load; /* If it has two register roots. */
    bool misdescribes_probed_frame;        /* If there is no frame pointer. */
};

struct Target {
    enum Cpu {
        UNKNOWN,
        X86_64,
        AARCH64,
        RISCV64
    } cpu = UNKNOWN;
    /* For arguments, in C's convention. With none for floats, each counts as a word. */
    unsigned word_registers = 0, float_registers = 0;
    bool passes_large_values_by_address = false;
    bool has_compact_unwind = false;
    Faults faults = {};

    /* Assembly that puts in $0 the address of $1, a variable in the thread's static block. May be
     * empty. */
    StringRef thread_local_address, thread_local_constraints;

    explicit Target(const Module &module);

    bool has_convention(CallingConv::ID convention) const;
    bool destroys_frame_pointer(CallingConv::ID convention) const;
    bool destroys_base_pointer(CallingConv::ID convention) const;

    /* It errs towards false. */
    bool returns_in_registers(Type *result, CallingConv::ID convention) const;

    /* Words of arguments that go on the stack. A wide vector may be counted too high. */
    uint64_t stack_words(const CallBase &call, unsigned registers = 0) const;
    uint64_t stack_words(const Function &function) const;

    /* Whether LLVM can pass these arguments in a jump, if the caller has the same. */
    bool can_jump_with_arguments(const CallBase &call) const;

    /* Whether a function can hand all its arguments and its result to another by a jump. */
    bool can_forward_by_jump(const Function &function) const;

    /* Whether a jump would need more room for arguments than its caller was given. */
    bool grows_arguments(const CallBase &call) const;
    bool has_growing_jump(const Function &function) const;
};

/* A pointer, or an integer that fits a register. */
bool is_word(const Type *type);

/* Every convention passes such a value as itself, and never by its address. */
bool is_word_or_float(const Type *type);

/* LLVM may take such a one apart, into more registers than its size needs. */
bool is_odd_vector(const Type *type);

/* LLVM compiles any other number as C's, but the library would take it to destroy everything. */
bool is_assigned(CallingConv::ID number);

/* The callee pops its stack arguments, so it can jump to one that has more or fewer. */
bool pops_arguments(CallingConv::ID convention);

/* Whether a root in a register is as safe across the call as across one of C's. */
bool keeps_roots_in_registers(CallingConv::ID convention);

bool is_over_aligned(const Function &function);
bool has_variable_alloca(const Function &function);
bool signs_return_address(const Function &function);
bool may_use_scalable_vectors(const Function &function);

/* Says that the compiler's own options give the function such vectors, which its IR may not show.
 */
constexpr StringLiteral HAS_SCALABLE_VECTORS = "stackmap-scalable-vectors";

/* Whether this process's code generator was asked to keep roots in registers. */
bool has_register_roots();

/* Slots are found by the data layout, so a module without one gets the one that llc would give. */
void complete_target(Module &module);

} // namespace stackmap

#endif
