#include "fibers.h"

#include "timing.h"

#include <ucontext.h>

#define MOST_FIBERS 10000
/* Not a multiple of a page, or the stacks' tops would all fall in the same cache sets. */
#define STACK_BYTES (16384 + 64 * 5)

static stack_extent extents[MOST_FIBERS];
static sm_context *contexts[MOST_FIBERS];
static stack_set fibers = {extents, contexts, 0};

static ucontext_t scheduler;
static void (*starting_body)(void *data);
static void *starting_data;

void forget_fibers(void)
{
    fibers.count = 0;
}

static void enter_body(void)
{
    sm_enter(starting_body, starting_data);
}

void start_fiber(void (*body)(void *data), void *data)
{
    static char memory[MOST_FIBERS][STACK_BYTES];
    if (fibers.count == MOST_FIBERS)
        die("too many fibers");
    ucontext_t fiber;
    getcontext(&fiber);
    fiber.uc_stack = (stack_t){.ss_sp = memory[fibers.count], .ss_size = STACK_BYTES};
    makecontext(&fiber, enter_body, 0);
    starting_body = body;
    starting_data = data;
    swapcontext(&scheduler, &fiber);
}

void start_of_fiber_frames(const void *sp_of_body)
{
    extents[fibers.count].end = sp_of_body;
}

static void suspend(sm_context *context, void *data)
{
    (void)data;
    contexts[fibers.count++] = context;
    setcontext(&scheduler);
}

void park_fiber(const void *unused)
{
    (void)unused;
    extents[fibers.count].return_address = (const uintptr_t *)__builtin_frame_address(0) + 1;
    sm_park(suspend, NULL);
    __asm__ volatile(""); /* No tail call. */
}

const stack_set *parked_fibers(void)
{
    return &fibers;
}
