/* Fibers of two kinds: made by the system, and by a hand-written switch that ends at sm_enter. */
#ifndef TESTS_FIBERS_H
#define TESTS_FIBERS_H

#include <stackmap.h>
#include <stdlib.h>

#if defined(_WIN32)
typedef void *system_fiber;
#elif defined(__GLIBC__)
#include <ucontext.h>
typedef ucontext_t system_fiber;
#else
typedef char system_fiber; /* musl has none. */
#endif

#define FIBER_STACK_BYTES 16384

typedef struct fiber {
    uint64_t (*body)(uint64_t);
    uint64_t argument, result;
    bool by_hand;
    sm_context *parked; /* While it is suspended. */
    char *stack;
    void *saved_sp;
    system_fiber registers;
} fiber;

void fiber_init(fiber *self, uint64_t (*body)(uint64_t), uint64_t argument, bool by_hand);
void fiber_init_at(fiber *self, uint64_t (*body)(uint64_t), uint64_t argument, bool by_hand,
                   void *stack);

/* Runs it until it yields or ends. One fiber runs at a time, and nothing collects meanwhile. */
void fiber_resume(fiber *self);
void yield_fiber(void);
sm_parked_fn suspend_fiber; /* Its data is the fiber. */

#endif
