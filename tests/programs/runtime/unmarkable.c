/*
 * Tells of each place that could take no mark. On AArch64 that is about one in 30, by its address
 * and the process's keys, and a scan is then rightly longer. Link it with --wrap.
 */
#include "arch/relays.h"

#include <unistd.h>

__typeof__(sm_replace_return_address) __real_sm_replace_return_address,
    __wrap_sm_replace_return_address;

bool __wrap_sm_replace_return_address(uint64_t *slot, uint64_t address, uint64_t sp,
                                      uint64_t pc_mask)
{
    static const char words[] = "unmarkable\n";
    bool is_replaced = __real_sm_replace_return_address(slot, address, sp, pc_mask);
    if (!is_replaced && write(STDERR_FILENO, words, sizeof words - 1) < 0)
        _exit(1);
    return is_replaced;
}
