#include "bridges.h"

#include "support/collector.h"

#include <setjmp.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>

#define ALTERNATE_STACK_BYTES (1 << 20)

#if defined(__x86_64__)
#define CALLEE_SAVED "rbx", "rbp", "r12", "r13", "r14", "r15"
#define OVERWRITE_CALLEE_SAVED ".irp r, rbx, rbp, r12, r13, r14, r15\n mov $-1, %%\\r\n .endr"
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
        mprotect(call->locked_page, 1, PROT_READ);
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

static uint64_t through_signal(pending_call call, int flags)
{
    struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_NODEFER | flags};
    sigaction(call.locked_page ? SIGSEGV : SIGUSR1, &action, NULL);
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

uint64_t through_alternate_stack(managed_fn *callee, void *object, uint64_t number)
{
    static char memory[ALTERNATE_STACK_BYTES];
    /* This fails, harmlessly, for a call that is on that stack already. */
    sigaltstack(&(stack_t){.ss_sp = memory, .ss_size = sizeof memory}, NULL);
    return through_signal((pending_call){callee, object, number, 0, NULL}, SA_ONSTACK);
}

uint64_t through_fault(managed_fn *callee, void *object, uint64_t number)
{
    void *page = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    uint64_t result = through_signal((pending_call){callee, object, number, 0, page}, 0);
    munmap(page, 1);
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

void leave_by_longjmp(uint64_t result)
{
    gc_collect();
    carried = result;
    longjmp(*landing, 1);
}
