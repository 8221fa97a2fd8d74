#include "runtime/fibers.h"

#ifdef _WIN32
#include <windows.h>
#endif

static fiber *current;
static fiber scheduler;

/* Neither has unwind data. A new stack "returns" into fiber_start, which has no caller. */
void fiber_switch(void **save_sp, void *load_sp);
void fiber_start(void);
void fiber_main(void *unused);

#if defined(_WIN64)
/* The fibers keep no vectors across a switch, and throw nothing that would need their bounds. */
#define SWITCH_WORDS 13
#define RETURN_WORD 8
__asm__(".text\n"
        "fiber_switch:\n"
        "  .irp r, rbx, rbp, r12, r13, r14, r15, rsi, rdi\n push %\\r\n .endr\n"
        "  mov %rsp, (%rcx)\n mov %rdx, %rsp\n"
        "  .irp r, rdi, rsi, r15, r14, r13, r12, rbp, rbx\n pop %\\r\n .endr\n"
        "  ret\n"
        ".globl fiber_start\n"
        "fiber_start: lea fiber_main(%rip), %rcx\n call sm_enter\n");
#elif defined(__riscv)
#define SWITCH_WORDS 14
#define RETURN_WORD 12
__asm__(".text\n"
        ".macro each op\n .set at, 0\n"
        "  .irp r, s0, s1, s2, s3, s4, s5, s6, s7, s8, s9, s10, s11, ra\n"
        "  \\op \\r, at(sp)\n .set at, at + 8\n .endr\n"
        ".endm\n"
        "fiber_switch: addi sp, sp, -112\n each sd\n sd sp, (a0)\n mv sp, a1\n"
        "  each ld\n addi sp, sp, 112\n ret\n"
        ".globl fiber_start\n"
        "fiber_start: la a0, fiber_main\n call sm_enter@plt\n");
#elif defined(__x86_64__)
#define SWITCH_WORDS 7
#define RETURN_WORD 6
__asm__(".text\n"
        "fiber_switch:\n"
        "  .irp r, rbx, rbp, r12, r13, r14, r15\n push %\\r\n .endr\n"
        "  mov %rsp, (%rdi)\n mov %rsi, %rsp\n"
        "  .irp r, r15, r14, r13, r12, rbp, rbx\n pop %\\r\n .endr\n"
        "  ret\n"
        ".globl fiber_start\n"
        "fiber_start: mov fiber_main@GOTPCREL(%rip), %rdi\n call sm_enter@PLT\n");
#else
#define SWITCH_WORDS 20
#define RETURN_WORD 11
__asm__(".text\n"
        ".macro each op\n .set at, 0\n"
        "  .irp r, x19, x20, x21, x22, x23, x24, x25, x26, x27, x28, x29, x30, "
        "d8, d9, d10, d11, d12, d13, d14, d15\n \\op \\r, [sp, at]\n .set at, at + 8\n .endr\n"
        ".endm\n"
        "fiber_switch: sub sp, sp, 160\n each str\n"
        "  mov x2, sp\n str x2, [x0]\n mov sp, x1\n"
        "  each ldr\n add sp, sp, 160\n ret\n"
        ".globl fiber_start\n"
        "fiber_start: adrp x0, :got:fiber_main\n ldr x0, [x0, :got_lo12:fiber_main]\n"
        "  bl sm_enter\n");
#endif

#if defined(_WIN32)
static void make_system_fiber(fiber *self)
{
    if (!IsThreadAFiber())
        scheduler.registers = ConvertThreadToFiber(NULL);
    self->registers = CreateFiberEx(0, 4 * FIBER_STACK_BYTES, 0, fiber_main, NULL);
    self->stack = NULL;
}

#define SWITCH_SYSTEM_FIBERS(from, to) SwitchToFiber(*(to))
#elif defined(__GLIBC__)
static void make_system_fiber(fiber *self)
{
    getcontext(&self->registers);
    self->registers.uc_stack = (stack_t){.ss_sp = self->stack, .ss_size = FIBER_STACK_BYTES};
    makecontext(&self->registers, (void (*)(void))fiber_main, 1, NULL);
}

#define SWITCH_SYSTEM_FIBERS swapcontext
#else
static void make_system_fiber(fiber *self)
{
    self->by_hand = true;
}

#define SWITCH_SYSTEM_FIBERS(from, to) abort()
#endif

static void transfer(fiber *from, fiber *to)
{
    if (current->by_hand)
        fiber_switch(&from->saved_sp, to->saved_sp);
    else
        SWITCH_SYSTEM_FIBERS(&from->registers, &to->registers);
}

void fiber_main(void *unused)
{
    (void)unused;
    fiber *self = current;
    self->result = self->body(self->argument);
    transfer(self, &scheduler);
}

void fiber_init(fiber *self, uint64_t (*body)(uint64_t), uint64_t argument, bool by_hand)
{
    fiber_init_at(self, body, argument, by_hand, malloc(FIBER_STACK_BYTES));
}

void fiber_init_at(fiber *self, uint64_t (*body)(uint64_t), uint64_t argument, bool by_hand,
                   void *stack)
{
    *self = (fiber){body, argument, .by_hand = by_hand, .stack = stack};
    uintptr_t *sp = (uintptr_t *)(self->stack + FIBER_STACK_BYTES) - SWITCH_WORDS;
    sp[RETURN_WORD] = (uintptr_t)fiber_start;
    self->saved_sp = sp;
    if (!by_hand)
        make_system_fiber(self);
}

void fiber_resume(fiber *self)
{
    current = self;
    transfer(&scheduler, self);
}

void suspend_fiber(sm_context *context, void *data)
{
    fiber *self = data;
    self->parked = context;
    transfer(self, &scheduler);
    self->parked = NULL;
}

void yield_fiber(void)
{
    sm_park(suspend_fiber, current);
}
