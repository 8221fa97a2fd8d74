/* Part of native.h: signatures and tags on AArch64, as Linux has them. */
#ifndef SM_ARCH_AARCH64_LINUX_ADDRESSES_H
#define SM_ARCH_AARCH64_LINUX_ADDRESSES_H

#include <sys/auxv.h>

/* The bits of a return address that are not its signature. XPACLRI is a no-op on older CPUs. */
static inline uint64_t sm_native_pc_mask(void)
{
    register uint64_t x30 __asm__("x30") = SM_BIT(55) - 1;
    __asm__("hint #7" : "+r"(x30));
    return x30;
}

static inline bool sm_native_has_memory_tags(void)
{
    return getauxval(AT_HWCAP2) & SM_BIT(18); /* HWCAP2_MTE */
}

/*
 * With memory tagging, a read of a neighbour's word faults even inside a mapped page. The TCO
 * register turns that off for this thread. Older assemblers know it only by its number.
 */
SM_INLINE uint64_t sm_suspend_tag_checks(bool has_tags)
{
    uint64_t earlier = 0;
    if (has_tags)
        __asm__ volatile("mrs %0, s3_3_c4_c2_7; msr s3_3_c4_c2_7, %1"
                         : "=&r"(earlier)
                         : "r"(SM_BIT(25))
                         : "memory");
    return earlier;
}

SM_INLINE void sm_resume_tag_checks(bool has_tags, uint64_t earlier)
{
    if (has_tags)
        __asm__ volatile("msr s3_3_c4_c2_7, %0" : : "r"(earlier) : "memory");
}

/* The relays' unwind data keeps this many bits of a signed address. */
#define SM_UNWOUND_BITS 48

/* CHKFEAT clears bit 0 if there is a guarded control stack, and is a no-op on older CPUs. */
static inline bool sm_native_allows_marks(void)
{
    register uint64_t x16 __asm__("x16") = 1;
    __asm__ volatile("hint #40" : "+r"(x16));
    return x16 && (uintptr_t)sm_relay_code_end < SM_BIT(SM_UNWOUND_BITS);
}

/* With PAuth_LR a signature can depend on the signer's own address, which no walk knows. */
static inline bool sm_native_signs_with_pc(void)
{
    const uint64_t pauth_lr = 6;
    uint64_t isar1 = 0, isar2 = 0;
    if (getauxval(AT_HWCAP) & SM_BIT(11) && sm_native_pc_mask() != SM_BIT(55) - 1) /* HWCAP_CPUID */
        __asm__ volatile("mrs %0, id_aa64isar1_el1; mrs %1, s3_0_c0_c6_2"
                         : "=r"(isar1), "=r"(isar2));
    return (isar1 >> 4 & 15) >= pauth_lr || (isar1 >> 8 & 15) >= pauth_lr ||
           (isar2 >> 12 & 15) >= pauth_lr;
}

enum {
    SM_UNSIGNED,
    SM_KEY_A,
    SM_KEY_B,
    SM_WAYS_TO_SIGN
};

static inline uint64_t sm_sign(int way, uint64_t address, uint64_t sp)
{
    register uint64_t x17 __asm__("x17") = address;
    register uint64_t x16 __asm__("x16") = sp;
    if (way == SM_KEY_A)
        __asm__("hint #8" : "+r"(x17) : "r"(x16)); /* pacia1716 */
    else if (way == SM_KEY_B)
        __asm__("hint #10" : "+r"(x17) : "r"(x16)); /* pacib1716 */
    return x17;
}

/*
 * A signature has few bits, so a word can fit several ways of signing. Those must all agree on the
 * new word, and no other way may fit that, or it could not be changed back.
 */
static inline bool sm_native_sign_alike(uint64_t word, uint64_t *address, uint64_t sp,
                                        uint64_t pc_mask)
{
    uint64_t results[SM_WAYS_TO_SIGN], chosen = 0;
    bool fits[SM_WAYS_TO_SIGN];
    for (int way = 0; way < SM_WAYS_TO_SIGN; way++) {
        fits[way] = sm_sign(way, word & pc_mask, sp) == word;
        results[way] = sm_sign(way, *address, sp);
        chosen = fits[way] ? results[way] : chosen;
    }
    for (int way = 0; way < SM_WAYS_TO_SIGN; way++) {
        if (fits[way] != (results[way] == chosen))
            return false;
    }
    bool can_be_unwound = chosen % SM_BIT(SM_UNWOUND_BITS) == *address;
    *address = chosen;
    return can_be_unwound;
}

#endif
