/* What the library needs to know of the calling thread, and of its process. */
#ifndef SM_OS_THREAD_H
#define SM_OS_THREAD_H

#include "base/address.h"

#include <pthread.h>

/* One pointer for each thread, null at first. Neither call allocates. */
void *sm_thread_pointer(void);
void sm_set_thread_pointer(void *pointer);

/* All that the stack that this thread was born with may grow to. */
sm_span sm_thread_stack(void);

/* Whether `address` is on the stack that this thread was born with, and so not on a fiber's. */
bool sm_is_on_thread_stack(const void *address);

/* The address to which the function of a context made by makecontext() returns; or 0. */
uint64_t sm_context_end_address(void);

/*
 * An exit hook runs if the thread exits, is cancelled or longjmps while the hook is set. A clean-up
 * attribute is not enough: unwinding gives up at JIT code, and then skips all older clean-ups.
 * The hook must lie on the thread's own stack, and is unset once it has run.
 */
typedef struct sm_exit_hook {
    void *words[4];
} sm_exit_hook;

void sm_exit_hook_set(sm_exit_hook *hook, void (*run)(void *data), void *data);
void sm_exit_hook_unset(sm_exit_hook *hook);

/* getenv(), but NULL in a program that has more rights than the user who set its variables. */
const char *sm_read_environment(const char *name);

#endif
