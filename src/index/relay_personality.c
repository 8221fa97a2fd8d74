/* How an exception passes a mark, where unwinders read .eh_frame. */
#include "index/relay_pool.h"

#include <unwind.h>

static _Unwind_Reason_Code stop_at_once(struct _Unwind_Context *context, void *data)
{
    (void)context, (void)data;
    return _URC_END_OF_STACK;
}

/*
 * An unwinder first searches for the frame that catches, and later knows it again by its stack
 * pointer. A clean-up can collect in between, and leave a mark. So a relay must not change how its
 * caller is known, which means that it has the same stack pointer, and is itself taken for that
 * frame. It then throws the exception on, from the call that it stands for.
 */
_Unwind_Reason_Code sm_relay_personality(int version, _Unwind_Action actions, uint64_t class,
                                         struct _Unwind_Exception *exception,
                                         struct _Unwind_Context *context);
_Unwind_Reason_Code sm_relay_personality(int version, _Unwind_Action actions, uint64_t class,
                                         struct _Unwind_Exception *exception,
                                         struct _Unwind_Context *context)
{
    (void)version, (void)class;
    if (!(actions & _UA_HANDLER_FRAME))
        return _URC_CONTINUE_UNWIND;
    /* With -static-libgcc another copy of libgcc threw, and ours is not ready until it unwinds. */
    _Unwind_Backtrace(stop_at_once, NULL);
    sm_return_address target = sm_unmarked((sm_return_address){_Unwind_GetIP(context)});
    _Unwind_SetGR(context, __builtin_eh_return_data_regno(0), (uintptr_t)exception);
    _Unwind_SetGR(context, __builtin_eh_return_data_regno(1), target.value);
    _Unwind_SetIP(context, (uintptr_t)sm_relay_landing_pad);
    return _URC_INSTALL_CONTEXT;
}
