/* One fiber runs a round on the main thread, and its second round on another. */
#include <pthread.h>
#include <stdio.h>
#include <ucontext.h>

void task(long rounds);
void yield(void);

__thread long rounds_here[2];
static ucontext_t fiber, scheduler;

void yield(void)
{
    swapcontext(&fiber, &scheduler);
}

static void start(void)
{
    task(2);
}

static void *resume(void *count)
{
    swapcontext(&scheduler, &fiber);
    *(long *)count = rounds_here[1];
    return NULL;
}

int main(void)
{
    static char stack[1 << 16];
    long first, second;
    pthread_t thread;
    getcontext(&fiber);
    fiber.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
    makecontext(&fiber, start, 0);
    resume(&first);
    if (pthread_create(&thread, NULL, resume, &second) || pthread_join(thread, NULL))
        return 1;
    printf("%ld and %ld\n", rounds_here[1], second);
    return 0;
}
