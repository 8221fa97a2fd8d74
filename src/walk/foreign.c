/*
 * A frame that is not at a safepoint is foreign only if it is shown to be: it must lie in a known
 * module, in a function that has unwind data and no safepoint, outside the code that the pass
 * noted as managed. Only then is its rule cached.
 */
#include "walk/foreign.h"

#include "unwind/startup_code.h"

#define WRONG_CALLER                                                                              \
    "; the stack is damaged, or a younger frame's unwind data is wrong, as when inline assembly " \
    "moves the stack pointer"

static sm_status unknown_code(sm_index *index, const sm_foreign_frame *frame, sm_error *err)
{
    sm_span found;
    if (frame->may_be_managed)
        return SM_FAIL(err, SM_ERR_UNKNOWN_CODE, 0,
                       "this is in no mapped file's code, and in none that the process has added "
                       "to an index; it is an unregistered stub, or the stack is damaged");
    if (!sm_find_mapping(frame->regs->pc, &found))
        return SM_FAIL(err, SM_ERR_UNKNOWN_CODE, 0,
                       "a frame is in no code that the index knows; unless the stack is damaged, "
                       "sync after loading a library, "
                       "add JIT code and stubs with sm_index_add, start hand-made stacks with "
                       "sm_enter, and give callers of tailcc functions a frame pointer");

    const sm_range *known =
        sm_first_range(&index->registry.loaded, found.start, sm_span_end(found));
    if (known && sm_module_is_open(known->module, frame->regs->pc))
        return SM_FAIL(err, SM_ERR_UNKNOWN_CODE, 0,
                       "a return address points into the data of %s" WRONG_CALLER,
                       known->module->name);
    return SM_FAIL(err, SM_ERR_UNKNOWN_CODE, 0,
                   "a frame is in an object that no sync has seen; call sm_index_sync at the start "
                   "and after dlopen (it does not see other dlmopen namespaces)");
}

static sm_status refuse_managed(const sm_foreign_frame *frame, bool has_record, sm_error *err)
{
    if (frame->interrupted)
        return SM_FAIL(err, SM_ERR_INTERRUPTED, 0,
                       "a signal interrupted a managed function between safepoints, so its roots "
                       "are unknown; set a flag in the handler, and collect at the next poll");
    if (!has_record)
        return SM_FAIL(err, SM_ERR_NO_RECORD, 0,
                       "the stackmap pass noted this function as managed, and the index has no "
                       "record of it; it calls a gc-leaf-function that collects, or its map was "
                       "removed from the file, or with SM_INDEX_NO_FILES was never added");
    return SM_FAIL(err, SM_ERR_NO_RECORD, 0,
                   "a function with statepoints is stopped at a call that has no record; it may "
                   "call a gc-leaf-function, or a library function such as qsort without "
                   "nobuiltin, or be C into which LTO inlined managed code (use noinline), or the "
                   "call was patched in and does not end where its patch bytes do");
}

static sm_status without_unwind_data(const sm_range *range, const sm_foreign_frame *frame,
                                     sm_exit *exit, sm_error *err)
{
    const sm_object_module *object = sm_object_of(range->module);
    /* A signal can stop other code in such a span, which only a debugger may guess about. */
    if (object && (!frame->interrupted || frame->may_be_managed) &&
        sm_is_first_frame(&object->first_frames, frame->regs->pc)) {
        exit->rule = (sm_rule){.ends_stack = true};
        return SM_OK;
    }
    if ((object && !frame->interrupted &&
         sm_rule_for_startup_code(&exit->rule, frame->regs, range->start)) ||
        sm_unwind_bare_signal_frame(frame->regs, range->end, exit))
        return SM_OK;
    return SM_FAIL(err, SM_ERR_NO_UNWIND, 0,
                   "a frame has no unwind data; compile it with uwtable or "
                   "-fasynchronous-unwind-tables, or have scans pass over it: park before the "
                   "call into that code, and call back from it through sm_reenter");
}

static bool returns_to_zero(const sm_registers *regs, const sm_rule *rule, uint64_t pc_mask)
{
    uint64_t base, address;
    return sm_registers_address(regs, rule->cfa_column, &base) &&
           sm_memory_read(regs->memory,
                          base + (uint64_t)rule->cfa_offset + (uint64_t)rule->ra_offset, &address,
                          sizeof address) &&
           !(address & pc_mask);
}

static sm_status by_entry(const sm_index *index, const sm_module *module,
                          const sm_unwind_entry *entry, sm_foreign_frame *frame, sm_exit *exit,
                          sm_error *err)
{
    const sm_safepoints *safepoints = &module->safepoints;
    bool has_record = sm_safepoints_in_function(safepoints, entry->start, entry->end) ||
                      (entry->function != entry->start &&
                       sm_safepoints_in_function(safepoints, entry->function, entry->function + 1));
    frame->is_managed = has_record || sm_span_has(module->managed, entry->start);
    if (frame->is_managed && !frame->may_be_managed)
        return refuse_managed(frame, has_record, err);
    const sm_object_module *object = sm_object_of(module);
    const sm_first_frames *system = object ? &object->first_frames : &(sm_first_frames){0};
    SM_TRY(system->leave ? system->leave(entry, frame->regs, exit, err)
                         : sm_unwind_frame(entry, frame->regs, frame->interrupted, exit, err));
    if (system->return_to_zero && exit->kind == SM_EXIT_BY_RULE &&
        returns_to_zero(frame->regs, &exit->rule, index->pc_mask))
        exit->rule = (sm_rule){.ends_stack = true};
    return SM_OK;
}

static __attribute__((noinline)) sm_status from_unwind_data(sm_index *index, uint64_t generation,
                                                            sm_foreign_frame *frame, sm_exit *exit,
                                                            sm_error *err)
{
    const sm_registers *regs = frame->regs;
    sm_code_address address = {regs->pc - !frame->interrupted};
    const sm_range *range = sm_registry_range_at(&index->registry, address);
    /* Without a sync after dlclose, the module's unwind data is gone and must not be read. */
    if (!range || !sm_module_is_open(range->module, address.value))
        return sm_unwind_bare_signal_frame(regs, 0, exit) ? SM_OK : unknown_code(index, frame, err);
    sm_module *module = range->module;
    if (module->problem)
        return sm_error_copy(err, module->problem);

    sm_unwind_entry entry;
    SM_TRY(sm_registry_find_entry(&index->registry, range, address, &entry, err));
    SM_TRY(entry.handle ? by_entry(index, module, &entry, frame, exit, err)
                        : without_unwind_data(range, frame, exit, err));
    if (exit->kind != SM_EXIT_BY_RULE)
        return SM_OK;

    if (!frame->interrupted && !regs->memory) {
        const sm_object_module *object = sm_object_of(module);
        module->has_cached_frames = true;
        uint8_t line =
            sm_rule_cache_put(&index->foreign_rules, generation, (sm_return_address){regs->pc},
                              &exit->rule, object ? object->fingerprint.place : 0);
        index->newest_foreign_lines = index->newest_foreign_lines << 8 | line;
    }
    frame->kind = exit->rule.ends_stack ? SM_FRAME_END : SM_FRAME_FOREIGN;
    return SM_OK;
}

bool sm_is_in_open_module(sm_index *index, sm_return_address address)
{
    const sm_range *range = sm_registry_range_at(&index->registry, sm_call_before(address));
    return range && sm_module_is_open(range->module, address.value - 1);
}

sm_status sm_identify_foreign(sm_index *index, sm_foreign_frame *frame, sm_exit *exit,
                              sm_error *err)
{
    uint64_t generation = index->generation;
    if (frame->interrupted || frame->regs->memory ||
        !sm_find_cached_rule(index, generation, (sm_return_address){frame->regs->pc}, &exit->rule))
        return from_unwind_data(index, generation, frame, exit, err);
    frame->kind = exit->rule.ends_stack ? SM_FRAME_END : SM_FRAME_FOREIGN;
    return SM_OK;
}
