/*
 * Dead frames stay in memory, so a safepoint's address alone shows nothing. A frame counts only if
 * a chain of callers leads from it to the stack's end, and each can have called the one before.
 * That can miss a frame, as behind a tail call, and can take a dead one for live, as behind a call
 * through a pointer. So it is only ever a reason to refuse a scan.
 */
#include "walk/left_stack.h"

#include "walk/scanner.h"

#define SEARCHED_BYTES 24576
#define LARGEST_GUESSED_FRAME 1024
#define LONGEST_CHAIN 64
#define LONGEST_CALL 8
#define LONGEST_STUB 24

/* gcc leaves the stack poisoned if it inlines anything with a local into such a function. */
static __attribute__((noinline, no_sanitize("address", "thread"))) uint64_t
any_word(uint64_t address)
{
    return *(const uint64_t *)sm_pointer(address);
}

static bool read_word(uint64_t address, void *out, size_t size, void *data)
{
    const sm_span *memory = data;
    if (size != SM_WORD || address % SM_WORD ||
        !sm_fits(address - memory->start, size, memory->size))
        return false;
    *(uint64_t *)out = any_word(address);
    return true;
}

/* NULL unless so many bytes of known code start there. */
static const uint8_t *code_at(sm_index *index, uint64_t address, size_t size)
{
    const sm_range *range = sm_registry_range_at(&index->registry, (sm_code_address){address});
    return range && address + size <= range->end && sm_module_is_open(range->module, address)
               ? sm_pointer(address)
               : NULL;
}

/* A call through a pointer may have gone anywhere. */
typedef enum answer {
    NO,
    MAYBE,
    YES
} answer;

static answer has_called(sm_index *index, uint64_t return_address, uint64_t function)
{
    const sm_arch *arch = SM_NATIVE_ARCH;
    const uint8_t *code = code_at(index, return_address - LONGEST_CALL, LONGEST_CALL);
    for (size_t size = 1; code && size <= LONGEST_CALL; size++) {
        sm_named_call call =
            arch->read_call(code + LONGEST_CALL - size, size, return_address - size);
        const uint8_t *callee =
            call.size == size ? code_at(index, call.target, LONGEST_STUB) : NULL;
        uint64_t slot = callee ? arch->slot_of_stub(callee, LONGEST_STUB, call.target)
                        : call.size == size && call.is_through_slot ? call.target
                                                                    : 0;
        sm_span object;
        if (slot && sm_find_mapping(slot, &object))
            return sm_load(sm_pointer(slot), SM_WORD, false) == function ? YES : NO;
        if (callee)
            return call.target == function ? YES : NO;
    }
    return code && arch->ends_with_call(code, LONGEST_CALL) ? MAYBE : NO;
}

static uint64_t function_of(sm_index *index, sm_code_address call)
{
    const sm_range *range = sm_registry_range_at(&index->registry, call);
    sm_unwind_entry entry;
    return range && sm_registry_find_entry(&index->registry, range, call, &entry, NULL) == SM_OK
               ? entry.function
               : 0;
}

/* SM_ERR_LOST_REGISTER if the frame needs a register that no younger one has saved. */
static sm_status step_unchecked(sm_walker *walker, sm_frame_kind *kind)
{
    sm_walk_frame frame;
    sm_walker_find_safepoint(walker);
    SM_TRY(sm_walker_identify(walker, &frame, NULL));
    *kind = frame.kind;
    if (frame.kind != SM_FRAME_END)
        SM_TRY(sm_walker_advance(walker, &frame, NULL));
    if (sm_is_at_mark(walker))
        sm_see_through_mark(&walker->regs);
    return SM_OK;
}

/*
 * A *rival* is a word between a supposed return address and its frame's end, which may be the true
 * return address of the frame that ends there: one of the same function or, if `is_anyone`, one of
 * a frame of that size.
 */
static bool has_rival(const sm_walker *frame, uint64_t function, uint64_t cfa, bool is_anyone)
{
    bool is_near = frame->regs.sp - frame->regs.pc_at <= LARGEST_GUESSED_FRAME; /* Unless marked. */
    uint64_t lowest = is_near ? frame->regs.pc_at + SM_WORD : frame->regs.sp;
    for (uint64_t sp = sm_align_up(lowest + 1, 16);
         (SM_NATIVE_RA_IS_PUSHED || is_anyone) && sp < cfa; sp += 16) {
        sm_walker rival = *frame;
        sm_frame_kind kind;
        rival.regs = (sm_registers){.arch = SM_NATIVE_ARCH, .memory = frame->regs.memory, .sp = sp};
        if (!read_word(sp - SM_WORD, &rival.regs.pc, SM_WORD, rival.regs.memory->data) ||
            !code_at(rival.index, rival.regs.pc, 1))
            continue;
        if ((SM_NATIVE_RA_IS_PUSHED &&
             function_of(rival.index, sm_walker_instruction(&rival)) == function) ||
            (is_anyone && step_unchecked(&rival, &kind) == SM_OK && rival.regs.sp == cfa))
            return true;
    }
    return false;
}

static sm_status step(sm_walker *walker, bool is_guess, sm_frame_kind *kind)
{
    const sm_walker callee = *walker;
    SM_TRY(step_unchecked(walker, kind));
    if (*kind == SM_FRAME_END)
        return SM_OK;
    uint64_t function = function_of(walker->index, sm_walker_instruction(&callee));
    answer link = has_called(walker->index, walker->regs.pc, function);
    bool is_doubted = link == MAYBE && *kind == SM_FRAME_MANAGED;
    if (link == NO || (link == MAYBE && is_guess) ||
        has_rival(&callee, function, walker->regs.sp, is_doubted))
        return SM_ERR_BAD_STACK;
    return SM_OK;
}

static void set_frame_pointer(sm_walker *walker, uint64_t value)
{
    walker->regs.at[SM_FP_COLUMN] = value;
    walker->regs.known |= SM_BIT(SM_FP_COLUMN);
    walker->regs.by_value |= SM_BIT(SM_FP_COLUMN);
}

/* A callee with a frame record has saved the frame pointer. Otherwise each nearby value is tried.
 */
static bool leave_managed_frame(sm_walker *walker, uint64_t saved_frame_pointer)
{
    const sm_walker start = *walker;
    sm_frame_kind kind;
    bool guesses = step_unchecked(walker, &kind) == SM_ERR_LOST_REGISTER;
    *walker = start;
    set_frame_pointer(walker, saved_frame_pointer);
    sm_status status = step(walker, false, &kind);
    for (uint64_t size = 0; guesses && status != SM_OK && size <= LARGEST_GUESSED_FRAME;
         size += 16) {
        *walker = start;
        set_frame_pointer(walker, start.regs.sp + size);
        status = step(walker, true, &kind);
    }
    return status == SM_OK;
}

/* The search goes from old to young, so a chain that meets another managed frame is settled. */
static bool is_live(sm_walker walker, uint64_t saved_frame_pointer, const sm_left_stack *left)
{
    if (!leave_managed_frame(&walker, saved_frame_pointer))
        return false;
    sm_frame_kind kind = SM_FRAME_FOREIGN;
    for (int length = 0; length < LONGEST_CHAIN && kind != SM_FRAME_MANAGED; length++) {
        if (kind == SM_FRAME_END)
            return walker.regs.sp > left->once_at;
        if (left->held && walker.regs.sp == (uintptr_t)(left->held + 1))
            return true;
        if (step(&walker, false, &kind) != SM_OK)
            return false;
    }
    return false;
}

/* Where a call pushes nothing, its callee saves the return address some way below its own top. */
static bool is_live_above(sm_walker *walker, uint64_t slot, const sm_left_stack *left)
{
    uint64_t last = slot + (SM_NATIVE_RA_IS_PUSHED ? SM_WORD : LARGEST_GUESSED_FRAME / 4);
    uint64_t below = 0;
    walker->regs.pc_at = slot;
    read_word(slot - SM_WORD, &below, SM_WORD, walker->regs.memory->data);
    for (walker->regs.sp = sm_align_up(slot + 1, 16); walker->regs.sp <= last;
         walker->regs.sp += 16) {
        if (is_live(*walker, below, left))
            return true;
    }
    return false;
}

uint64_t sm_find_left_frame(sm_index *index, const sm_left_stack *left)
{
    sm_span memory = left->memory;
    if (index->is_under_memcheck)
        return 0;
    SM_READ_UNTIL_RETURN(sm_epoch_enter(&index->registry.epoch));
    sm_walker walker;
    sm_memory stack = {read_word, &memory};
    sm_walker_init(&walker, index);
    walker.passes_enter = true;
    walker.regs = (sm_registers){.arch = SM_NATIVE_ARCH, .memory = &stack};

    uint64_t end = memory.start + sm_min(memory.size, SEARCHED_BYTES), found = 0;
    uint64_t tag_checks = sm_suspend_tag_checks(index->has_memory_tags);
    for (uint64_t at = sm_min(end, left->held ? (uintptr_t)left->held : end);
         at > memory.start && !found;) {
        at -= SM_WORD;
        sm_return_address word = {any_word(at) & index->pc_mask};
        if (word.value < SM_SMALLEST_PAGE || sm_span_has(memory, word.value))
            continue;
        walker.regs.pc = sm_unmarked(word).value;
        if (sm_walker_find_safepoint(&walker) && is_live_above(&walker, at, left))
            found = walker.regs.pc;
    }
    sm_resume_tag_checks(index->has_memory_tags, tag_checks);
    return found;
}
