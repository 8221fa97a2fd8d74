/* Part of native.h, for a port with no tags, on which the library signs no address. */
#ifndef SM_ARCH_PLAIN_ADDRESSES_H
#define SM_ARCH_PLAIN_ADDRESSES_H

#ifndef SM_ADDRESS_BITS
#define SM_ADDRESS_BITS 64
#endif

static inline uint64_t sm_native_pc_mask(void)
{
    return UINT64_MAX >> (64 - SM_ADDRESS_BITS);
}

static inline bool sm_native_has_memory_tags(void)
{
    return false;
}

static inline uint64_t sm_suspend_tag_checks(bool has_tags)
{
    return has_tags;
}

static inline void sm_resume_tag_checks(bool has_tags, uint64_t earlier)
{
    (void)has_tags, (void)earlier;
}

static inline bool sm_native_signs_with_pc(void)
{
    return false;
}

static inline bool sm_native_sign_alike(uint64_t word, const uint64_t *address, uint64_t sp,
                                        uint64_t pc_mask)
{
    (void)address, (void)sp;
    return !(word & ~pc_mask);
}

#endif
