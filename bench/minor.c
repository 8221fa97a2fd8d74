/*
 * minor LIBRARY: times minor collections' scans against whole ones. The library is one that
 * generate_trace.py made with lasting frames.
 */
#include "timing.h"
#include "trace.h"

#include <string.h>
#include <ucontext.h>

#define DEEP_FRAMES 100000
#define NEW_FRAMES 50
#define ROUNDS 1001
#define FIBERS 100000
#define FIBERS_THAT_RUN 100
#define FIBER_ROUNDS 21
/* Not a multiple of a page, or the stacks' tops would all fall in the same cache sets. */
#define FIBER_BYTES (16384 + 64 * 5)

static sm_index *the_index;
static const recorded_stack *stacks;
static uint64_t random_state = 1;
static sm_error err;

static bool stays_young(const void *object, void *data)
{
    (void)object, (void)data;
    return false;
}

static const sm_scan_options minor = {.size = sizeof minor,
                                      .flags = SM_SCAN_LEAVE_MARKS | SM_SCAN_STOP_AT_MARK,
                                      .stays_young = stays_young};

static void require(sm_status status)
{
    if (status != SM_OK)
        die(err.message);
}

/* The first reading warms the clock, and the next two give its own cost, which is added back. */
static double start_clock(void)
{
    now_ns();
    double before = now_ns();
    double start = now_ns();
    return start + (start - before);
}

static inline __attribute__((always_inline)) double time_scan(bool is_minor)
{
    found_roots roots = {0};
    double start = start_clock();
    require(is_minor ? sm_scan_with(the_index, NULL, &minor, add_up_roots, &roots, &err)
                     : sm_scan(the_index, add_up_roots, &roots, &err));
    return now_ns() - start;
}

/* What a path's last step returns: so many stubs end, and the last of them goes on at `path`. */
typedef struct turn {
    uint64_t endings;
    stub_fn **path;
} turn;

static const turn return_through_all = {UINT32_MAX, NULL};

static void follow(void *path)
{
    (*(stub_fn **)path)(path);
    __asm__ volatile(""); /* No tail call. */
}

/* The trace, with the frames that two stacks share left alone between them. */

static struct {
    bool is_minor, is_cold;
    size_t pass, number;
    double (*samples)[PASSES];
    double returns_start;
    stub_fn *path[DEEPEST + 2];
} replay;

/* Two steps of a path that leave no frame. */
stub_fn collect_and_turn, stop_clock_and_go_on;
__asm__(".text; collect_and_turn: .cfi_startproc; push %rdi; .cfi_adjust_cfa_offset 8;"
        "call collect; pop %rdi; .cfi_adjust_cfa_offset -8; test %eax, %eax; jz 1f; ret;"
        "1: mov %rdx, %rdi; jmp *(%rdi); .cfi_endproc;"
        "stop_clock_and_go_on: push %rdi; call stop_clock; pop %rdi; add $8, %rdi; jmp *(%rdi)");

static stub_fn **path_to(const recorded_stack *next, size_t kept)
{
    replay.path[0] = stop_clock_and_go_on;
    memcpy(replay.path + 1, next->stubs + kept, (next->depth - kept) * sizeof *replay.path);
    replay.path[1 + next->depth - kept] = collect_and_turn;
    return replay.path;
}

void stop_clock(void);
void stop_clock(void)
{
    replay.samples[replay.number - 1][replay.pass] += now_ns() - replay.returns_start;
}

turn collect(void);
turn collect(void)
{
    const recorded_stack *stack = &stacks[replay.number], *next = stack + 1;
    replay.samples[replay.number][replay.pass] = time_scan(replay.is_minor);
    if (++replay.number == stack_count)
        return return_through_all;
    turn to_next = {stack->depth - next->unchanged, path_to(next, next->unchanged)};
    if (replay.is_cold)
        fill_nursery();
    replay.returns_start = start_clock();
    return to_next;
}

static void replay_trace(const char *name, bool is_cold)
{
    static double samples[2][DEEPEST][PASSES];
    replay.is_cold = is_cold;
    for (replay.pass = 0; replay.pass < PASSES; replay.pass++) {
        for (int turns = 0; turns < 4; turns++) {
            replay.is_minor = turns / 2;
            replay.samples = samples[replay.is_minor];
            replay.number = 0;
            if (turns % 2 || !is_cold)
                sm_enter(follow, path_to(stacks, 0) + 1);
        }
    }
    report_passes(name, "whole", samples[0]);
    report_passes(name, "minor", samples[1]);
}

/* A deep stack, on which the youngest frames keep changing. */

static double scan_ns;
static bool scan_is_minor;

static turn scan_at_top(void)
{
    scan_ns = time_scan(scan_is_minor);
    return return_through_all;
}

/* The recorded stacks, end to end from a random one on. */
static stub_fn **make_path(stub_fn **path, size_t depth, turn (*last)(void))
{
    for (size_t done = 0; done < depth;) {
        const recorded_stack *from = &stacks[next_random(&random_state) % stack_count];
        for (size_t i = 0; i < from->depth && done < depth; i++)
            path[done++] = from->stubs[i];
    }
    path[depth] = (stub_fn *)(void (*)(void))last;
    return path;
}

static turn change_the_top(void)
{
    static double samples[3][ROUNDS];
    stub_fn *path[NEW_FRAMES + 1];
    for (size_t round = 0; round < ROUNDS; round++) {
        scan_is_minor = true;
        follow(make_path(path, NEW_FRAMES, scan_at_top));
        samples[0][round] = scan_ns;
        scan_is_minor = false;
        sm_enter(follow, make_path(path, NEW_FRAMES, scan_at_top));
        samples[1][round] = scan_ns;
    }
    for (size_t round = 0; round < FIBER_ROUNDS; round++) {
        follow(make_path(path, NEW_FRAMES, scan_at_top));
        samples[2][round] = scan_ns;
    }
    print_result("deep", "minor", samples[0], ROUNDS);
    print_result("deep", "new frames alone", samples[1], ROUNDS);
    print_result("deep", "whole", samples[2], FIBER_ROUNDS);
    return return_through_all;
}

/* Many fibers, of which a few run between collections. */

typedef struct fiber {
    sm_fiber *listed;
    ucontext_t registers;
    stub_fn *path[MOST_FIBER_FRAMES + 1];
} fiber;

static sm_world *world;
static ucontext_t scheduler;
static fiber *running;

static void suspend(sm_context *context, void *unused)
{
    (void)context, (void)unused;
    swapcontext(&running->registers, &scheduler);
}

static turn yield(void)
{
    sm_fiber_park(running->listed, suspend, NULL);
    return return_through_all;
}

static void run_fiber(void)
{
    for (stub_fn **path = running->path;; sm_enter(follow, path))
        path[choose_fiber_frames(stacks, &random_state, path)] = (stub_fn *)(void (*)(void))yield;
}

static void resume(fiber *next)
{
    running = next;
    swapcontext(&scheduler, &next->registers);
}

static void start_fiber(fiber *made, char *memory)
{
    require(sm_fiber_add(world, made, &made->listed, &err));
    getcontext(&made->registers);
    made->registers.uc_stack = (stack_t){.ss_sp = memory, .ss_size = FIBER_BYTES};
    makecontext(&made->registers, run_fiber, 0);
    resume(made);
}

static void scan_world(void *options)
{
    require(
        sm_world_scan_with(world, the_index, NULL, options, add_up_roots, &(found_roots){0}, &err));
}

static void time_fibers(void *unused)
{
    (void)unused;
    double samples[2][FIBER_ROUNDS];
    fiber *fibers = allocate_zeroed(FIBERS, sizeof *fibers);
    char *memory = allocate_zeroed(FIBERS, FIBER_BYTES);
    require(sm_world_create(NULL, &world, &err));
    require(sm_world_attach(world, NULL, &err));
    for (size_t i = 0; i < FIBERS; i++)
        start_fiber(&fibers[i], memory + i * FIBER_BYTES);
    sm_world_stop(world, scan_world, (void *)&minor);
    for (size_t round = 0; round < FIBER_ROUNDS; round++) {
        for (int is_minor = 0; is_minor < 2; is_minor++) {
            for (size_t i = 0; is_minor && i < FIBERS_THAT_RUN; i++)
                resume(&fibers[next_random(&random_state) % FIBERS]);
            fill_nursery();
            double start = now_ns();
            sm_world_stop(world, scan_world, is_minor ? (void *)&minor : NULL);
            samples[is_minor][round] = now_ns() - start;
        }
    }
    print_result("fibers", "whole", samples[0], FIBER_ROUNDS);
    print_result("fibers", "minor", samples[1], FIBER_ROUNDS);
}

static void run(char **arguments)
{
    static stub_fn *deep_path[DEEP_FRAMES];
    stacks = read_stacks(load_functions(*arguments));
    the_index = synced_index((sm_index_options){0});
    replay_trace("cold", true);
    replay_trace("warm", false);
    sm_enter(follow, make_path(deep_path, DEEP_FRAMES - NEW_FRAMES, change_the_top));
    sm_enter(time_fibers, NULL);
}

int main(int argc, char **argv)
{
    if (argc != 2)
        die("usage: minor LIBRARY");
    on_large_stack(run, argv + 1);
    return 0;
}
