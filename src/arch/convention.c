#include "arch/convention.h"

/* LLVM 22 numbers C, then the portable conventions, then those of single targets. */
static bool is_assigned(uint32_t number)
{
    return (number >= 8 && number <= 21) ||
           (number >= 64 && number <= 127 && number != 73 && number != 74);
}

const sm_convention *sm_convention_of(const sm_arch *arch, uint32_t number)
{
    static const sm_convention like_c = {.name = "ccc"};
    static const sm_convention unknown = {
        .name = "unknown to this library", .may_pop = true, .destroys = SM_EVERY_COLUMN};
    if (number == 0)
        return &like_c;
    for (const sm_convention *listed = arch->conventions; listed->name; listed++) {
        if (listed->number == number)
            return listed;
    }
    return is_assigned(number) ? &like_c : &unknown;
}
