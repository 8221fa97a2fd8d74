/*
 * In DWARF 5, libdwarf 20210528 starts each sequence of a line table in file 0, where the standard
 * has file 1. Its rows do not say whether a 0 was that or was meant, so this finds out.
 */
#include "names/units.h"

typedef struct line_program {
    sm_reader in;
    uint64_t opcode_base;
    const uint8_t *operand_counts;
} line_program;

static line_program open_program(const sm_dwarf *dwarf, sm_bytes section, uint64_t offset)
{
    line_program program = {
        .in = sm_reader_at(section.data, section.size, offset, dwarf->object->big_endian)};
    sm_reader *in = &program.in;
    size_t width = sm_read(in, 4) == UINT32_MAX ? 8 : 4;
    sm_read_bytes(in, (width == 8 ? 8 : 0) + 4); /* The version and two sizes. */
    uint64_t header_size = sm_read(in, width);
    sm_reader header = *in;
    sm_read_bytes(in, header_size);
    sm_read_bytes(&header, 5);
    program.opcode_base = sm_read(&header, 1);
    program.operand_counts = sm_read_bytes(&header, program.opcode_base - 1);
    return program;
}

void sm_unit_mend_default_files(const sm_dwarf *dwarf, sm_unit *unit, uint64_t offset)
{
    line_program program = open_program(dwarf, sm_dwarf_section(dwarf, ".debug_line"), offset);
    sm_reader *in = &program.in;
    bool has_set_file = false;
    for (size_t row = 0; row < unit->rows.count && program.operand_counts && !in->overrun;) {
        uint64_t opcode = sm_read(in, 1);
        bool ends_sequence = false;
        if (opcode == 0) {
            uint64_t size = sm_read_uleb(in);
            const uint8_t *extended = sm_read_bytes(in, size);
            ends_sequence = extended && size && *extended == DW_LNE_end_sequence;
        } else if (opcode < program.opcode_base && opcode == DW_LNS_fixed_advance_pc) {
            sm_read(in, 2);
        } else if (opcode < program.opcode_base) {
            has_set_file |= opcode == DW_LNS_set_file;
            for (unsigned i = 0; i < program.operand_counts[opcode - 1]; i++)
                sm_read_uleb(in);
        }
        if (ends_sequence || opcode == DW_LNS_copy || opcode >= program.opcode_base) {
            sm_line_row *made = &unit->rows.items[row++];
            made->file = has_set_file ? made->file : 1;
        }
        has_set_file &= !ends_sequence;
    }
}
