/* A bridge whose fault comes when every callee-saved register is both live and on the stack. */
#include "bridges.h"

#include <setjmp.h>
#include <signal.h>

bridge_fn through_saving_fault;

static managed_fn *the_callee;
static void *the_object;
static jmp_buf way_out;

static void on_fault(int number)
{
    signal(number, SIG_DFL);
    the_callee(the_object, 0);
    longjmp(way_out, 1);
}

__attribute__((noinline)) static char save_and_touch(const volatile char *page)
{
    __builtin_unwind_init();
    return *page;
}

uint64_t through_saving_fault(managed_fn *callee, void *object, uint64_t number)
{
    the_callee = callee;
    the_object = object;
    signal(SIGSEGV, on_fault);
    if (setjmp(way_out) == 0)
        save_and_touch((const char *)(number & 8));
    return 0;
}
