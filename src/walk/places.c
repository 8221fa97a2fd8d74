#include "walk/places.h"

#include "arch/convention.h"

sm_status sm_require_registers(const sm_registers *regs, uint64_t read, uint64_t write,
                               sm_error *err)
{
    uint64_t lost = ((read | write) & ~regs->known) | (write & regs->by_value);
    uint64_t doubtful = write & (regs->doubtful | regs->unwound);
    if (write & regs->known & regs->by_value & SM_BIT(SM_FP_COLUMN))
        return SM_FAIL(err, SM_ERR_LOST_REGISTER, 0,
                       "a value is in %s, of which a younger frame keeps no exact copy, as when a "
                       "swiftasync function tags it; give this function \"frame-pointer\"=\"all\"",
                       regs->arch->column_names[SM_FP_COLUMN]);
    if (lost)
        return SM_FAIL(err, SM_ERR_LOST_REGISTER, 0,
                       "this frame needs %s, and a younger frame does not say where it keeps it; "
                       "give every function unwind data (uwtable)",
                       regs->arch->column_names[sm_pop_bit(&lost)]);
    if (doubtful)
        return SM_FAIL(
            err, SM_ERR_LOST_REGISTER, 0,
            "a root is in %s, which %s; collect outside the handler, or keep roots out "
            "of registers",
            regs->arch->column_names[__builtin_ctzll(doubtful)],
            regs->unwound
                ? "Windows has copied, to reload it after an exception"
                : "a function may have been saving or restoring when a signal interrupted it");
    return SM_OK;
}

sm_status sm_check_survives_call(const sm_arch *arch, const sm_call_rule *call,
                                 sm_location location, sm_error *err)
{
    const sm_convention *convention = sm_convention_of(arch, call ? call->calling_convention : 0);
    if (call && sm_convention_loses(arch, convention, call->flags, location))
        return SM_FAIL(err, SM_ERR_LOST_REGISTER, 0,
                       "a value needs %s, which a call of convention %u (%s) may destroy; use "
                       "another convention for a call whose deopt values are read",
                       sm_arch_register_name(arch, location.reg), call->calling_convention,
                       convention->name);

    int column = sm_arch_column(arch, location.reg);
    bool in_register = location.kind == SM_LOCATION_REGISTER;
    if (column == arch->sp_column && !in_register)
        return SM_OK;
    int kept_bytes = arch->saves_whole_vectors && column >= arch->root_count ? 16 : SM_WORD;
    if (column == SM_NO_COLUMN || column >= arch->preserved_count ||
        (in_register && (location.value < 0 || location.value % 8 ||
                         location.value / 8 + location.size > kept_bytes)))
        return SM_FAIL(err, SM_ERR_LOST_REGISTER, 0,
                       "a value is in %s (DWARF %u), which the callee may have destroyed; "
                       "live-in deopt values (statepoint flag 2) are the callee's to save",
                       sm_arch_register_name(arch, location.reg), location.reg);
    return SM_OK;
}
