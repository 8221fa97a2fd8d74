/* A thread that is stopped where no unwind data reaches, but before any frame has been made. */
#include "target/target.h"

#define LONGEST_CALL 8
#define AFTER_CLONE                                                              \
    16 /* glibc describes neither side for this many bytes past the system call. \
        */
#define PLT_PUSHES 2
#define FIRST_PLT_ENTRY 32

bool sm_target_follows_call(sm_target *target, uint64_t address)
{
    uint8_t code[LONGEST_CALL];
    address &= target->index->pc_mask;
    return sm_registry_range_at(&target->index->registry,
                                sm_call_before((sm_return_address){address})) &&
           sm_memory_read(&target->memory, address - sizeof code, code, sizeof code) &&
           target->arch->ends_with_call(code, sizeof code);
}

/* `pushed` bytes lie on the stack since the call. */
static bool return_to_caller(sm_target *target, const sm_registers *regs, uint64_t pushed,
                             sm_walk_frame *frame)
{
    const sm_arch *arch = regs->arch;
    sm_registers *caller = &frame->exit.caller;
    *caller = *regs;
    caller->known &= sm_arch_preserved(arch);
    caller->sp = frame->exit.cfa = regs->sp + pushed + arch->call_pushes;
    frame->kind = SM_FRAME_FOREIGN;
    frame->exit.kind = SM_EXIT_WORKED_OUT;
    return (arch->call_pushes
                ? sm_memory_read(regs->memory, regs->sp + pushed, &caller->pc, sizeof caller->pc)
                : sm_registers_get(regs, arch->ra_column, &caller->pc)) &&
           sm_target_follows_call(target, caller->pc);
}

/* Lazy binding pushes an index and a handle, neither of which is code; AArch64 pushes a pair. */
static bool leave_plt(sm_target *target, const sm_registers *regs, const sm_target_file *file,
                      sm_walk_frame *frame)
{
    const sm_section *section = sm_object_code_section(file->object, regs->pc - file->bias);
    const char *name = section ? sm_section_name(section) : "";
    if (strncmp(name, ".plt", strlen(".plt")) != 0 && strcmp(name, ".iplt") != 0)
        return false;
    if (!regs->arch->call_pushes) {
        uint64_t within = regs->pc - file->bias - section->address;
        bool may_have_pushed = !strcmp(name, ".plt") && within && within < FIRST_PLT_ENTRY;
        return !may_have_pushed && return_to_caller(target, regs, 0, frame);
    }
    for (uint64_t words = 0; words <= PLT_PUSHES; words++) {
        if (return_to_caller(target, regs, words * SM_WORD, frame))
            return true;
    }
    return false;
}

static bool leave_clone(sm_target *target, const sm_registers *regs, sm_walk_frame *frame)
{
    static const uint8_t test_result[] = {0x0f, 0x05, 0x48, 0x85, 0xc0}; /* syscall; test %rax */
    uint8_t code[AFTER_CLONE + sizeof test_result - 2];
    uint64_t result;
    if (regs->arch != &sm_arch_x86_64 ||
        !sm_memory_read(regs->memory, regs->pc - AFTER_CLONE, code, sizeof code) ||
        !memmem(code, sizeof code, test_result, sizeof test_result) ||
        !sm_registers_get(regs, sm_arch_column(regs->arch, 0), &result))
        return false;
    frame->kind = SM_FRAME_END;
    return result == 0 || return_to_caller(target, regs, 0, frame);
}

sm_stub_step sm_step_stub(sm_target *target, const sm_walker *walker, const sm_range *range,
                          sm_walk_frame *frame)
{
    const sm_registers *regs = &walker->regs;
    if (!walker->interrupted)
        return SM_NO_STUB;
    if (range) {
        const sm_target_file *file = sm_target_file_of(range);
        bool is_known =
            file && (leave_plt(target, regs, file, frame) || leave_clone(target, regs, frame));
        return is_known ? SM_KNOWN_STUB : SM_NO_STUB;
    }
    /* A call through a bad pointer, as a stale object's table gives. */
    return return_to_caller(target, regs, 0, frame) ? SM_LIKELY_STUB : SM_NO_STUB;
}
