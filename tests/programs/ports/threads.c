/* Runs the mutator on each kind of thread and fiber whose first frames the system makes. */
#include "driver.h"

#include <pthread.h>

#ifdef _WIN32
#include <windows.h>
#else
#include <threads.h>
#endif

uint64_t run(void);

static uint64_t total;

static void *posix_thread(void *unused)
{
    total += run();
    return unused;
}

#ifdef _WIN32
static void fiber(void *scheduler)
{
    total += run();
    SwitchToFiber(scheduler);
}

static DWORD other_thread(void *unused)
{
    (void)unused;
    SwitchToFiber(CreateFiber(0, fiber, ConvertThreadToFiber(NULL)));
    total += run();
    return 0;
}

static void run_other_thread(void)
{
    WaitForSingleObject(CreateThread(NULL, 0, other_thread, NULL, 0, NULL), INFINITE);
}
#else
static int other_thread(void *unused)
{
    (void)unused;
    total += run();
    total += run();
    return 0;
}

static void run_other_thread(void)
{
    thrd_t thread;
    thrd_create(&thread, other_thread, NULL);
    thrd_join(thread, NULL);
}
#endif

static uint64_t on_each(void)
{
    pthread_t thread;
    total = 0;
    pthread_create(&thread, NULL, posix_thread, NULL);
    pthread_join(thread, NULL);
    run_other_thread();
    return total;
}

int main(void)
{
    run_in_every_mode(on_each);
    return 0;
}
