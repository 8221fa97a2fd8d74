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

/* Moves a statepoint's record back to its return address, if LLVM has put padding in between. */
SM_INLINE void sm_skip_padding(sm_rule_finder *finder, sm_record *record)
{
    const sm_arch *arch = finder->source->arch;
    sm_bytes code = arch->padding_after_call ? sm_rule_finder_code(finder) : (sm_bytes){0};
    if (code.data && record->instruction_offset <= code.size)
        record->instruction_offset -=
            arch->padding_after_call(code.data, record->instruction_offset);
}

#endif
