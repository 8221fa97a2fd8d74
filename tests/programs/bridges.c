#include "bridges.h"

#include "support/collector.h"
#include "support/pages.h"

#include <setjmp.h>
#include <signal.h>
#include <stdlib.h>

#define ALTERNATE_STACK_BYTES (1 << 20)

#if defined(__x86_64__)
#define CALLEE_SAVED "rbx", "rbp", "r12", "r13", "r14", "r15", "rsi", "rdi", "xmm6", "xmm15"
#define OVERWRITE_CALLEE_SAVED \
    ".irp r, rbx, rbp, r12, r13, r14, r15, rsi, rdi\n mov $-1, %%\\r\n .endr"
#elif defined(__riscv)
#define CALLEE_SAVED "s0", "s1", "s2", "s3", "s4", "s5", "s6", "s7", "s8", "s9", "s10", "s11"
#define OVERWRITE_CALLEE_SAVED ".irp r, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11\n li s\\r, -1\n .endr"
#else
#define CALLEE_SAVED "x19", "x20", "x21", "x22", "x23", "x24", "x25", "x26", "x27", "x28"
#define OVERWRITE_CALLEE_SAVED \
    ".irp r, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28\n mov x\\r, -1\n .endr"
#endif

void escape(void *memory)
{
    __asm__ volatile("" : : "r"(memory) : "memory");
}

uint64_t opaque(uint64_t number)
{
    __asm__ volatile("" : "+r"(number));
    return number;
}

uint64_t through_c(managed_fn *callee, void *object, uint64_t number)
{
    return opaque(callee(object, number));
}

uint64_t through_saving_c(managed_fn *callee, void *object, uint64_t number)
{
    __asm__ volatile(OVERWRITE_CALLEE_SAVED : : : CALLEE_SAVED);
    return opaque(callee(object, number));
}

__attribute__((noinline)) static uint64_t realigned(managed_fn *callee, void *object,
                                                    uint64_t number, size_t size)
{
    _Alignas(128) char aligned[128];
    escape(aligned);
    escape(__builtin_alloca(size));
    return opaque(callee(object, number));
}

uint64_t through_realigned_c(managed_fn *callee, void *object, uint64_t number)
{
    return realigned(callee, object, number, opaque(number % 100 + 1));
}

/* A call that is waiting to be made from a callback. Nothing collects before it is. */
typedef struct pending_call {
    managed_fn *callee;
    void *object;
    uint64_t number, result;
    void *locked_page;
} pending_call;

static pending_call *volatile pending;

static void make_pending_call(void)
{
    pending_call *call = pending;
    pending = NULL;
    if (!call)
        return;
    call->result = call->callee(call->object, call->number);
    if (call->locked_page)
        open_pages(call->locked_page, 1);
}

static int compare(const void *a, const void *b)
{
    make_pending_call();
    return *(const int *)a - *(const int *)b;
}

uint64_t through_qsort(managed_fn *callee, void *object, uint64_t number)
{
    pending_call call = {callee, object, number, 0, NULL};
    int items[] = {3, 1, 4, 1, 5, 9, 2, 6};
    pending = &call;
    qsort(items, sizeof items / sizeof *items, sizeof *items, compare);
    pending = NULL;
    return call.result;
}

static void on_signal(int number)
{
    /* A lost root must still crash the program. */
    signal(number, SIG_DFL);
    make_pending_call();
}

/* It calls nothing and saves nothing, so on AArch64 its return address stays in x30. */
__attribute__((noinline)) static void touch(const volatile char *page)
{
    (void)*page;
}

#ifdef _WIN32
#define SIGUSR1 SIGTERM

static LONG on_exception(EXCEPTION_POINTERS *unused)
{
    (void)unused;
    if (!pending)
        return EXCEPTION_CONTINUE_SEARCH;
    make_pending_call();
    return EXCEPTION_CONTINUE_EXECUTION;
}

/* raise() is a plain call here. */
static void handle(int number, int flags)
{
    (void)flags;
    if (number == SIGSEGV)
        AddVectoredExceptionHandler(1, on_exception);
    else
        signal(number, on_signal);
}
#else
static void handle(int number, int flags)
{
    sigaction(number, &(struct sigaction){.sa_handler = on_signal, .sa_flags = SA_NODEFER | flags},
              NULL);
}
#endif

static uint64_t through_signal(pending_call call, int flags)
{
    handle(call.locked_page ? SIGSEGV : SIGUSR1, flags);
    pending = &call;
    if (call.locked_page)
        touch(call.locked_page);
    else
        raise(SIGUSR1);
    pending = NULL;
    return call.result;
}

uint64_t through_raise(managed_fn *callee, void *object, uint64_t number)
{
    return through_signal((pending_call){callee, object, number, 0, NULL}, 0);
}

#ifndef _WIN32
uint64_t through_alternate_stack(managed_fn *callee, void *object, uint64_t number)
{
    static char memory[ALTERNATE_STACK_BYTES];
    /* This fails, harmlessly, for a call that is on that stack already. */
    sigaltstack(&(stack_t){.ss_sp = memory, .ss_size = sizeof memory}, NULL);
    return through_signal((pending_call){callee, object, number, 0, NULL}, SA_ONSTACK);
}
#endif

uint64_t through_fault(managed_fn *callee, void *object, uint64_t number)
{
    void *page = reserve_pages(NULL, 1);
    uint64_t result = through_signal((pending_call){callee, object, number, 0, page}, 0);
    release_pages(page, 1);
    return result;
}

static jmp_buf *landing;
static volatile uint64_t carried;

static void call_under_setjmp(sm_context *context, void *data)
{
    (void)context;
    pending_call *call = data;
    jmp_buf here;
    jmp_buf *outer = landing;
    landing = &here;
    if (setjmp(here) == 0)
        carried = call->callee(call->object, call->number);
    landing = outer;
}

/* sm_park() reloads the registers that longjmp has set back to their values before a collection. */
uint64_t through_setjmp(managed_fn *callee, void *object, uint64_t number)
{
    sm_park(call_under_setjmp, &(pending_call){callee, object, number, 0, NULL});
    return carried;
}

static void *call_in_scope(void **roots, void *data)
{
    pending_call *call = data;
    roots[1] = call->object;
    call->result = call->callee(call->object, call->number);
    call->result += *(const uint64_t *)roots[1];
    return NULL;
}

uint64_t through_scope(managed_fn *callee, void *object, uint64_t number)
{
    pending_call call = {callee, object, number, 0, NULL};
    sm_with_roots(2, call_in_scope, &call);
    return call.result;
}

void leave_by_longjmp(uint64_t result)
{
    gc_collect();
    carried = result;
    longjmp(*landing, 1);
}
