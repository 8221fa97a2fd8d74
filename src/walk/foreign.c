/* A frame that is not in the table is foreign only if it is shown to be. */
#include "registry/frame_checks.h"
#include "unwind/startup_code.h"
#include "walk/walker.h"

#include <dlfcn.h>

/* The loader's entry code calls constructors, and on x86-64 has no unwind data. */
#define LOADER_ENTRY_SIZE 128

static bool is_still_loaded(const sm_module *module, const struct dl_find_object *found)
{
    return (uintptr_t)found->dlfo_map_end == module->mapped_end &&
           (!module->unwind.linked ||
            (uintptr_t)found->dlfo_eh_frame == module->unwind.header_address);
}

#define WRONG_STEP                                                                                \
    "; the stack is damaged, or a younger frame's unwind data is wrong, as when inline assembly " \
    "moves the stack pointer"

static sm_status unknown_code(const sm_walker *walker, sm_error *err)
{
    struct dl_find_object found;
    if (walker->steps_off_safepoints)
        return SM_FAIL(err, SM_ERR_UNKNOWN_CODE, 0,
                       "this is in no mapped file's code, and in none that the process has added "
                       "to an index; it is an unregistered stub, or the stack is damaged");
    if (walker->regs.memory || _dl_find_object(sm_pointer(walker->regs.pc), &found) != 0)
        return SM_FAIL(err, SM_ERR_UNKNOWN_CODE, 0,
                       "a frame is in no code that the index knows; unless the stack is damaged, "
                       "add JIT code and stubs with sm_index_add, start hand-made stacks with "
                       "sm_enter, and give callers of tailcc functions a frame pointer");

    const sm_range *known =
        sm_range_map_overlap(&walker->index->registry.loaded, (uintptr_t)found.dlfo_map_start,
                             (uintptr_t)found.dlfo_map_end);
    if (known && (!known->module->mapped_end || is_still_loaded(known->module, &found)))
        return SM_FAIL(err, SM_ERR_UNKNOWN_CODE, 0,
                       "a return address points into the data of %s" WRONG_STEP,
                       known->module->name);
    return SM_FAIL(err, SM_ERR_UNKNOWN_CODE, 0,
                   "a frame is in an object that no sync has seen; call sm_index_sync at the start "
                   "and after dlopen (it does not see other dlmopen namespaces)");
}

/* Without a sync after dlclose, the module's unwind data is gone and must not be read. */
static bool was_unloaded(const sm_walker *walker, const sm_module *module)
{
    struct dl_find_object found;
    return module->mapped_end && !walker->regs.memory &&
           (_dl_find_object(sm_pointer(sm_walker_row_address(walker)), &found) != 0 ||
            !is_still_loaded(module, &found));
}

static sm_status refuse_managed(const sm_walker *walker, sm_error *err)
{
    if (walker->interrupted)
        return SM_FAIL(err, SM_ERR_INTERRUPTED, 0,
                       "a signal interrupted a managed function between safepoints, so its roots "
                       "are unknown; set a flag in the handler, and collect at the next poll");
    return SM_FAIL(err, SM_ERR_NO_RECORD, 0,
                   "a function with statepoints is stopped at a call that has no record; it may "
                   "call a gc-leaf-function, or a library function such as qsort without "
                   "nobuiltin, or be C into which LTO inlined managed code (use noinline), or the "
                   "call was patched in and does not end where its patch bytes do");
}

static sm_status without_unwind_data(const sm_walker *walker, const sm_module *module,
                                     sm_walk_frame *frame, sm_error *err)
{
    if (module && module->loader_entry &&
        walker->regs.pc - module->loader_entry < LOADER_ENTRY_SIZE) {
        frame->kind = SM_FRAME_END;
        return SM_OK;
    }
    if (sm_step_bare_signal_frame(walker, frame))
        return SM_OK;
    if (!module)
        return unknown_code(walker, err);
    return SM_FAIL(err, SM_ERR_NO_UNWIND, 0,
                   "a frame has no unwind data; compile it with uwtable or "
                   "-fasynchronous-unwind-tables, or have scans pass over it: park before the "
                   "call into that code, and call back from it through sm_reenter");
}

/* Of another process's function it reads only the start, where nearly every prologue is. */
static uint8_t read_prologue(const sm_registers *regs, const sm_fde *fde)
{
    if (!regs->memory)
        return regs->arch->read_prologue(sm_pointer(fde->start), fde->end - fde->start);
    uint8_t code[256];
    size_t size = (size_t)sm_min(fde->end - fde->start, sizeof code);
    return sm_memory_read(regs->memory, fde->start, code, size)
               ? regs->arch->read_prologue(code, size)
               : 0;
}

static __attribute__((noinline)) sm_status from_unwind_data(sm_walker *walker, sm_walk_frame *frame,
                                                            sm_error *err)
{
    sm_index *index = walker->index;
    uint64_t address = sm_walker_row_address(walker);
    const sm_range *range = sm_registry_range_at(&index->registry, address);
    if (!range || was_unloaded(walker, range->module))
        return without_unwind_data(walker, NULL, frame, err);
    const sm_module *module = range->module;
    if (module->problem)
        return sm_error_copy(err, module->problem);

    sm_fde fde;
    SM_TRY(sm_range_find_fde(range, address, &fde, err));
    if (fde.start == fde.end && module->is_loaded && !walker->interrupted &&
        sm_rule_for_startup_code(&frame->foreign_rule, &walker->regs, range->start))
        return SM_OK;
    if (fde.start == fde.end)
        return without_unwind_data(walker, module, frame, err);
    frame->off_safepoint = sm_address_set_meets(&module->safepoints, fde.start, fde.end);
    if (frame->off_safepoint && !walker->steps_off_safepoints)
        return refuse_managed(walker, err);
    /* Some kernels describe the trampoline by its frame record alone, which loses registers. */
    if (fde.signal_frame && sm_step_bare_signal_frame(walker, frame))
        return SM_OK;

    sm_cfi cfi;
    SM_TRY(sm_cfi_start(&cfi, walker->regs.arch, &fde, err));
    SM_TRY(sm_cfi_seek(&cfi, address, err));
    bool is_rule = sm_rule_from_row(&frame->foreign_rule, walker->regs.arch, &cfi.row);
    bool is_suspect = sm_row_may_omit_prologue(&cfi);
    uint8_t prologue = is_suspect || walker->interrupted ? read_prologue(&walker->regs, &fde) : 0;
    frame->foreign_rule.prologue = prologue;
    if (is_suspect)
        SM_TRY(sm_check_saves(&frame->foreign_rule, err));
    if (!frame->foreign_rule.ends_stack && (!is_rule || walker->interrupted || fde.signal_frame)) {
        SM_TRY(sm_step_by_row(walker, &cfi, frame, err));
        if (prologue & SM_PROLOGUE_TAGS_FP)
            sm_untag_frame_pointer(&frame->caller);
        return SM_OK;
    }
    if (!walker->interrupted && !frame->off_safepoint)
        sm_rule_cache_put(&index->cache, walker->generation, walker->regs.pc, &frame->foreign_rule);
    if (frame->foreign_rule.ends_stack)
        frame->kind = SM_FRAME_END;
    return SM_OK;
}

sm_status sm_identify_foreign(sm_walker *walker, sm_walk_frame *frame, sm_error *err)
{
    frame->kind = SM_FRAME_FOREIGN;
    if (walker->interrupted ||
        !sm_rule_cache_get(&walker->index->cache, walker->regs.arch->preserved_count,
                           walker->generation, walker->regs.pc, &frame->foreign_rule))
        return from_unwind_data(walker, frame, err);
    if (frame->foreign_rule.ends_stack)
        frame->kind = SM_FRAME_END;
    return SM_OK;
}
