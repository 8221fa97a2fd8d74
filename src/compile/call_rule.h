/* Finds the rule for each call of one managed function, and checks the map against it. */
#ifndef SM_COMPILE_CALL_RULE_H
#define SM_COMPILE_CALL_RULE_H

#include "compile/functions.h"

typedef struct sm_rule_finder {
    sm_source *source;
    const sm_map_function *function;
    bool check_calls;
    bool has_asked_for_code;
    sm_bytes code;
    sm_rule_reader reader; /* Its `rule` is the result. */
} sm_rule_finder;

void sm_rule_finder_init(sm_rule_finder *finder, sm_source *source, const sm_map_function *function,
                         const sm_unwind_entry *entry);

/* The function's code from its start, or nothing if that cannot be read. */
sm_bytes sm_rule_finder_code(sm_rule_finder *finder);

/*
 * As sm_read_rule(). Fails with SM_ERR_CONFLICT if a record with this return address cannot be of
 * this code.
 */
sm_status sm_find_rule(sm_rule_finder *finder, sm_return_address address, bool *is_new,
                       sm_error *err);

#endif
