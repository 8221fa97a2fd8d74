/* `make self-test`: scans from each kind of stack on this very system, and says what it found. */
#include "config.h"

#include <pthread.h>
#include <setjmp.h>
#include <stackmap.h>
#include <stdio.h>
#include <stdlib.h>
#include <unwind.h>

#if defined(_WIN32)
#include <windows.h>
#elif defined(__GLIBC__) || defined(__APPLE__)
#define HAS_CONTEXTS
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
#include <ucontext.h>
#endif

#define DEPTH 2000

char *hold(char *cell, uint64_t depth, void (*bottom)(void));

static sm_index *frames;
static sm_error err;
static char cells[2];
static size_t visited;
static const char *failure;

static void move(void **const *slots, size_t count, void *to)
{
    for (size_t i = 0; i < count; i++)
        *slots[i] = to;
    visited += count;
}

static void collect(void)
{
    if (sm_scan(frames, move, cells + 1, &err) != SM_OK)
        failure = err.message;
}

static void hold_across(void (*bottom)(void))
{
    visited = 0;
    if ((hold(cells, DEPTH, bottom) != cells + 1 || visited != DEPTH) && !failure)
        failure = "a root was lost";
}

static void from_main(void)
{
    hold_across(collect);
}

static void *run_thread(void *unused)
{
    from_main();
    return unused;
}

static void from_thread(void)
{
    pthread_t thread;
    if (pthread_create(&thread, NULL, run_thread, NULL) != 0 || pthread_join(thread, NULL) != 0)
        failure = "no thread would start";
}

static void collect_once(void *unused)
{
    (void)unused;
    if (!visited && !failure)
        collect();
}

static sm_context *before_sorting;

static int compare(const void *a, const void *b)
{
#if defined(__linux__) && !defined(__GLIBC__) /* musl has no unwind data. */
    sm_reenter(before_sorting, collect_once, NULL);
#else
    collect_once(NULL);
#endif
    return *(const char *)a - *(const char *)b;
}

static void sort_parked(sm_context *context, void *items)
{
    before_sorting = context;
    qsort(items, 2, 1, compare);
}

static void sort(void)
{
    sm_park(sort_parked, (char[]){2, 1});
}

static void from_callback(void)
{
    hold_across(sort);
}

#if defined(_WIN32)
static void run_fiber(void *caller)
{
    from_main();
    SwitchToFiber(caller);
}

static void from_fiber(void)
{
    SwitchToFiber(CreateFiber(1 << 20, run_fiber, ConvertThreadToFiber(NULL)));
}
#elif defined(HAS_CONTEXTS)
static void run_entered(void *unused)
{
    (void)unused;
    from_main();
}

static void run_fiber(void)
{
    sm_enter(run_entered, NULL);
}

static void from_fiber(void)
{
    static char stack[1 << 20];
    static ucontext_t caller, fiber;
    getcontext(&fiber);
    fiber.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
    fiber.uc_link = &caller;
    makecontext(&fiber, run_fiber, 0);
    if (swapcontext(&caller, &fiber) != 0)
        failure = "no fiber would start";
}
#endif

#ifndef _WIN32
static jmp_buf landing;

static bool stays_young(const void *object, void *data)
{
    (void)object, (void)data;
    return false;
}

static _Unwind_Reason_Code go_on(int version, _Unwind_Action action, _Unwind_Exception_Class class,
                                 struct _Unwind_Exception *exception,
                                 struct _Unwind_Context *context, void *data)
{
    (void)version, (void)class, (void)exception, (void)context, (void)data;
    if (action & _UA_END_OF_STACK)
        longjmp(landing, 1);
    return _URC_NO_REASON;
}

static void mark_and_throw(void)
{
    static struct _Unwind_Exception exception;
    sm_scan_options options = {sizeof options, .flags = SM_SCAN_LEAVE_MARKS | SM_SCAN_STOP_AT_MARK,
                               .stays_young = stays_young};
    for (int i = 0; i < 2 && !failure; i++) {
        visited = 0;
        if (sm_scan_with(frames, NULL, &options, move, cells, &err) != SM_OK)
            failure = err.message;
    }
    if (!failure && visited >= DEPTH)
        failure = "no mark was left, as under a shadow stack";
    if (failure)
        return;
    failure = "the unwinder did not get past a mark";
    _Unwind_ForcedUnwind(&exception, go_on, NULL);
    longjmp(landing, 1);
}

static void catch_all(const bool *is_unwinding)
{
    if (!*is_unwinding)
        return;
    failure = NULL;
    longjmp(landing, 1);
}

static __attribute__((noinline)) void hold_and_throw(void)
{
    __attribute__((cleanup(catch_all))) bool is_unwinding = true;
    hold(cells, DEPTH, mark_and_throw);
    is_unwinding = false; /* NOLINT(clang-analyzer-deadcode.DeadStores): the clean-up reads it. */
}

static void through_mark(void)
{
    if (!setjmp(landing))
        hold_and_throw();
}
#endif

static const struct {
    const char *name;
    void (*run)(void);
} checks[] = {
    {"a scan from main", from_main},           {"a scan from a thread", from_thread},
    {"a scan from a callback", from_callback},
#if defined(_WIN32) || defined(HAS_CONTEXTS)
    {"a scan from a fiber", from_fiber},
#endif
#ifndef _WIN32
    {"a throw through a mark", through_mark},
#endif
};

int main(void)
{
    setvbuf(stdout, NULL, _IONBF, 0);
    printf("libstackmap %s for %s\ncompiler %s\n", PACKAGE_VERSION, BUILT_FOR, __VERSION__);
    if (sm_index_create(NULL, &frames, &err) != SM_OK || sm_index_sync(frames, &err) != SM_OK) {
        printf("the sync: FAILED: %s\n", err.message);
        return EXIT_FAILURE;
    }
    bool has_failed = false;
    for (size_t i = 0; i < sizeof checks / sizeof *checks; i++) {
        printf("%s: ", checks[i].name);
        failure = NULL;
        checks[i].run();
        printf("%s%s\n", failure ? "FAILED: " : "ok", failure ? failure : "");
        has_failed |= failure != NULL;
    }
    puts(has_failed ? "Please report all of this output." : "All is well.");
    return has_failed;
}
