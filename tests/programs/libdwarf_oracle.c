/*
 * libdwarf_oracle FILE: reads return addresses in hex, and compares our rule for each call with
 * libdwarf's row. Prints how many were equal, had no entry, and did not reduce to a rule.
 */
#include "object/elf.h"
#include "unwind/fde_table.h"
#include "unwind/rule.h"

#include <elf.h>
#include <fcntl.h>
#include <libdwarf/dwarf.h>
#include <libdwarf/libdwarf.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

static uint64_t pc;

#define REQUIRE(condition)                                                 \
    do {                                                                   \
        if (!(condition)) {                                                \
            fprintf(stderr, "at 0x%" PRIx64 ": not %s\n", pc, #condition); \
            exit(EXIT_FAILURE);                                            \
        }                                                                  \
    } while (0)

static const sm_arch *open_ours(int fd, sm_fde_table *table)
{
    sm_bytes file = {NULL, (size_t)lseek(fd, 0, SEEK_END)};
    file.data = mmap(NULL, file.size, PROT_READ, MAP_PRIVATE, fd, 0);
    sm_elf elf;
    REQUIRE(sm_elf_open(&elf, (sm_memory){sm_bytes_read, &file}, file.size, NULL) == SM_OK);
    sm_unwind_bytes parts[2];
    for (uint32_t i = 0, index = 0; i < 2; i++, index = 0) {
        sm_elf_section found;
        REQUIRE(!sm_elf_next_named(&elf, i ? ".eh_frame" : ".eh_frame_hdr", &index, &found, NULL));
        parts[i] = (sm_unwind_bytes){file.data + found.offset, found.size, found.address};
    }
    REQUIRE(sm_eh_frame_hdr_target(parts[0]) == parts[1].address);
    sm_fde_table_from_header(table, parts[0], parts[1]);
    return elf.machine == EM_X86_64 ? &sm_arch_x86_64 : &sm_arch_aarch64;
}

static bool is_saved_at(const Dwarf_Regtable_Entry3 *entry, int32_t offset)
{
    return entry->dw_value_type == DW_EXPR_OFFSET && entry->dw_offset_relevant &&
           entry->dw_regnum == DW_FRAME_CFA_COL3 &&
           (int64_t)entry->dw_offset_or_block_len == offset;
}

static void compare(const sm_arch *arch, const sm_rule *rule, const Dwarf_Regtable3 *row)
{
    const Dwarf_Regtable_Entry3 *ra = &row->rt3_rules[arch->register_of[arch->ra_column]];
    if (rule->ends_stack) {
        REQUIRE(ra->dw_regnum == DW_FRAME_UNDEFINED_VAL);
        return;
    }
    REQUIRE(row->rt3_cfa_rule.dw_value_type == DW_EXPR_OFFSET);
    REQUIRE(row->rt3_cfa_rule.dw_regnum == arch->register_of[rule->cfa_column]);
    REQUIRE((int64_t)row->rt3_cfa_rule.dw_offset_or_block_len == rule->cfa_offset);
    REQUIRE(is_saved_at(ra, rule->ra_offset));
    for (unsigned column = 0; column < arch->preserved_count; column++) {
        const Dwarf_Regtable_Entry3 *entry = &row->rt3_rules[arch->register_of[column]];
        if (rule->saved & SM_BIT(column))
            REQUIRE(is_saved_at(entry, rule->saved_at[column]));
        else
            REQUIRE(entry->dw_regnum ==
                    (rule->lost & SM_BIT(column) ? DW_FRAME_UNDEFINED_VAL : DW_FRAME_SAME_VAL));
    }
}

static bool is_irregular(const sm_arch *arch, const Dwarf_Regtable3 *row)
{
    const Dwarf_Regtable_Entry3 *rules = row->rt3_rules;
    bool irregular = row->rt3_cfa_rule.dw_value_type != DW_EXPR_OFFSET ||
                     !rules[arch->register_of[arch->ra_column]].dw_offset_relevant ||
                     rules[arch->register_of[arch->sp_column]].dw_regnum != DW_FRAME_SAME_VAL;
    for (unsigned column = 0; column < arch->root_count; column++) {
        const Dwarf_Regtable_Entry3 *entry = &rules[arch->register_of[column]];
        irregular |=
            entry->dw_value_type != DW_EXPR_OFFSET || entry->dw_regnum < SM_DWARF_REGISTERS;
    }
    return irregular;
}

int main(int argc, char **argv)
{
    REQUIRE(argc == 2);
    int fd = open(argv[1], O_RDONLY);
    sm_fde_table table;
    const sm_arch *arch = open_ours(fd, &table);
    Dwarf_Debug debug;
    Dwarf_Error error;
    Dwarf_Cie *cies;
    Dwarf_Fde *fdes;
    Dwarf_Signed cie_count, fde_count;
    REQUIRE(dwarf_init(fd, DW_DLC_READ, NULL, NULL, &debug, &error) == DW_DLV_OK);
    dwarf_set_frame_rule_initial_value(debug, DW_FRAME_SAME_VAL);
    dwarf_set_frame_rule_table_size(debug, 128);
    REQUIRE(!dwarf_get_fde_list_eh(debug, &cies, &cie_count, &fdes, &fde_count, &error));

    size_t equal = 0, absent = 0, irregular = 0;
    for (char line[32]; fgets(line, sizeof line, stdin);) {
        pc = strtoull(line, NULL, 16) - 1;
        sm_fde fde;
        Dwarf_Fde theirs;
        Dwarf_Addr low, high;
        REQUIRE(sm_fde_table_find(&table, pc, &fde, NULL) == SM_OK);
        if (dwarf_get_fde_at_pc(fdes, pc, &theirs, &low, &high, &error) != DW_DLV_OK) {
            REQUIRE(fde.start == fde.end);
            absent++;
            continue;
        }
        REQUIRE(fde.start == low && fde.end == high + 1);

        sm_cfi cfi;
        sm_rule rule;
        Dwarf_Regtable_Entry3 rules[128];
        Dwarf_Regtable3 row = {.rt3_reg_table_size = SM_COUNT(rules), .rt3_rules = rules};
        REQUIRE(!dwarf_get_fde_info_for_all_regs3(theirs, pc, &row, &low, &error));
        REQUIRE(!sm_cfi_start(&cfi, arch, &fde, NULL) && !sm_cfi_seek(&cfi, pc, NULL));
        if (sm_rule_from_row(&rule, arch, &cfi.row)) {
            compare(arch, &rule, &row);
            equal++;
        } else {
            REQUIRE(is_irregular(arch, &row));
            irregular++;
        }
    }
    printf("%zu %zu %zu\n", equal, absent, irregular);
    return 0;
}
