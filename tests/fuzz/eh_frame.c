/* Unwind data: entries, programs, expressions and the search table, for both CPUs. */
#include "fuzz.h"
#include "unwind/expression.h"
#include "unwind/fde_table.h"
#include "unwind/rule.h"

size_t fuzz_inputs_accepted;

static void evaluate_row(const sm_cfi *cfi, sm_bytes *stack)
{
    sm_memory memory = {sm_bytes_read, stack};
    sm_registers regs = {.arch = cfi->arch, .memory = &memory, .known = 0x55555};
    sm_rule rule;
    uint64_t value = 0;
    sm_rule_from_row(&rule, cfi->arch, &cfi->row);
    if (cfi->row.cfa_expression)
        sm_expression_evaluate(sm_cfi_expression(cfi->fde, cfi->row.cfa_expression), &regs, NULL,
                               &value);
    for (int column = 0; column < SM_COLUMNS; column++) {
        if (cfi->row.recovery[column] >= SM_AT_EXPRESSION)
            sm_expression_evaluate(sm_cfi_expression(cfi->fde, cfi->row.operand[column]), &regs,
                                   &value, &value);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    sm_unwind_bytes section = {data, size, 0x10000};
    sm_fde_table table;
    sm_fde fde;
    sm_error err;
    if (sm_eh_frame_hdr_target(section)) {
        sm_fde_table_from_header(&table, section, section);
        sm_fde_table_find(&table, 0x10020, &fde, &err);
    }
    if (sm_fde_table_build(&table, section, &err) != SM_OK)
        return 0;
    fuzz_inputs_accepted++;
    for (size_t i = 0; i < table.sorted.count; i++) {
        sm_cfi cfi;
        if (sm_fde_table_find(&table, table.sorted.items[i].start, &fde, &err) != SM_OK ||
            sm_cfi_start(&cfi, size % 2 ? &sm_arch_aarch64 : &sm_arch_x86_64, &fde, &err) != SM_OK)
            continue;
        for (uint64_t pc = fde.start; pc < fde.end && sm_cfi_seek(&cfi, pc, &err) == SM_OK;
             pc = cfi.row_end)
            evaluate_row(&cfi, &(sm_bytes){data, size});
    }
    sm_fde_table_fini(&table);
    return 0;
}
