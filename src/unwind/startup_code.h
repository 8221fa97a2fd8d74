/* Frames of the toolchain's own start-up files, which have no unwind data. */
#ifndef SM_UNWIND_STARTUP_CODE_H
#define SM_UNWIND_STARTUP_CODE_H

#include "unwind/rule.h"

/* Whether `regs->pc` returns into such code. Nothing below `code_start` is read. */
bool sm_rule_for_startup_code(sm_rule *rule, const sm_registers *regs, uint64_t code_start);

#endif
