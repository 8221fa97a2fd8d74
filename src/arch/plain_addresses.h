/* Part of native.h, for a CPU whose addresses have neither signatures nor tags. */
#ifndef SM_ARCH_PLAIN_ADDRESSES_H
#define SM_ARCH_PLAIN_ADDRESSES_H

static inline uint64_t sm_native_pc_mask(void)
{
    return UINT64_MAX;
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
    (void)word, (void)address, (void)sp, (void)pc_mask;
    return true;
}

#endif
