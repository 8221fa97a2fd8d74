/*
 * A *relay* is a few bytes of the library's code that only jump to one return address, its
 * *target*. A relay's own address can therefore stand in for that one on any stack, and is then a
 * *mark*. Relay i jumps to the first word of sm_relays[i], and keeps every register that a callee
 * can return or preserve. Each port's stubs.S has its relays, and includes this file too.
 */
#ifndef SM_ARCH_RELAYS_H
#define SM_ARCH_RELAYS_H

#define SM_RELAY_BITS 12
#define SM_RELAYS (1 << SM_RELAY_BITS)
#define SM_RELAY_STATE_SIZE 16 /* Debuggers rely on it, in cores too (format/descriptor.h). */

#ifndef __ASSEMBLER__

#include "base/common.h"

/* The relays, end to end; and the end of any code that they share. */
extern const char *const sm_relay_code SM_HIDDEN;
extern const char *const sm_relay_code_end SM_HIDDEN;

/* These turn marks off for good if the CPU, or the calling thread, could fault on one. */
void sm_vet_cpu_for_marks(void);
void sm_vet_thread_for_marks(void);

void sm_forbid_marks(void);
bool sm_can_return_through_marks(void);

/*
 * Gives the return address in `*slot` another value, signed as the old one was. `sp` is that of the
 * frame that it returns to, where the stack ran. False, with no change, if that cannot be done.
 */
bool sm_replace_return_address(uint64_t *slot, uint64_t address, uint64_t sp, uint64_t pc_mask);

#endif
#endif
