/*
 * Scans a deep fiber whose stack ends in the middle of a page, next to memory that must not be
 * read: malloc's red zone under valgrind, or on AArch64 a block with another memory tag.
 * With an argument, the scans are given bounds. Prints the roots that each kernel found.
 */
#include "support/collector.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <ucontext.h>

#define STACK_BYTES 65536

uint64_t descend(uint64_t depth);

static ucontext_t scheduler, fiber;
static sm_context *parked;

static void suspend(sm_context *context, void *unused)
{
    (void)unused;
    parked = context;
    swapcontext(&fiber, &scheduler);
}

static void yield(void)
{
    sm_park(suspend, NULL);
}

static void body(void)
{
    descend(300);
}

static char *fenced_memory(void)
{
#if defined(__aarch64__)
    char *memory = mmap(NULL, 2 * STACK_BYTES, PROT_READ | PROT_WRITE | PROT_MTE,
                        MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (prctl(PR_SET_TAGGED_ADDR_CTRL, PR_TAGGED_ADDR_ENABLE | PR_MTE_TCF_SYNC, 0, 0, 0) != 0)
        abort();
    memory += 2048 + 16;
    for (uintptr_t at = (uintptr_t)memory + STACK_BYTES; at % 4096; at += 16)
        __asm__ volatile(".arch armv8.5-a+memtag; stg %0, [%0]" : : "r"(at | 5UL << 56) : "memory");
    return memory;
#else
    return aligned_alloc(4096, STACK_BYTES + 2048 + 16) + 2048 + 16;
#endif
}

static void count_slots(void **const *slots, size_t count, void *total)
{
    (void)slots;
    *(size_t *)total += count;
}

int main(int argc, char **argv)
{
    (void)argv;
    char *stack = fenced_memory();
    gc_start((sm_index_options){0}, false);
    gc_instead = yield;
    getcontext(&fiber);
    fiber.uc_stack = (stack_t){.ss_sp = stack, .ss_size = STACK_BYTES};
    makecontext(&fiber, body, 0);
    swapcontext(&scheduler, &fiber);

    sm_scan_options options = {.size = sizeof options};
    options.stack_low = argc > 1 ? stack : NULL;
    options.stack_high = argc > 1 ? stack + STACK_BYTES : NULL;
    for (sm_kernel kernel = SM_KERNEL_STEPPER; kernel <= SM_KERNEL_AVX2; kernel++) {
        sm_index_options chosen = {.size = sizeof chosen, .kernel = kernel};
        sm_index *index;
        sm_error err;
        if (sm_index_create(&chosen, &index, &err) == SM_ERR_UNSUPPORTED)
            continue;
        gc_require(sm_index_sync(index, &err), &err);
        for (int round = 0; round < 2; round++) {
            size_t roots = 0;
            gc_require(sm_scan_with(index, parked, &options, count_slots, &roots, &err), &err);
            printf("%zu\n", roots);
        }
        sm_index_destroy(index);
    }
    return 0;
}
