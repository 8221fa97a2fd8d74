/* Reading x86-64's instructions, for the tables of both its conventions. See sm_arch. */
#ifndef SM_ARCH_X86_64_CODE_H
#define SM_ARCH_X86_64_CODE_H

#include "arch/arch.h"

/* Both tables start with these columns. As masks: */
enum {
    SM_RBP = 1 << 0,
    SM_RBX = 1 << 1,
    SM_R12 = 1 << 2,
    SM_R13 = 1 << 3,
    SM_R14 = 1 << 4,
    SM_R15 = 1 << 5,
};

bool sm_x86_ends_with_call(const uint8_t *code, size_t size);
sm_named_call sm_x86_read_call(const uint8_t *code, size_t size, uint64_t address);
uint64_t sm_x86_slot_of_stub(const uint8_t *code, size_t size, uint64_t address);
uint8_t sm_x86_read_prologue(const uint8_t *code, size_t size);
uint32_t sm_x86_nop_after_call(const uint8_t *code, size_t size);

#endif
