/* Whether and how this CPU lets a saved return address be changed. */
#include "arch/relays.h"

#if defined(__x86_64__)

/* RDSSP leaves its register alone unless there is a shadow stack. */
SM_HOT bool sm_can_return_through_marks(void)
{
    uint64_t shadow_sp = 0;
    __asm__ volatile("rdsspq %0" : "+r"(shadow_sp));
    return !shadow_sp;
}

static bool sign_alike(uint64_t word, uint64_t *address, uint64_t sp, uint64_t pc_mask)
{
    (void)word, (void)address, (void)sp, (void)pc_mask;
    return true;
}

#elif defined(__aarch64__)

/* The relays' unwind data keeps this many bits of a signed address. */
#define ADDRESS_BITS 48

/* CHKFEAT clears bit 0 if there is a guarded control stack, and is a no-op on older CPUs. */
SM_HOT bool sm_can_return_through_marks(void)
{
    register uint64_t x16 __asm__("x16") = 1;
    __asm__ volatile("hint #40" : "+r"(x16));
    return x16 && (uintptr_t)sm_relay_code_end < SM_BIT(ADDRESS_BITS);
}

enum {
    UNSIGNED,
    KEY_A,
    KEY_B,
    WAYS_TO_SIGN
};

static uint64_t sign(int way, uint64_t address, uint64_t sp)
{
    register uint64_t x17 __asm__("x17") = address;
    register uint64_t x16 __asm__("x16") = sp;
    if (way == KEY_A)
        __asm__("hint #8" : "+r"(x17) : "r"(x16)); /* pacia1716 */
    else if (way == KEY_B)
        __asm__("hint #10" : "+r"(x17) : "r"(x16)); /* pacib1716 */
    return x17;
}

/*
 * A signature has few bits, so a word can fit several ways of signing. Those must all agree on the
 * new word, and no other way may fit that, or it could not be changed back.
 */
static bool sign_alike(uint64_t word, uint64_t *address, uint64_t sp, uint64_t pc_mask)
{
    uint64_t results[WAYS_TO_SIGN], chosen = 0;
    bool fits[WAYS_TO_SIGN];
    for (int way = 0; way < WAYS_TO_SIGN; way++) {
        fits[way] = sign(way, word & pc_mask, sp) == word;
        results[way] = sign(way, *address, sp);
        chosen = fits[way] ? results[way] : chosen;
    }
    for (int way = 0; way < WAYS_TO_SIGN; way++) {
        if (fits[way] != (results[way] == chosen))
            return false;
    }
    bool can_be_unwound = chosen % SM_BIT(ADDRESS_BITS) == *address;
    *address = chosen;
    return can_be_unwound;
}

#endif

/* A blocked thread may be unwinding meanwhile. It finds the old word or the new, and both serve. */
SM_HOT bool sm_replace_return_address(uint64_t *slot, uint64_t address, uint64_t sp,
                                      uint64_t pc_mask)
{
    if (!sign_alike(*slot, &address, sp, pc_mask))
        return false;
    __atomic_store_n(slot, address, __ATOMIC_RELEASE);
    return true;
}
