/* Drives the walker over one thread or fiber of a target, and describes each frame. */
#include "target/target.h"

#include "arch/linux.h"
#include "target/folding.h"

#define MOST_FRAMES (1 << 24)
#define LEAST_ADDRESS_BITS 36

typedef sm_target_walk_state thread_walk;

static sm_registers *start(thread_walk *walk)
{
    sm_target *target = walk->target;
    sm_walker_init(&walk->walker, target->index);
    walk->walker.takes_any_managed_frame = true;
    walk->walker.regs = (sm_registers){.arch = target->arch, .memory = &target->memory};
    return &walk->walker.regs;
}

/* A signature lies above the highest bit that the process's addresses use. */
static void find_pc_mask(sm_target *target, uint64_t sp)
{
    uint64_t used = target->highest_address | sp | (SM_BIT(LEAST_ADDRESS_BITS) - 1);
    target->index->pc_mask =
        target->arch->call_pushes ? UINT64_MAX : UINT64_MAX >> __builtin_clzll(used);
}

static sm_status start_fiber(thread_walk *walk, uint64_t context, sm_error *err)
{
    sm_registers *regs = start(walk);
    const sm_arch *arch = regs->arch;
    uint64_t made_at;
    regs->sp = context + arch->context_size;
    regs->pc_at = regs->sp - SM_WORD;
    if (!sm_memory_read(regs->memory, context, &made_at, sizeof made_at) ||
        !sm_memory_read(regs->memory, regs->pc_at, &regs->pc, sizeof regs->pc))
        return SM_FAIL(err, SM_ERR_IO, 0, SM_UNREADABLE_STACK, context);
    regs->delta = context - (made_at & ~(uint64_t)SM_CONTEXT_IS_IDLE);
    regs->known = sm_arch_preserved(arch);
    for (unsigned column = 0; column < arch->preserved_count; column++)
        regs->at[column] = regs->pc_at - (uint64_t)(arch->preserved_count - column) * SM_WORD;
    find_pc_mask(walk->target, regs->sp);
    regs->pc &= walk->target->index->pc_mask;
    return SM_OK;
}

static sm_status start_thread(thread_walk *walk, sm_register_fn *get_register, void *thread,
                              sm_error *err)
{
    sm_registers *regs = start(walk);
    const sm_arch *arch = regs->arch;
    walk->walker.interrupted = true;
    if (!get_register(SM_PROGRAM_COUNTER, &regs->pc, thread) ||
        !get_register(arch->register_of[arch->sp_column], &regs->sp, thread))
        return SM_FAIL(err, SM_ERR_IO, 0,
                       "the thread has no registers to read; one in an uninterruptible wait, such "
                       "as vfork's, does not stop");
    for (unsigned column = 0; column < arch->column_count; column++) {
        if (get_register(arch->register_of[column], &regs->at[column], thread))
            regs->by_value = regs->known |= SM_BIT(column);
    }
    find_pc_mask(walk->target, regs->sp);
    return SM_OK;
}

static bool is_stack_end(const thread_walk *walk)
{
    const sm_target *target = walk->target;
    uint64_t pc = walk->walker.regs.pc;
    for (size_t i = 0; !walk->walker.interrupted && i < target->descriptors.count; i++) {
        const uint64_t *ends = target->descriptors.items[i].stack_ends;
        if (pc && (pc == ends[0] || pc == ends[1]))
            return true;
    }
    return false;
}

/*
 * Without a descriptor, the C library's makecontext trampoline is known by its code. Ordinary C can
 * resume with the same instruction, but never at the very start of a function.
 */
static bool is_context_trampoline(const thread_walk *walk)
{
    sm_target *target = walk->target;
    uint64_t pc = walk->walker.regs.pc;
    uint8_t code[16];
    if (walk->walker.interrupted || !sm_memory_read(&target->memory, pc, code, sizeof code) ||
        !sm_linux_on(target->arch)->starts_context_trampoline(code, sizeof code))
        return false;
    sm_code_address start = {pc};
    const sm_range *range = sm_registry_range_at(&target->index->registry, start);
    sm_unwind_entry entry;
    return range &&
           sm_registry_find_entry(&target->index->registry, range, start, &entry, NULL) == SM_OK &&
           entry.start == pc;
}

static sm_status names_failed(sm_target *target, sm_target_file *file, sm_error *problem,
                              sm_error *err)
{
    file->lines_are_damaged = true;
    sm_error_prefix(problem, "%s: ", file->opened);
    return sm_target_note_problem(target, problem, err);
}

sm_status sm_target_open_names(sm_target *target, sm_target_file *file, sm_error *err)
{
    sm_names_options options = {sizeof options, file->opened, target->debug_dir};
    sm_error problem;
    bool is_new = !file->has_opened_names;
    file->has_opened_names = true;
    if (is_new && sm_names_open(file->object, &options, &file->names, &problem) != SM_OK)
        return names_failed(target, file, &problem, err);
    return SM_OK;
}

static sm_status name_in_file(thread_walk *walk, sm_target_file *file, sm_error *err)
{
    sm_target *target = walk->target;
    sm_target_frame *shown = &walk->shown;
    sm_error problem;
    SM_TRY(sm_target_open_names(target, file, err));
    if (!file->names)
        return SM_OK;

    uint64_t address = sm_walker_instruction(&walk->walker).value - file->bias, symbol_start;
    shown->symbol = sm_names_symbol_at(file->names, address, &symbol_start);
    shown->symbol_offset = shown->symbol ? shown->module_offset - symbol_start : 0;
    if (!file->lines_are_damaged &&
        (sm_names_lines_at(file->names, address, &shown->lines, &shown->line_count, &problem) ||
         (shown->status == SM_TARGET_FRAME_PRECISE &&
          sm_names_variables_at(file->names, address, &target->variables, &problem))))
        return names_failed(target, file, &problem, err);
    return SM_OK;
}

static sm_status describe(thread_walk *walk, const sm_range *range, sm_error *err)
{
    sm_target *target = walk->target;
    sm_target_frame *shown = &walk->shown;
    sm_target_file *file = sm_target_file_of(range);
    target->variables.count = 0;
    if (range) {
        shown->module = range->module->name;
        shown->module_offset = shown->pc - (file ? file->bias : range->start);
    }
    if (range && !file &&
        (shown->symbol = sm_function_names_find(range->module->names, range->start)))
        shown->symbol_offset = shown->module_offset;
    if (file && !file->problem.status)
        SM_TRY(name_in_file(walk, file, err));
    if (shown->status == SM_TARGET_FRAME_FOREIGN) {
        SM_TRY(sm_target_read_scope(target, &walk->walker, &walk->frame, err));
        shown->values = target->values.items;
        shown->value_count = target->values.count;
    }
    if (shown->status != SM_TARGET_FRAME_PRECISE)
        return SM_OK;

    sm_site_record found;
    const sm_site_record *site = sm_safepoints_site(&walk->walker.found.module->safepoints,
                                                    (sm_return_address){shown->pc}, &found)
                                     ? &found
                                     : NULL;
    sm_status status = sm_target_read_values(target, &walk->walker, &walk->frame, site, err);
    if (status != SM_OK)
        return sm_walker_blame(&walk->walker, status, err);
    shown->id = site ? site->id : SM_DEFAULT_STATEPOINT_ID;
    shown->values = target->values.items;
    shown->value_count = target->values.count;
    return SM_OK;
}

/* After the walker has refused a frame that is not at a safepoint. */
static sm_status step_otherwise(thread_walk *walk, const sm_range *range, sm_error *failure)
{
    sm_target *target = walk->target;
    bool lacks_data = failure->status == SM_ERR_NO_UNWIND || failure->status == SM_ERR_MALFORMED;
    if (lacks_data && target->has_failed_read) {
        sm_error_set(failure, SM_ERR_IO, 0, SM_UNREADABLE_STACK, target->failed_address);
        return sm_walker_blame(&walk->walker, SM_ERR_IO, failure);
    }
    if (!lacks_data && failure->status != SM_ERR_UNKNOWN_CODE)
        return failure->status;

    sm_stub_step stub = sm_step_stub(target, &walk->walker, range, &walk->frame);
    if (stub == SM_NO_STUB && !(range && sm_guess_step(target, &walk->walker, &walk->frame) &&
                                sm_target_follows_call(target, walk->frame.exit.caller.pc)))
        return failure->status;
    walk->shown.is_guessed = stub != SM_KNOWN_STUB;
    return SM_OK;
}

static bool get_frame_register(uint32_t reg, uint64_t *value, void *registers)
{
    const sm_registers *regs = registers;
    *value = regs->pc;
    return reg == SM_PROGRAM_COUNTER ||
           (reg <= UINT16_MAX &&
            sm_registers_get(regs, sm_arch_column(regs->arch, (uint16_t)reg), value));
}

static bool know_no_register(uint32_t reg, uint64_t *value, void *registers)
{
    (void)reg, (void)registers;
    *value = 0;
    return false;
}

/* Fills `frame` and `shown`; after a failure the latter is a lost frame. */
static sm_status examine(thread_walk *walk, sm_error *err)
{
    sm_walker *walker = &walk->walker;
    sm_walk_frame *frame = &walk->frame;
    sm_target_frame *shown = &walk->shown;
    const sm_range *range =
        sm_registry_range_at(&walker->index->registry, sm_walker_instruction(walker));
    bool is_at_safepoint = walker->found.entry;
    *shown = (sm_target_frame){SM_TARGET_FRAME_LOST,
                               .pc = walker->regs.pc,
                               .sp = walker->regs.sp,
                               .is_added = range && !sm_target_file_of(range),
                               .get_register = get_frame_register,
                               .registers = &walker->regs};
    sm_error failure;
    walk->target->has_failed_read = false;
    sm_status status = sm_walker_identify(walker, frame, &failure);
    if (status != SM_OK && !is_at_safepoint && !(range && range->module->problem))
        status = step_otherwise(walk, range, &failure);

    if (status != SM_OK) {
        describe(walk, range, NULL);
        return sm_error_copy(err, &failure);
    }
    shown->sp = frame->sp;
    shown->status = is_at_safepoint        ? SM_TARGET_FRAME_PRECISE
                    : frame->off_safepoint ? SM_TARGET_FRAME_OFF_SAFEPOINT
                                           : SM_TARGET_FRAME_FOREIGN;
    status = describe(walk, range, err);
    shown->status = status == SM_OK ? shown->status : SM_TARGET_FRAME_LOST;
    return status;
}

/* A return leaves its address just below sp, or in the link register. */
sm_status sm_target_recall_last_call(const sm_target_walk_state *walk,
                                     sm_target_walk_state *earlier)
{
    *earlier = *walk;
    sm_registers *regs = &earlier->walker.regs;
    if (!walk->walker.interrupted ||
        !(regs->arch->call_pushes
              ? sm_memory_read(regs->memory, regs->sp - SM_WORD, &regs->pc, sizeof regs->pc)
              : sm_registers_get(regs, regs->arch->ra_column, &regs->pc)))
        return SM_ERR_NO_RECORD;
    regs->pc &= walk->target->index->pc_mask;
    sm_target_see_through_mark(walk->target, &regs->pc);
    earlier->walker.interrupted = false;
    if (!sm_walker_find_safepoint(&earlier->walker))
        return SM_ERR_NO_RECORD;
    SM_TRY(examine(earlier, NULL));
    bool is_same_frame = earlier->frame.exit.cfa == walk->frame.exit.cfa &&
                         earlier->shown.symbol == walk->shown.symbol;
    return is_same_frame ? SM_OK : SM_ERR_NO_RECORD;
}

/* `status` is that of finding the first frame. */
static sm_status walk_from_start(thread_walk *walk, sm_status status, sm_target_frame_fn *visit,
                                 void *data, sm_error *err)
{
    sm_fold_finder folds = {0};
    for (size_t count = 1; status == SM_OK; count++) {
        if (!walk->walker.interrupted)
            sm_target_see_through_mark(walk->target, &walk->walker.regs.pc);
        if (is_stack_end(walk) ||
            (!sm_walker_find_safepoint(&walk->walker) && is_context_trampoline(walk)))
            return SM_OK;
        status = examine(walk, err);
        walk->shown.fold_period = sm_fold_period(&folds, walk->shown.pc);
        if (!visit(&walk->shown, data) || status != SM_OK || walk->frame.kind == SM_FRAME_END)
            return status;
        status = count < MOST_FRAMES
                     ? sm_walker_advance(&walk->walker, &walk->frame, err)
                     : SM_FAIL(err, SM_ERR_LIMIT, 0, "the stack has over %d frames", MOST_FRAMES);
    }
    walk->shown = (sm_target_frame){SM_TARGET_FRAME_LOST, .get_register = know_no_register};
    visit(&walk->shown, data);
    return status;
}

sm_status sm_target_walk(sm_target *target, sm_register_fn *get_register, void *thread,
                         sm_target_frame_fn *visit, void *data, sm_error *err)
{
    thread_walk walk = {.target = target};
    return walk_from_start(&walk, start_thread(&walk, get_register, thread, err), visit, data, err);
}

sm_status sm_target_walk_fiber(sm_target *target, const sm_target_fiber *fiber,
                               sm_target_frame_fn *visit, void *data, sm_error *err)
{
    thread_walk walk = {.target = target};
    return walk_from_start(&walk, start_fiber(&walk, fiber->context, err), visit, data, err);
}
