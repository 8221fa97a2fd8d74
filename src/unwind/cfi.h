/* Runs an FDE's program, to learn where a frame keeps its caller's registers at one address. */
#ifndef SM_UNWIND_CFI_H
#define SM_UNWIND_CFI_H

#include "arch/arch.h"
#include "unwind/eh_frame.h"

typedef enum sm_recovery {
    SM_UNCHANGED,
    SM_UNDEFINED,
    SM_AT_OFFSET,     /* Saved at CFA + operand. */
    SM_IS_OFFSET,     /* Equal to CFA + operand. */
    SM_IN_COLUMN,     /* Held in the column that the operand names. */
    SM_AT_EXPRESSION, /* For these two the operand is the expression's offset from the FDE. */
    SM_IS_EXPRESSION,
} sm_recovery;

/* The CFA (canonical frame address) is the caller's stack pointer as its call started. */
typedef struct sm_row {
    int32_t cfa_column; /* SM_NO_COLUMN until the program defines it. */
    int32_t cfa_offset;
    int32_t cfa_expression; /* Its offset from the FDE; 0 if the two members above apply. */
    bool signed_return_address;
    uint64_t changed; /* The columns whose recovery is not SM_UNCHANGED. */
    uint8_t recovery[SM_COLUMNS];
    int32_t operand[SM_COLUMNS];
} sm_row;

#define SM_REMEMBERED_ROWS 8

typedef struct sm_cfi {
    const sm_arch *arch;
    const sm_fde *fde;
    sm_reader in;
    uint64_t row_start, row_end; /* The addresses that `row` describes. */
    uint64_t ever_changed;       /* The columns changed in any row so far. */
    uint64_t edits;              /* Moves on when more of the row changes than its CFA's offset. */
    sm_row row;
    sm_row initial;
    sm_row remembered[SM_REMEMBERED_ROWS];
    unsigned depth;
} sm_cfi;

/* `fde` must outlive `cfi`. */
sm_status sm_cfi_start(sm_cfi *cfi, const sm_arch *arch, const sm_fde *fde, sm_error *err);

/* Makes `cfi->row` the row for `pc`. Rising addresses run the program only once in all. */
sm_status sm_cfi_seek(sm_cfi *cfi, uint64_t pc, sm_error *err);

/* The bytes of the expression that a row of this FDE names. */
sm_reader sm_cfi_expression(const sm_fde *fde, int32_t operand);

#endif
