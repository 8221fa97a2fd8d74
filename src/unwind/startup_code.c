#include "unwind/startup_code.h"

enum {
    ANY = -1
};

/*
 * gcc's __do_global_dtors_aux for x86-64, which runs the destructors of a shared object's globals,
 * from its start to its call of __cxa_finalize. The code itself shows the frame: one push.
 */
/* clang-format off */
static const int16_t before_call[] = {
    0x80, 0x3d, ANY, ANY, ANY, ANY, 0x00,       /* cmpb $0, completed */
    0x75, ANY,                                  /* jne                */
    0x55,                                       /* push %rbp          */
    0x48, 0x83, 0x3d, ANY, ANY, ANY, ANY, 0x00, /* cmpq $0, __cxa_finalize */
    0x48, 0x89, 0xe5,                           /* mov %rsp, %rbp     */
    0x74, ANY,                                  /* je                 */
    0x48, ANY, 0x3d, ANY, ANY, ANY, ANY,        /* mov or lea __dso_handle, %rdi */
};
/* clang-format on */

static bool matches(const sm_registers *regs, uint64_t code_start, uint64_t call_size)
{
    uint8_t code[SM_COUNT(before_call)];
    if (regs->pc - code_start < call_size + sizeof code ||
        !sm_memory_read(regs->memory, regs->pc - call_size - sizeof code, code, sizeof code))
        return false;
    for (size_t i = 0; i < sizeof code; i++) {
        if (before_call[i] != ANY && before_call[i] != code[i])
            return false;
    }
    return true;
}

bool sm_rule_for_startup_code(sm_rule *rule, const sm_registers *regs, uint64_t code_start)
{
    /* The call is direct, or through the GOT. */
    if (regs->arch != &sm_arch_x86_64 ||
        !(matches(regs, code_start, 5) || matches(regs, code_start, 6)))
        return false;
    *rule = (sm_rule){.cfa_column = regs->arch->sp_column,
                      .cfa_offset = 2 * SM_WORD,
                      .ra_offset = -SM_WORD,
                      .saved = SM_BIT(SM_FP_COLUMN),
                      .saved_at[SM_FP_COLUMN] = -2 * SM_WORD};
    return true;
}
