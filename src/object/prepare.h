/* What preparing an object and compacting one have in common. */
#ifndef SM_OBJECT_PREPARE_H
#define SM_OBJECT_PREPARE_H

#include "object/elf.h"

#include <elf.h>

/* Refuses anything but a relocatable ELF object, with the remedy. `elf` reads from `*bytes`. */
sm_status sm_open_relocatable(sm_bytes *bytes, sm_elf *elf, sm_error *err);

/* GNU ld and gold honour the retain flag only in an object that claims the GNU ABI. */
static inline uint8_t sm_abi_that_retains(uint8_t abi)
{
    return abi == ELFOSABI_NONE ? ELFOSABI_GNU : abi;
}

#endif
