/* What a format of unwind data must provide. unwind.h has the contract of each function. */
#ifndef SM_UNWIND_FORMAT_H
#define SM_UNWIND_FORMAT_H

#include "unwind/unwind.h"

typedef sm_status sm_leave_fn(const sm_unwind_entry *entry, const sm_registers *regs,
                              bool is_interrupted, sm_exit *exit, sm_error *err);
typedef sm_status sm_read_rule_fn(sm_rule_reader *reader, sm_code_address call, bool *is_new,
                                  sm_error *err);
typedef bool sm_may_catch_fn(const sm_unwind_entry *entry, sm_code_address call,
                             bool (*is_usual)(uint64_t personality));

struct sm_unwind_format {
    const char *name; /* As a JIT's author knows it. */

    sm_status (*open)(sm_unwind_table *table, const sm_unwind_data *data, sm_error *err);
    sm_status (*find)(const sm_unwind_table *table, uint64_t pc, sm_unwind_entry *entry,
                      sm_error *err);
    /* These two are NULL for a format that no JIT can give. */
    bool (*function_at)(const sm_unwind_table *table, size_t number, uint64_t *start);
    sm_status (*entry_at)(const void *handle, uint64_t start, sm_unwind_entry *entry,
                          sm_error *err);

    sm_leave_fn *leave;
    sm_read_rule_fn *read_rule;
    sm_may_catch_fn *may_catch;

    /* For a format that describes a frame only at its calls: the rule where one returns to `pc`. */
    sm_status (*rule_at)(const sm_unwind_entry *entry, const sm_arch *arch, uint64_t pc,
                         sm_rule *rule, sm_error *err);
};

/* For a format that has `rule_at`. */
sm_leave_fn sm_leave_at_call;
sm_read_rule_fn sm_read_rule_at_call;

/* .eh_frame's, to which compact unwind turns for what it cannot say. */
void sm_describe_fde(sm_unwind_entry *entry);
sm_leave_fn sm_leave_by_fde;
sm_read_rule_fn sm_read_fde_rule;
sm_may_catch_fn sm_fde_may_catch;

#endif
