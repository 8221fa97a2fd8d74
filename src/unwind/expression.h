/* DWARF expressions, as signal frames and realigned frames use them in unwind data. */
#ifndef SM_UNWIND_EXPRESSION_H
#define SM_UNWIND_EXPRESSION_H

#include "arch/registers.h"
#include "base/reader.h"

/* `cfa`, if given, starts on the stack. Returns why there is no result, or NULL. */
const char *sm_expression_evaluate(sm_reader code, const sm_registers *regs, const uint64_t *cfa,
                                   uint64_t *result);

#endif
