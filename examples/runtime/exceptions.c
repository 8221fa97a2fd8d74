/* Exceptions go by the system's unwinder, which passes marks and runs the clean-ups of handles. */
#include "runtime.h"

#include <unwind.h>

/* Nothing collects or yields between a throw and its catch, so the object needs no root. */
static _Thread_local struct {
    struct _Unwind_Exception unwinding;
    void *object;
} thrown;

void rt_throw(void *object)
{
    if (rt_count.exceptions++ == 0)
        rt_print_backtrace();
    thrown.unwinding = (struct _Unwind_Exception){0};
    thrown.object = object;
    _Unwind_RaiseException(&thrown.unwinding);
    rt_die("nothing caught an exception");
}

void *rt_catch(void)
{
    return thrown.object;
}
