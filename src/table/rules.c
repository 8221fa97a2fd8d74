#include "table/rules.h"

#include "os/memory.h"

enum {
    SIGNED_RETURN_ADDRESS = 1,
    SP_FROM_CFA = 2,
    FLAGS_SHIFT = 2,
    PROLOGUE_SHIFT = 4,
    EXPOSES_SLOTS = 1 << 12,
    SMALLEST_RULE = 7,
};

void sm_pack_rules(const sm_call_rule *rules, size_t count, sm_output *out)
{
    for (size_t i = 0; i < count; i++) {
        const sm_call_rule *call = &rules[i];
        const sm_rule *rule = &call->rule;
        sm_put_uleb(out, (rule->signed_return_address ? SIGNED_RETURN_ADDRESS : 0) |
                             (call->sp_from_cfa ? SP_FROM_CFA : 0) |
                             (call->flags & SM_EXPOSES_SLOTS ? EXPOSES_SLOTS : 0) |
                             (unsigned)(call->flags & SM_STATEPOINT_FLAGS) << FLAGS_SHIFT |
                             (unsigned)rule->prologue << PROLOGUE_SHIFT);
        sm_put_uleb(out, call->calling_convention);
        sm_put_uleb(out, rule->cfa_column);
        sm_put_sleb(out, rule->cfa_offset);
        sm_put_sleb(out, rule->ra_offset);
        sm_put_uleb(out, rule->lost);
        sm_put_uleb(out, rule->saved);
        for (uint64_t left = rule->saved; left;)
            sm_put_sleb(out, rule->saved_at[sm_pop_bit(&left)]);
    }
}

static void unpack_rule(sm_reader *in, sm_call_rule *call)
{
    uint64_t bits = sm_read_uleb(in);
    *call = (sm_call_rule){.flags = (bits >> FLAGS_SHIFT & SM_STATEPOINT_FLAGS) |
                                    (bits & EXPOSES_SLOTS ? SM_EXPOSES_SLOTS : 0),
                           .sp_from_cfa = bits & SP_FROM_CFA};
    sm_rule *rule = &call->rule;
    rule->signed_return_address = bits & SIGNED_RETURN_ADDRESS;
    rule->prologue = (uint8_t)(bits >> PROLOGUE_SHIFT);
    call->calling_convention = (uint16_t)sm_read_uleb(in);
    rule->cfa_column = (uint8_t)sm_read_uleb(in);
    rule->cfa_offset = (int32_t)sm_read_sleb(in);
    rule->ra_offset = (int32_t)sm_read_sleb(in);
    rule->lost = (uint32_t)sm_read_uleb(in);
    rule->saved = (uint32_t)sm_read_uleb(in);
    in->overrun |= rule->saved >= SM_BIT(SM_MAX_PRESERVED);
    for (uint64_t left = rule->saved; left && !in->overrun;)
        rule->saved_at[sm_pop_bit(&left)] = (int32_t)sm_read_sleb(in);
}

sm_status sm_unpack_rules(sm_bytes packed, size_t count, sm_call_rule **rules, sm_error *err)
{
    sm_reader in = sm_reader_at(packed.data, packed.size, count * SMALLEST_RULE, false);
    *rules = NULL;
    if (count && !in.overrun && !(*rules = sm_allocate_for_scans(count * sizeof **rules)))
        return SM_OUT_OF_MEMORY(err);
    in.offset = 0;
    for (size_t i = 0; i < count && !in.overrun; i++)
        unpack_rule(&in, &(*rules)[i]);
    if (in.overrun || sm_reader_left(&in))
        return SM_FAIL(err, SM_ERR_MALFORMED, 0, "a table is damaged: its rules cannot be read");
    return SM_OK;
}
