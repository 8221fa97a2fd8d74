#include "unwind/cfi.h"

/* DWARF 5, section 7.24, and the GNU extensions. */
enum {
    CFA_NOP = 0x00,
    CFA_SET_LOC = 0x01,
    CFA_ADVANCE_LOC1 = 0x02,
    CFA_ADVANCE_LOC2 = 0x03,
    CFA_ADVANCE_LOC4 = 0x04,
    CFA_OFFSET_EXTENDED = 0x05,
    CFA_RESTORE_EXTENDED = 0x06,
    CFA_UNDEFINED = 0x07,
    CFA_SAME_VALUE = 0x08,
    CFA_REGISTER = 0x09,
    CFA_REMEMBER_STATE = 0x0a,
    CFA_RESTORE_STATE = 0x0b,
    CFA_DEF_CFA = 0x0c,
    CFA_DEF_CFA_REGISTER = 0x0d,
    CFA_DEF_CFA_OFFSET = 0x0e,
    CFA_DEF_CFA_EXPRESSION = 0x0f,
    CFA_EXPRESSION = 0x10,
    CFA_OFFSET_EXTENDED_SF = 0x11,
    CFA_DEF_CFA_SF = 0x12,
    CFA_DEF_CFA_OFFSET_SF = 0x13,
    CFA_VAL_OFFSET = 0x14,
    CFA_VAL_OFFSET_SF = 0x15,
    CFA_VAL_EXPRESSION = 0x16,
    CFA_NEGATE_RA_STATE_WITH_PC = 0x2c,
    CFA_NEGATE_RA_STATE = 0x2d,
    CFA_ARGS_SIZE = 0x2e,
    CFA_NEGATIVE_OFFSET_EXTENDED = 0x2f,
    /* These carry an operand in their low six bits. */
    CFA_ADVANCE_LOC = 0x40,
    CFA_OFFSET = 0x80,
    CFA_RESTORE = 0xc0,
};

/* Rows hold 32-bit operands, so a frame of 2 GB or more reads as bad data. */
static int32_t narrow(sm_cfi *cfi, int64_t value)
{
    cfi->in.overrun |= value != (int32_t)value;
    return (int32_t)value;
}

static int32_t read_factored(sm_cfi *cfi, bool is_signed)
{
    int64_t factor = narrow(cfi, (int64_t)sm_read_leb(&cfi->in, is_signed));
    return narrow(cfi, factor * narrow(cfi, cfi->fde->data_alignment));
}

static int32_t skip_expression(sm_cfi *cfi)
{
    int32_t from_fde = narrow(cfi, (int64_t)cfi->in.offset - (int64_t)cfi->fde->offset);
    sm_read_bytes(&cfi->in, sm_read_uleb(&cfi->in));
    return from_fde;
}

sm_reader sm_cfi_expression(const sm_fde *fde, int32_t operand)
{
    sm_reader in =
        sm_reader_at(fde->section.data, fde->section.size, fde->offset + (uint64_t)operand, false);
    size_t length = (size_t)sm_read_uleb(&in);
    return sm_reader_at(in.data + in.offset, length, 0, false);
}

static int column_of(const sm_cfi *cfi, uint64_t dwarf)
{
    return dwarf == cfi->fde->ra_register ? cfi->arch->ra_column : sm_arch_column(cfi->arch, dwarf);
}

static int read_column(sm_cfi *cfi)
{
    return column_of(cfi, sm_read_uleb(&cfi->in));
}

static void set(sm_cfi *cfi, int column, sm_recovery recovery, int32_t operand)
{
    if (column == SM_NO_COLUMN)
        return;
    sm_row *row = &cfi->row;
    row->recovery[column] = (uint8_t)recovery;
    row->operand[column] = operand;
    row->changed &= ~SM_BIT(column);
    row->changed |= recovery == SM_UNCHANGED ? 0 : SM_BIT(column);
    cfi->ever_changed |= row->changed;
}

static void restore(sm_cfi *cfi, int column)
{
    if (column != SM_NO_COLUMN)
        set(cfi, column, cfi->initial.recovery[column], cfi->initial.operand[column]);
}

static void define_register(sm_cfi *cfi, unsigned op)
{
    int column = read_column(cfi);
    switch (op) {
    case CFA_OFFSET_EXTENDED:
    case CFA_OFFSET_EXTENDED_SF:
        set(cfi, column, SM_AT_OFFSET, read_factored(cfi, op == CFA_OFFSET_EXTENDED_SF));
        break;
    case CFA_NEGATIVE_OFFSET_EXTENDED:
        set(cfi, column, SM_AT_OFFSET, narrow(cfi, -(int64_t)read_factored(cfi, false)));
        break;
    case CFA_VAL_OFFSET:
    case CFA_VAL_OFFSET_SF:
        set(cfi, column, SM_IS_OFFSET, read_factored(cfi, op == CFA_VAL_OFFSET_SF));
        break;
    case CFA_EXPRESSION:
    case CFA_VAL_EXPRESSION:
        set(cfi, column, op == CFA_EXPRESSION ? SM_AT_EXPRESSION : SM_IS_EXPRESSION,
            skip_expression(cfi));
        break;
    case CFA_REGISTER: {
        int holder = sm_arch_column(cfi->arch, sm_read_uleb(&cfi->in));
        set(cfi, column, holder == SM_NO_COLUMN ? SM_UNDEFINED : SM_IN_COLUMN, holder);
        /* An undefined return address ends a stack, and this is not that. */
        cfi->in.overrun |= holder == SM_NO_COLUMN && column == cfi->arch->ra_column;
        break;
    }
    case CFA_RESTORE_EXTENDED:
        restore(cfi, column);
        break;
    default:
        set(cfi, column, op == CFA_UNDEFINED ? SM_UNDEFINED : SM_UNCHANGED, 0);
    }
}

static void define_cfa(sm_cfi *cfi, unsigned op)
{
    sm_row *row = &cfi->row;
    if (op == CFA_DEF_CFA || op == CFA_DEF_CFA_SF || op == CFA_DEF_CFA_REGISTER) {
        row->cfa_column = sm_arch_column(cfi->arch, sm_read_uleb(&cfi->in));
        row->cfa_expression = 0;
    }
    if (op == CFA_DEF_CFA || op == CFA_DEF_CFA_OFFSET)
        row->cfa_offset = narrow(cfi, (int64_t)sm_read_uleb(&cfi->in));
    else if (op == CFA_DEF_CFA_SF || op == CFA_DEF_CFA_OFFSET_SF)
        row->cfa_offset = read_factored(cfi, true);
    else if (op == CFA_DEF_CFA_EXPRESSION)
        row->cfa_expression = skip_expression(cfi);
}

static void end_row_after(sm_cfi *cfi, uint64_t units)
{
    cfi->row_end = cfi->row_start + units * cfi->fde->code_alignment;
}

/* Returns what is wrong with the instruction, or NULL. */
static const char *execute(sm_cfi *cfi)
{
    unsigned op = (unsigned)sm_read(&cfi->in, 1);
    unsigned low = op & 0x3f;
    cfi->edits += (op < CFA_ADVANCE_LOC1 || op > CFA_ADVANCE_LOC4) && op != CFA_DEF_CFA_OFFSET;
    switch (op & 0xc0 ? op & 0xc0 : op) {
    case CFA_ADVANCE_LOC:
        end_row_after(cfi, low);
        break;
    case CFA_ADVANCE_LOC1:
    case CFA_ADVANCE_LOC2:
    case CFA_ADVANCE_LOC4:
        end_row_after(cfi, sm_read(&cfi->in, (size_t)1 << (op - CFA_ADVANCE_LOC1)));
        break;
    case CFA_SET_LOC:
        cfi->row_end =
            sm_read_encoded(&cfi->in, cfi->fde->pointer_encoding, cfi->fde->section.address);
        break;
    case CFA_OFFSET:
        set(cfi, column_of(cfi, low), SM_AT_OFFSET, read_factored(cfi, false));
        break;
    case CFA_RESTORE:
        restore(cfi, column_of(cfi, low));
        break;
    case CFA_OFFSET_EXTENDED ... CFA_REGISTER:
    case CFA_EXPRESSION:
    case CFA_OFFSET_EXTENDED_SF:
    case CFA_VAL_OFFSET ... CFA_VAL_EXPRESSION:
    case CFA_NEGATIVE_OFFSET_EXTENDED:
        define_register(cfi, op);
        break;
    case CFA_DEF_CFA ... CFA_DEF_CFA_EXPRESSION:
    case CFA_DEF_CFA_SF:
    case CFA_DEF_CFA_OFFSET_SF:
        define_cfa(cfi, op);
        break;
    case CFA_REMEMBER_STATE:
        if (cfi->depth == SM_REMEMBERED_ROWS)
            return "more than 8 remembered states";
        cfi->remembered[cfi->depth++] = cfi->row;
        break;
    case CFA_RESTORE_STATE:
        if (cfi->depth == 0)
            return "a state is restored that was not remembered";
        cfi->row = cfi->remembered[--cfi->depth];
        break;
    case CFA_NEGATE_RA_STATE:
    case CFA_NEGATE_RA_STATE_WITH_PC:
        cfi->row.signed_return_address ^= true;
        break;
    case CFA_ARGS_SIZE:
        sm_read_uleb(&cfi->in);
        break;
    case CFA_NOP:
        break;
    default:
        return "unknown call frame instruction";
    }
    if (cfi->row_end < cfi->row_start)
        return "the address runs backwards";
    return cfi->in.overrun ? "an operand is truncated, unusable, or 2 GB or more" : NULL;
}

/* Most instructions are these two, as each epilogue inside a function moves the CFA and back. */
SM_INLINE bool execute_usual(sm_cfi *cfi)
{
    const uint8_t *next = cfi->in.data + cfi->in.offset;
    if (next[0] == CFA_DEF_CFA_OFFSET && sm_reader_left(&cfi->in) > 1 && next[1] < 0x80) {
        cfi->row.cfa_offset = next[1];
        cfi->in.offset += 2;
        return true;
    }
    uint64_t end = cfi->row_start + (next[0] & 0x3fU) * cfi->fde->code_alignment;
    if ((next[0] & 0xc0) != CFA_ADVANCE_LOC || end < cfi->row_start)
        return false;
    cfi->row_end = end;
    cfi->in.offset++;
    return true;
}

/* Runs up to the instruction that moves the address on, or to the end. */
SM_INLINE sm_status run_row(sm_cfi *cfi, sm_error *err)
{
    cfi->row_start = cfi->row_end;
    while (cfi->row_end == cfi->row_start) {
        if (!sm_reader_left(&cfi->in)) {
            cfi->row_end = UINT64_MAX;
            break;
        }
        if (execute_usual(cfi))
            continue;
        uint64_t at = cfi->fde->section.address + cfi->in.offset;
        const char *problem = execute(cfi);
        if (problem)
            return SM_BAD_UNWIND(err, at, "%s", problem);
    }
    return SM_OK;
}

static void rewind_program(sm_cfi *cfi)
{
    const sm_fde *fde = cfi->fde;
    cfi->in = sm_reader_at(fde->section.data, fde->program_end, fde->program, false);
    cfi->row_start = cfi->row_end = fde->start;
    cfi->depth = 0;
}

sm_status sm_cfi_start(sm_cfi *cfi, const sm_arch *arch, const sm_fde *fde, sm_error *err)
{
    cfi->arch = arch;
    cfi->fde = fde;
    cfi->in =
        sm_reader_at(fde->section.data, fde->initial_program_end, fde->initial_program, false);
    cfi->row_end = cfi->ever_changed = cfi->edits = 0;
    cfi->depth = 0;
    cfi->row = cfi->initial = (sm_row){.cfa_column = SM_NO_COLUMN};
    SM_TRY(run_row(cfi, err));
    if (cfi->row_end != UINT64_MAX)
        return SM_BAD_UNWIND(err, fde->section.address + fde->initial_program,
                             "a CIE moves the address");
    cfi->initial = cfi->row;
    rewind_program(cfi);
    return SM_OK;
}

sm_status sm_cfi_seek(sm_cfi *cfi, uint64_t pc, sm_error *err)
{
    if (pc < cfi->row_start) {
        cfi->row = cfi->initial;
        cfi->edits++;
        rewind_program(cfi);
    }
    while (pc >= cfi->row_end && cfi->row_end != UINT64_MAX)
        SM_TRY(run_row(cfi, err));
    return SM_OK;
}
