/*
 * What stepping needs to know of a CPU. Every table is built on every host.
 *
 * The walker numbers registers by *column*: the callee-saved ones first, led by the frame pointer,
 * so that a small mask or a short array covers all that survive a call.
 */
#ifndef SM_ARCH_ARCH_H
#define SM_ARCH_ARCH_H

#include "base/memory.h"

enum {
    SM_COLUMNS = 43,
    SM_MAX_PRESERVED = 24,
    SM_FP_COLUMN = 0,
    SM_NO_COLUMN = -1,
    SM_DWARF_REGISTERS = 80,
    SM_WORD = 8,
};

/* What a prologue can do that its unwind data does not say. The first two are swiftasync's. */
enum {
    SM_PROLOGUE_TAGS_FP = 1,         /* It sets SM_ASYNC_TAG in the frame pointer that it saves. */
    SM_PROLOGUE_HIDES_CONTEXT = 2,   /* It pushes a context that the map's offsets leave out. */
    SM_PROLOGUE_MISPLACES_SAVES = 4, /* It saves registers below the stack pointer. */
    SM_PROLOGUE_IS_MISCOMPILED = 8,  /* It is LLVM 16's for swiftasync, on Windows. */
};

/* In the first word of an sm_context: its stack holds no root that a minor scan needs. */
#define SM_CONTEXT_IS_IDLE 1

#define SM_ASYNC_TAG SM_BIT(60)

/* A signed field of an instruction. */
static inline uint64_t sm_signed_field(uint64_t value, unsigned bits)
{
    return ((value & (SM_BIT(bits) - 1)) ^ SM_BIT(bits - 1)) - SM_BIT(bits - 1);
}

/* A call instruction that names its callee, or the word that holds its callee's address. */
typedef struct sm_named_call {
    uint64_t target;
    uint8_t size;  /* 0 if it is no such call. */
    uint8_t field; /* Where in it an object's relocation stands. */
    bool is_through_slot;
} sm_named_call;

typedef struct sm_arch {
    const char *name;

    uint8_t column_count;
    uint8_t preserved_count; /* Columns below this are callee-saved. */
    uint8_t root_count;      /* Columns below this are callee-saved and can hold a pointer. */
    uint8_t sp_column;
    uint8_t ra_column;
    uint8_t call_pushes; /* Bytes of return address, which LLVM's stack size leaves out. */
    /* An sm_context has its own address, the preserved columns and a return address. */
    uint16_t context_size;
    bool pushes_arguments; /* LLVM may push them at a call, and its stack size leaves them out. */
    bool fp_points_to_saved_fp;
    bool saves_whole_vectors; /* A callee keeps 16 bytes of a vector register, and not just 8. */
    bool linker_shortens_code;
    /* How vectors of no fixed size are called, if `has_scalable_frame` is set. */
    const char *scalable_vectors;

    uint8_t register_of[SM_COLUMNS];             /* DWARF number, by column. */
    uint8_t column_plus_one[SM_DWARF_REGISTERS]; /* By DWARF number; 0 where there is none. */
    const char *column_names[SM_COLUMNS];

    /* The calling conventions that save less than C's, or pop their arguments. */
    const struct sm_convention *conventions;

    /* These look at the instruction that ends at `code + size`. */
    /* A patch area's nop counts as a call, and so does a debugger's breakpoint on one. */
    bool (*ends_with_call)(const uint8_t *code, size_t size);
    /* The bytes that LLVM has put between a call and its record's address. May be NULL. */
    uint32_t (*padding_after_call)(const uint8_t *code, size_t size);

    /* These look at the code that starts at `address`. The second gives 0 unless it is a linker's
     * stub. */
    sm_named_call (*read_call)(const uint8_t *code, size_t size, uint64_t address);
    uint64_t (*slot_of_stub)(const uint8_t *code, size_t size, uint64_t address);

    /* A quick test: the byte `at` into such a call has all of these `bits`. */
    struct {
        uint8_t at, bits;
    } call_sign;

    /* Whether a prologue's start lowers sp and then pushes the frame pointer. May be NULL. */
    bool (*reserves_before_push)(const uint8_t *code, size_t size);

    /* Whether a function's frame has an area that LLVM's stack size omits. May be NULL. */
    bool (*has_scalable_frame)(const uint8_t *code, size_t size);

    /* A function's SM_PROLOGUE_ bits. It reads only until the frame pointer is set, which is as a
     * rule at the start, but LLVM may put an early exit first. */
    uint8_t (*read_prologue)(const uint8_t *code, size_t size);
} sm_arch;

extern const sm_arch sm_arch_x86_64, sm_arch_aarch64, sm_arch_riscv64, sm_arch_win64;

/* A port lists its registers once, as X(column, DWARF number, name). */
#define SM_REGISTER_ROW(column, dwarf, text)                                \
    .register_of[column] = (dwarf), .column_plus_one[dwarf] = (column) + 1, \
    .column_names[column] = (text),

static inline int sm_arch_column(const sm_arch *arch, uint64_t dwarf)
{
    return dwarf < SM_DWARF_REGISTERS ? arch->column_plus_one[dwarf] - 1 : SM_NO_COLUMN;
}

/* For a register that has been checked to have one. */
static inline unsigned sm_arch_known_column(const sm_arch *arch, uint16_t dwarf)
{
    unsigned column = arch->column_plus_one[dwarf] - 1U;
    if (column >= SM_COLUMNS)
        __builtin_unreachable();
    return column;
}

static inline const char *sm_arch_register_name(const sm_arch *arch, uint64_t dwarf)
{
    int column = sm_arch_column(arch, dwarf);
    return column == SM_NO_COLUMN ? "a vector or special register" : arch->column_names[column];
}

static inline uint64_t sm_arch_preserved(const sm_arch *arch)
{
    return SM_BIT(arch->preserved_count) - 1;
}

#endif
