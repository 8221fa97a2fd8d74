/* Refuses statepoints whose record, as LLVM wrote it, does not describe the frame at the call. */
#ifndef SM_COMPILE_FRAME_CHECKS_H
#define SM_COMPILE_FRAME_CHECKS_H

#include "unwind/rule.h"

#include <stackmap/format.h>

/* For a function whose return address is saved. It needs checking only once for each function. */
sm_status sm_check_not_outlined(const sm_arch *arch, uint64_t stack_size, sm_error *err);

/* The result depends only on these arguments, and not on the record's ID or offset. */
sm_status sm_check_locations(const sm_arch *arch, const sm_rule *rule, uint64_t stack_size,
                             const sm_record *record, const sm_statepoint *parts, sm_error *err);

bool sm_record_counts_from_sp(const sm_arch *arch, const sm_record *record);

/* Whether a location that counts from sp lies above the lowest saved register. */
bool sm_has_slot_among_saves(const sm_arch *arch, const sm_rule *rule, uint64_t stack_size,
                             const sm_record *record);

#endif
