/* glibc's contexts, each of which starts with sm_enter(), as a fiber on macOS must. */
#ifndef TESTS_MACOS_UCONTEXT_H
#define TESTS_MACOS_UCONTEXT_H

#include <signal.h>
#include <stackmap.h>
#include <stdarg.h>

#define ucontext_t entered_context
#define getcontext host_getcontext

typedef struct entered_context {
    struct {
        unsigned long flags;
        struct entered_context *link;
        void *stack;
        size_t stack_flags, stack_size;
        __attribute__((aligned(16))) char registers[4608];
    } host;
    stack_t uc_stack;
    struct entered_context *uc_link;
    void (*run)(int);
    int argument;
} entered_context;

SM_BEGIN_DECLS
int host_getcontext(entered_context *context);
int host_swapcontext(entered_context *from, entered_context *to);
void host_makecontext(entered_context *context, void (*run)(entered_context *), int count,
                      entered_context *argument);
SM_END_DECLS

/* Apple's too has a frame. */
static __attribute__((noinline, unused)) int swapcontext(entered_context *from, entered_context *to)
{
    volatile int result = host_swapcontext(from, to);
    return result;
}

static inline void run_entered_context(void *context)
{
    ((entered_context *)context)->run(((entered_context *)context)->argument);
}

static inline void enter_context(entered_context *context)
{
    sm_enter(run_entered_context, context);
}

static inline void makecontext(entered_context *context, void (*run)(void), int count, ...)
{
    va_list list;
    va_start(list, count);
    context->run = (void (*)(int))run;
    context->argument = count ? va_arg(list, int) : 0;
    va_end(list);
    context->host.link = context->uc_link;
    context->host.stack = context->uc_stack.ss_sp;
    context->host.stack_size = context->uc_stack.ss_size;
    host_makecontext(context, enter_context, 1, context);
}

#endif
