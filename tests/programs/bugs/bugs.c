/*
 * bugs BUG [abort|wait]: a runtime with one bug planted. The second word says what its handler of
 * SIGSEGV does. Whenever it waits for a debugger, it first prints the address of its box.
 */
#include <pthread.h>
#include <signal.h>
#include <stackmap.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>

#define SPACE ((size_t)1 << 16)

uint64_t skipped_root(void), hidden_pointer(void), leaking_fiber(void), never_polls(void);
uint64_t overflow(void *box), read_field(void *box, int64_t index);
void *new_box(uint64_t value), collect(void), park(void);
uint64_t read_in_c(const volatile uint64_t *field);

_Atomic uint32_t spinning;
static uint32_t stop_wanted;
static const char *bug;
static sm_index *the_index;
static sm_world *world;
static sm_fiber *fiber;
static char *spaces;

/* There is only ever one. It lies at the end of its space, and the next is protected. */
void *new_box(uint64_t value)
{
    uint64_t *box = (uint64_t *)(spaces + SPACE) - 4;
    *box = value;
    return box;
}

static void move_roots(void **const *slots, size_t count, void *unused)
{
    (void)unused;
    for (size_t i = strcmp(bug, "skipped") == 0; i < count; i++)
        *slots[i] = spaces + 2 * SPACE;
}

void collect(void)
{
    if (sm_scan(the_index, move_roots, NULL, NULL) != SM_OK)
        exit(3);
    mprotect(spaces, SPACE, PROT_NONE);
}

uint64_t read_in_c(const volatile uint64_t *field)
{
    return *field;
}

static void wait_for_debugger(void)
{
    printf("%p\n", (void *)(spaces + SPACE - 32));
    fflush(stdout);
    pause();
}

static void handle_fault(int signal, siginfo_t *info, void *context)
{
    (void)signal, (void)info, (void)context;
    abort();
}

static void wait_at_fault(int signal, siginfo_t *info, void *context)
{
    (void)signal, (void)info, (void)context;
    wait_for_debugger();
}

static ucontext_t home, away;

static void switch_home(sm_context *context, void *unused)
{
    (void)context, (void)unused;
    swapcontext(&away, &home);
}

void park(void)
{
    sm_fiber_park(fiber, switch_home, NULL);
}

static void run_fiber(void)
{
    leaking_fiber();
}

static void leak(void)
{
    static char stack[SPACE];
    sm_fiber_add(world, NULL, &fiber, NULL);
    getcontext(&away);
    away.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
    makecontext(&away, run_fiber, 0);
    swapcontext(&home, &away);
    wait_for_debugger();
}

static void *spin(void *unused)
{
    sm_world_attach(world, unused, NULL);
    return (void *)never_polls();
}

static void *stop(void *unused)
{
    sm_world_stop(world, free, unused);
    return NULL;
}

static void hang(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, spin, NULL);
    while (!spinning)
        usleep(100);
    pthread_create(&thread, NULL, stop, NULL);
    while (!__atomic_load_n(&stop_wanted, __ATOMIC_RELAXED))
        usleep(100);
    wait_for_debugger();
}

int main(int argc, char **argv)
{
    bug = argv[1];
    spaces = mmap(NULL, 3 * SPACE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mprotect(spaces + SPACE, SPACE, PROT_NONE);
    if (sm_index_create(NULL, &the_index, NULL) || sm_index_sync(the_index, NULL) ||
        sm_world_create(&stop_wanted, &world, NULL))
        return 2;
    struct sigaction action = {.sa_flags = SA_SIGINFO};
    action.sa_sigaction = argc > 2 && argv[2][0] == 'w' ? wait_at_fault : handle_fault;
    if (argc > 2)
        sigaction(SIGSEGV, &action, NULL);

    if (!strcmp(bug, "skipped"))
        skipped_root();
    else if (!strcmp(bug, "hidden"))
        hidden_pointer();
    else if (!strcmp(bug, "leak"))
        leak();
    else if (!strcmp(bug, "spin"))
        hang();
    else if (!strcmp(bug, "overflow"))
        overflow(new_box(1));
    else if (!strcmp(bug, "null"))
        read_field(NULL, 1);
    else if (!strcmp(bug, "overrun"))
        read_field(new_box(1), 5);
    else if (!strcmp(bug, "passed"))
        read_field(spaces + SPACE + 64, 1);
    abort();
}
