/* Two fibers share one stack on x86-64. SAVE and RESTORE name files with the manual's code. */
#include "support/collector.h"

#include <string.h>
#include <ucontext.h>

uint64_t nest(uint64_t depth, uint64_t (*bottom)(void));

static struct fiber {
    sm_fiber *listed;
    char *saved_sp, *stack_end, copy[1 << 14];
    ucontext_t registers;
    uint64_t depth, sum;
} fibers[2] = {{.depth = 10}, {.depth = 40}}, *self;
static ucontext_t scheduler;
static sm_error err;

static void collect(void *world)
{
    gc_begin_collection();
    gc_require(sm_world_scan(world, gc_index, gc_visit, NULL, &err), &err);
    gc_end_collection();
}

static void suspend(sm_context *context, void *unused)
{
    (void)context, (void)unused;
    swapcontext(&self->registers, &scheduler);
}

static uint64_t yield(void)
{
    sm_fiber_park(self->listed, suspend, NULL);
    return 0;
}

static void task(void)
{
    self->sum = nest(self->depth, yield);
}

int main(void)
{
    static _Alignas(16) char stack[1 << 16];
    sm_world *world;
    gc_start((sm_index_options){0}, false);
    gc_require(sm_world_create(NULL, &world, &err), &err);
    gc_require(sm_world_attach(world, NULL, &err), &err);
    for (self = fibers; self < fibers + 2; self++) {
        gc_require(sm_fiber_add(world, NULL, &self->listed, &err), &err);
        getcontext(&self->registers);
        self->registers.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
        self->registers.uc_link = &scheduler;
        makecontext(&self->registers, task, 0);
        swapcontext(&scheduler, &self->registers);
        self->saved_sp = (char *)self->registers.uc_mcontext.gregs[REG_RSP];
        self->stack_end = stack + sizeof stack;
#ifdef SAVE
#include SAVE
#endif
    }
    memset(stack, 0xab, sizeof stack);
    sm_world_stop(world, collect, world);
    for (self = fibers; self < fibers + 2; self++) {
#ifdef RESTORE
#include RESTORE
#endif
        swapcontext(&scheduler, &self->registers);
    }
    return fibers[0].sum != 55 || fibers[1].sum != 820;
}
