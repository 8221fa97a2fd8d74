/* The relocations that compilers put in data, by ELF machine. */
#ifndef SM_OBJECT_ELF_RELOCATIONS_H
#define SM_OBJECT_ELF_RELOCATIONS_H

#include "object/object.h"

#define SM_EM_LOONGARCH 258

typedef enum sm_relocation_action {
    SM_RELOCATE_NOTHING,
    SM_RELOCATE_SET,
    SM_RELOCATE_PC_RELATIVE,
    SM_RELOCATE_ADD,
    SM_RELOCATE_SUBTRACT,
} sm_relocation_action;

#define SM_RELOCATE_LEB 0

typedef struct sm_relocation_type {
    uint16_t machine;
    uint16_t type;
    uint8_t action;
    uint8_t bits; /* Or SM_RELOCATE_LEB. */
} sm_relocation_type;

/* NULL if it is not known. */
const sm_relocation_type *sm_elf_relocation_type(uint32_t machine, uint64_t type);

/* `value` is the symbol plus the addend. False if the field does not fit in `size` bytes. */
bool sm_elf_apply(const sm_relocation_type *type, uint8_t *field, size_t size, bool big_endian,
                  uint64_t address, uint64_t value);

#endif
