/* Finds a target's crash, and then who holds the address that it could not access. */
#include "arch/linux.h"
#include "target/fault.h"
#include "target/target.h"

/* A handler's own frames come before the one that it interrupted. */
#define YOUNGEST_FRAMES 64
/* An access is *near* a pointer if it could be to that object's header or fields. */
#define NEAR_BELOW 64
#define NEAR_ABOVE 4096
#define LOWEST_ADDRESS 4096
#define OVERFLOW_REACH (64 << 10)
#define MOST_STACK_WORDS (1 << 20)

static const char *const explanations[] = {
    [SM_VERDICT_STALE_ROOT] =
        "This root went stale. LLVM listed it, and the collector moved or freed "
        "its object without updating it.",
    [SM_VERDICT_NOT_A_ROOT] =
        "No root holds that address. If it is a GC pointer, LLVM did not know "
        "that it was live, or it was loaded from a stale field or global.",
    [SM_VERDICT_NEAR_GOOD_ROOT] = "A root is near that address, and its own object can be read. So "
                                  "the access ran past the object, or wrote to read-only memory.",
    [SM_VERDICT_NULL_POINTER] = "The address is near 0: a null pointer was used.",
    [SM_VERDICT_STACK_OVERFLOW] = "The address is at the end of the stack: it overflowed.",
    [SM_VERDICT_NO_ADDRESS] = "The signal came with no address, so no root can be tied to it.",
    [SM_VERDICT_NEVER_POLLS] = "A stop is waiting, and this managed code has not reached a poll.",
};

typedef struct inquiry {
    sm_target *target;
    sm_triage *found;
    sm_clue place; /* The current frame. */
    size_t frames;

    const sm_triage_thread *thread, *culprit;
    sm_fault handled; /* What the frame before was handling. */
    bool is_fault_handled;
    size_t words_left;
    bool lacked_memory; /* In a visitor, which cannot fail. */
} inquiry;

static bool can_read(sm_target *target, uint64_t address)
{
    return target->can_read ? target->can_read(address, target->pages.source.data)
                            : sm_memory_read(&target->memory, address, &(uint8_t){0}, 1);
}

static bool is_near_fault(const sm_fault *fault, uint64_t value)
{
    return fault->has_address && value >= LOWEST_ADDRESS &&
           fault->address + NEAR_BELOW - value < NEAR_BELOW + NEAR_ABOVE;
}

uint64_t sm_target_suspicions(sm_target *target, const sm_target_value *value)
{
    if (!value->has_value || value->role == SM_VALUE_OBJECT || value->value < LOWEST_ADDRESS)
        return 0;
    return (value->role == SM_VALUE_BASE && !can_read(target, value->value) ? SM_SUSPECT_UNREADABLE
                                                                            : 0) |
           (is_near_fault(&target->triage.fault, value->value) ? SM_SUSPECT_NEAR_FAULT : 0);
}

static void describe_place(sm_clue *place, const sm_target_frame *frame)
{
    place->pc = frame->pc;
    place->sp = frame->sp;
    place->symbol = frame->symbol;
    place->line = frame->line_count ? frame->lines[0] : (sm_source_line){0};
}

/* Each visitor starts with this. */
static const sm_target_walk_state *enter_frame(inquiry *self, const sm_target_frame *frame)
{
    self->place.frame = self->frames++;
    describe_place(&self->place, frame);
    return (const sm_target_walk_state *)frame;
}

static void add_clue(inquiry *self, sm_clue_kind kind, uint64_t value, uint64_t address,
                     uint32_t reg)
{
    if (self->found->clue_count == SM_MOST_CLUES)
        return;
    sm_clue *clue = &self->target->clues[self->found->clue_count++];
    *clue = self->place;
    clue->kind = kind;
    clue->value = value;
    clue->address = address;
    clue->reg = reg;
}

/* A walk that is lost has told all that it can, so only a want of memory fails these. */
static sm_status keep_memory_failure(sm_status status, sm_error *err)
{
    return status == SM_ERR_MEMORY ? SM_OUT_OF_MEMORY(err) : SM_OK;
}

static sm_status walk_thread(inquiry *self, const sm_triage_thread *thread,
                             sm_target_frame_fn *visit, sm_error *err)
{
    self->thread = thread;
    self->place = (sm_clue){SM_CLUE_FRAME, .thread = thread->id};
    self->frames = 0;
    self->handled = (sm_fault){0};
    return keep_memory_failure(
        sm_target_walk(self->target, thread->get_register, thread->thread, visit, self, NULL), err);
}

/* Without SA_SIGINFO the kernel leaves the siginfo_t unwritten, so the context must agree with it.
 */
static sm_fault fault_in_signal_frame(const sm_target_walk_state *walk)
{
    const sm_target *target = walk->target;
    uint8_t info[SM_SIGNAL_INFO_SIZE];
    uint64_t sp = walk->shown.sp, address;
    if (walk->shown.status == SM_TARGET_FRAME_LOST || walk->frame.exit.kind != SM_EXIT_BY_SIGNAL ||
        !sm_memory_read(&target->memory, sp + sm_linux_on(target->arch)->signal_info_at, info,
                        sizeof info) ||
        !sm_memory_read(&target->memory, sp + sm_linux_on(target->arch)->fault_address_at, &address,
                        SM_WORD))
        return (sm_fault){0};
    sm_fault fault = sm_fault_from_info(info);
    return fault.has_address && fault.address == address ? fault : (sm_fault){0};
}

/* A fault that a handler has turned into an abort is the cause, and comes before that abort. */
static bool look_for_crash(const sm_target_frame *frame, void *data)
{
    inquiry *self = data;
    sm_triage *found = self->found;
    const sm_target_walk_state *walk = enter_frame(self, frame);
    bool is_own = !self->place.frame && !self->culprit && sm_is_crash(self->thread->fault.signal);
    bool outranks = !self->culprit || (self->culprit == self->thread && !self->is_fault_handled &&
                                       !found->fault.has_address);
    if (is_own || (self->handled.signal && outranks)) {
        found->fault = is_own ? self->thread->fault : self->handled;
        found->faulting_frame = found->source_frame = self->place;
        self->culprit = self->thread;
        self->is_fault_handled = !is_own;
    }
    if (self->culprit == self->thread && !found->source_frame.line.line && self->place.line.line)
        found->source_frame = self->place;
    self->handled = fault_in_signal_frame(walk);
    return self->frames < YOUNGEST_FRAMES;
}

static bool look_for_running_code(const sm_target_frame *frame, void *data)
{
    inquiry *self = data;
    enter_frame(self, frame);
    if (frame->status == SM_TARGET_FRAME_OFF_SAFEPOINT) {
        self->found->verdict = SM_VERDICT_NEVER_POLLS;
        add_clue(self, SM_CLUE_FRAME, 0, 0, 0);
    }
    return frame->status == SM_TARGET_FRAME_FOREIGN && self->frames < YOUNGEST_FRAMES;
}

static void weigh_roots(inquiry *self, const sm_target_frame *frame)
{
    sm_triage *found = self->found;
    for (const sm_target_value *root = frame->values; root < frame->values + frame->value_count;
         root++) {
        if (!(root->suspicions & SM_SUSPECT_NEAR_FAULT))
            continue;
        bool is_stale = !can_read(self->target, root->value - (uint64_t)root->distance);
        if (is_stale && found->verdict != SM_VERDICT_STALE_ROOT)
            found->clue_count = 0;
        else if (!is_stale && found->verdict == SM_VERDICT_STALE_ROOT)
            continue;
        found->verdict = is_stale ? SM_VERDICT_STALE_ROOT : SM_VERDICT_NEAR_GOOD_ROOT;
        add_clue(self, SM_CLUE_ROOT, root->value, root->address, root->location.reg);
    }
}

/* Managed code most often crashes between safepoints, on a root that its last call gave back. */
static bool look_for_roots(const sm_target_frame *frame, void *data)
{
    inquiry *self = data;
    const sm_target_walk_state *walk = enter_frame(self, frame);
    sm_target_walk_state earlier;
    sm_status recalled = frame->status == SM_TARGET_FRAME_OFF_SAFEPOINT
                             ? sm_target_recall_last_call(walk, &earlier)
                             : SM_ERR_NO_RECORD;
    self->lacked_memory |= recalled == SM_ERR_MEMORY;
    if (recalled == SM_OK) {
        frame = &earlier.shown;
        self->place.line = frame->line_count ? frame->lines[0] : self->place.line;
    }
    weigh_roots(self, frame);
    return true;
}

static bool look_for_other_holders(const sm_target_frame *frame, void *data)
{
    inquiry *self = data;
    const sm_target_walk_state *walk = enter_frame(self, frame);
    const sm_triage *found = self->found;
    uint64_t value;
    if (self->place.frame < found->faulting_frame.frame)
        return true;
    for (uint32_t reg = 0; self->place.frame == found->faulting_frame.frame && reg < 32; reg++) {
        if (frame->get_register(reg, &value, frame->registers) &&
            is_near_fault(&found->fault, value))
            add_clue(self, SM_CLUE_REGISTER, value, 0, reg);
    }
    if (frame->status == SM_TARGET_FRAME_LOST || walk->frame.kind == SM_FRAME_END ||
        walk->frame.exit.kind == SM_EXIT_BY_SIGNAL)
        return true;
    for (uint64_t at = frame->sp; at < walk->frame.exit.cfa && self->words_left &&
                                  sm_memory_read(&self->target->memory, at, &value, sizeof value);
         at += SM_WORD, self->words_left--) {
        if (is_near_fault(&found->fault, value))
            add_clue(self, SM_CLUE_STACK_WORD, value, at, 0);
    }
    return self->words_left && found->clue_count < SM_MOST_CLUES;
}

static sm_status find_holders(inquiry *self, const sm_triage_thread *threads, size_t count,
                              sm_error *err)
{
    for (size_t i = 0; i < count; i++)
        SM_TRY(walk_thread(self, &threads[i], look_for_roots, err));
    const sm_target_fiber *fiber;
    for (size_t i = 0; (fiber = sm_target_get_fiber(self->target, i)); i++) {
        self->place = (sm_clue){SM_CLUE_FRAME, .fiber = i + 1};
        self->frames = 0;
        SM_TRY(keep_memory_failure(
            sm_target_walk_fiber(self->target, fiber, look_for_roots, self, NULL), err));
    }
    if (self->lacked_memory)
        return SM_OUT_OF_MEMORY(err);
    if (self->found->verdict)
        return SM_OK;
    self->found->verdict = SM_VERDICT_NOT_A_ROOT;
    return walk_thread(self, self->culprit, look_for_other_holders, err);
}

/* The access was in a new frame, or just below one. Readable memory may lie further down. */
static bool has_overflowed(const sm_triage *found, sm_target *target)
{
    uint64_t sp = found->faulting_frame.sp, address = found->fault.address;
    return address + NEAR_ABOVE - sp < NEAR_ABOVE + OVERFLOW_REACH &&
           (address < sp || !can_read(target, sp));
}

static sm_status judge_crash(inquiry *self, const sm_triage_thread *threads, size_t count,
                             sm_error *err)
{
    sm_triage *found = self->found;
    found->verdict = !found->fault.has_address               ? SM_VERDICT_NO_ADDRESS
                     : found->fault.address < LOWEST_ADDRESS ? SM_VERDICT_NULL_POINTER
                     : has_overflowed(found, self->target)   ? SM_VERDICT_STACK_OVERFLOW
                                                             : SM_VERDICT_NONE;
    return found->verdict ? SM_OK : find_holders(self, threads, count, err);
}

sm_status sm_target_triage(sm_target *target, const sm_triage_thread *threads, size_t count,
                           const sm_triage **out, sm_error *err)
{
    *out = NULL;
    sm_triage *found = &target->triage;
    *found = (sm_triage){.clues = target->clues};
    inquiry self = {target, found, .words_left = MOST_STACK_WORDS};
    for (size_t i = 0; i < count; i++)
        SM_TRY(walk_thread(&self, &threads[i], look_for_crash, err));

    /* A hung process is often killed by an abort, which is then not what went wrong. */
    bool may_be_hung = !self.culprit || found->fault.signal == SIGABRT;
    for (size_t i = 0; may_be_hung && target->is_stopping && i < count; i++)
        SM_TRY(walk_thread(&self, &threads[i], look_for_running_code, err));
    if (self.culprit && !found->verdict)
        SM_TRY(judge_crash(&self, threads, count, err));
    found->explanation = explanations[found->verdict];
    *out = found;
    return SM_OK;
}
