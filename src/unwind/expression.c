#include "unwind/expression.h"

/* DWARF 5, section 7.7.1. */
enum {
    OP_DEREF = 0x06,
    OP_CONST1U = 0x08,
    OP_CONST8S = 0x0f,
    OP_CONSTU = 0x10,
    OP_CONSTS = 0x11,
    OP_DUP = 0x12,
    OP_DROP = 0x13,
    OP_OVER = 0x14,
    OP_PICK = 0x15,
    OP_SWAP = 0x16,
    OP_AND = 0x1a,
    OP_MINUS = 0x1c,
    OP_MUL = 0x1e,
    OP_NEG = 0x1f,
    OP_NOT = 0x20,
    OP_OR = 0x21,
    OP_PLUS = 0x22,
    OP_PLUS_UCONST = 0x23,
    OP_SHL = 0x24,
    OP_SHR = 0x25,
    OP_XOR = 0x27,
    OP_EQ = 0x29,
    OP_GE = 0x2a,
    OP_GT = 0x2b,
    OP_LE = 0x2c,
    OP_LT = 0x2d,
    OP_NE = 0x2e,
    OP_LIT0 = 0x30,
    OP_LIT31 = 0x4f,
    OP_BREG0 = 0x70,
    OP_BREG31 = 0x8f,
    OP_BREGX = 0x92,
    OP_DEREF_SIZE = 0x94,
    OP_NOP = 0x96,
};

#define DWARF_VECTOR_GRANULE 46 /* AArch64's VG. */

typedef struct machine {
    const sm_registers *regs;
    sm_reader code;
    const char *problem;
    size_t depth;
    uint64_t stack[16];
} machine;

static void push(machine *m, uint64_t value)
{
    if (m->depth == SM_COUNT(m->stack))
        m->problem = "its unwind expression is too deep";
    else
        m->stack[m->depth++] = value;
}

static uint64_t peek(machine *m, uint64_t from_top)
{
    if (from_top < m->depth)
        return m->stack[m->depth - 1 - from_top];
    m->problem = "its unwind expression lacks an operand";
    return 0;
}

static uint64_t pop(machine *m)
{
    uint64_t value = peek(m, 0);
    m->depth -= m->depth > 0;
    return value;
}

static void push_register(machine *m, uint64_t dwarf)
{
    const sm_arch *arch = m->regs->arch;
    int column = sm_arch_column(arch, dwarf);
    uint64_t value = 0;
    /* Where a call pushes the return address, that column is the pc; PLT entries read it. */
    if (column == arch->ra_column && arch->call_pushes)
        value = m->regs->pc;
    else if (arch->has_scalable_frame && dwarf == DWARF_VECTOR_GRANULE)
        m->problem = "its size depends on the SVE vector length; give it a frame pointer";
    else if (!sm_registers_get(m->regs, column, &value))
        m->problem = "its unwind expression needs a register whose value is lost";
    push(m, value + (uint64_t)sm_read_sleb(&m->code));
}

static void dereference(machine *m, uint64_t size)
{
    uint64_t address = pop(m) + m->regs->delta;
    uint8_t bytes[8] = {0};
    if (m->regs->delta && address - m->regs->sp > SM_COPY_REACH)
        m->problem = "its unwind expression reads outside the copy of the stack";
    if (!m->problem &&
        (size > sizeof bytes || !sm_memory_read(m->regs->memory, address, bytes, (size_t)size)))
        m->problem = "its unwind expression reads memory that is not there";
    push(m, sm_load(bytes, sizeof bytes, false));
}

static bool combine(unsigned op, uint64_t a, uint64_t b, uint64_t *result)
{
    int order = SM_COMPARE((int64_t)a, (int64_t)b);
    switch (op) {
        /* clang-format off */
    case OP_AND: *result = a & b; return true;
    case OP_OR: *result = a | b; return true;
    case OP_XOR: *result = a ^ b; return true;
    case OP_PLUS: *result = a + b; return true;
    case OP_MINUS: *result = a - b; return true;
    case OP_MUL: *result = a * b; return true;
    case OP_SHL: *result = b < 64 ? a << b : 0; return true;
    case OP_SHR: *result = b < 64 ? a >> b : 0; return true;
    case OP_EQ: *result = order == 0; return true;
    case OP_NE: *result = order != 0; return true;
    case OP_GE: *result = order >= 0; return true;
    case OP_GT: *result = order > 0; return true;
    case OP_LE: *result = order <= 0; return true;
    case OP_LT: *result = order < 0; return true;
        /* clang-format on */
    default:
        return false;
    }
}

static void execute_binary(machine *m, unsigned op)
{
    uint64_t top = pop(m);
    uint64_t below = pop(m);
    uint64_t result = below;
    if (op == OP_SWAP)
        push(m, top);
    else if (!combine(op, below, top, &result))
        m->problem = "its unwind expression has an unsupported operation";
    push(m, result);
}

static void execute(machine *m, unsigned op)
{
    switch (op) {
    case OP_LIT0 ... OP_LIT31:
        push(m, op - OP_LIT0);
        break;
    case OP_CONST1U ... OP_CONST8S: {
        size_t width = (size_t)1 << (op - OP_CONST1U) / 2;
        push(m, op & 1 ? (uint64_t)sm_read_signed(&m->code, width) : sm_read(&m->code, width));
        break;
    }
    case OP_CONSTU:
    case OP_CONSTS:
        push(m, sm_read_leb(&m->code, op == OP_CONSTS));
        break;
    case OP_BREG0 ... OP_BREG31:
    case OP_BREGX:
        push_register(m, op == OP_BREGX ? sm_read_uleb(&m->code) : op - OP_BREG0);
        break;
    case OP_DEREF:
    case OP_DEREF_SIZE:
        dereference(m, op == OP_DEREF ? SM_WORD : sm_read(&m->code, 1));
        break;
    case OP_DUP:
    case OP_OVER:
    case OP_PICK:
        push(m, peek(m, op == OP_PICK ? sm_read(&m->code, 1) : op == OP_OVER));
        break;
    case OP_DROP:
        pop(m);
        break;
    case OP_NEG:
    case OP_NOT:
        push(m, ~pop(m) + (op == OP_NEG));
        break;
    case OP_PLUS_UCONST:
        push(m, pop(m) + sm_read_uleb(&m->code));
        break;
    case OP_NOP:
        break;
    default:
        execute_binary(m, op);
    }
}

const char *sm_expression_evaluate(sm_reader code, const sm_registers *regs, const uint64_t *cfa,
                                   uint64_t *result)
{
    machine m = {.regs = regs, .code = code};
    if (cfa)
        push(&m, *cfa);
    while (sm_reader_left(&m.code) && !m.problem) {
        execute(&m, (unsigned)sm_read(&m.code, 1));
        if (m.code.overrun)
            m.problem = "its unwind expression is truncated";
    }
    *result = m.problem ? 0 : pop(&m);
    return m.problem;
}
