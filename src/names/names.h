#ifndef SM_NAMES_NAMES_H
#define SM_NAMES_NAMES_H

#include "base/vector.h"

#include <stackmap/names.h>

/* In a variable's location, the register that stands for the CFA. */
#define SM_CFA_REGISTER UINT16_MAX

/* A variable, or a piece of one, while it is in one register or at one offset from a register. */
typedef struct sm_variable {
    const char *name;
    uint64_t start, end;
    sm_location location;
} sm_variable;

typedef SM_VECTOR(sm_variable) sm_variables;

/* Replaces `found` by the variables that have such a place at `address`, innermost first. */
sm_status sm_names_variables_at(sm_names *names, uint64_t address, sm_variables *found,
                                sm_error *err);

/* For ELF: the global variable that holds `address`, or NULL, and where it starts. */
sm_status sm_names_global_at(sm_names *names, uint64_t address, const char **symbol,
                             uint64_t *start, sm_error *err);

#endif
