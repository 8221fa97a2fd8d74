/*
 * replay LIBRARY CASE...: times the walkers on a real compiler's stacks, in ns a frame. A case is
 * cold, warm, fibers, evicted-fibers, or the same library with a prebuilt index, to compare with
 * this one. The library is one that generate_trace.py made.
 */
#include "contest.h"
#include "fibers.h"
#include "timing.h"
#include "trace.h"

#include <stdlib.h>
#include <string.h>

#define FIBER_PASSES 31
#define FIBERS 10000

static recorded_stack *stacks_of[MOST_CONTESTANTS];

/* A step of a path that leaves no frame: it fills the nursery, and jumps to the next step. */
stub_fn allocate_and_go_on;
__asm__(".text; allocate_and_go_on: push %rdi; call fill_nursery; pop %rdi;"
        "add $8, %rdi; jmp *(%rdi)");

static recorded_stack *current;
static const contestant *walking; /* NULL to check all the walkers against each other. */
static double walk_ns;
static size_t roots_found[MOST_CONTESTANTS];

static void at_top(const void *path)
{
    (void)path;
    stack_extent extent = current->extent;
    extent.return_address = (const uintptr_t *)__builtin_frame_address(0) + 1;
    if (walking) {
        found_roots found = {0};
        walk_ns = time_walks(walking, &(stack_set){&extent, NULL, 1}, 1, &found);
        roots_found[walking - contestants] += found.count;
    } else {
        check_contestants(&(stack_set){&extent, NULL, 1});
    }
    current->extent = extent;
}

static void at_bottom(void *path)
{
    current->extent.end = stack_pointer();
    (*(stub_fn **)path)(path);
    __asm__ volatile(""); /* No tail call. */
}

/* Not inlined, so that a stack lies at the same addresses in every pass. */
static __attribute__((noinline)) void replay(recorded_stack *stack, bool is_cold)
{
    static stub_fn *path[DEEPEST + 2];
    size_t length = 0;
    for (size_t i = 0; i <= stack->depth; i++) {
        if (is_cold && i == stack->unchanged)
            path[length++] = allocate_and_go_on;
        path[length++] = i < stack->depth ? stack->stubs[i] : at_top;
    }
    current = stack;
    sm_enter(at_bottom, path);
    __asm__ volatile("");
}

static void replay_in_order(const char *name, bool is_cold)
{
    double(*samples)[PASSES] = allocate_zeroed(contestant_count * stack_count, sizeof *samples);
    memset(roots_found, 0, sizeof roots_found);
    for (size_t pass = 0; pass < PASSES; pass++) {
        for (size_t by = 0; by < contestant_count; by++) {
            recorded_stack *stacks = stacks_of[by];
            walking = &contestants[by];
            for (size_t i = 0; !is_cold && i < stack_count; i++)
                replay(&stacks[i], false);
            for (size_t i = 0; i < stack_count; i++) {
                replay(&stacks[i], is_cold);
                samples[by * stack_count + i][pass] = walk_ns;
            }
        }
    }
    for (size_t by = 0; by < contestant_count; by++) {
        if (roots_found[by] != roots_found[0])
            die("the walkers found different roots");
        report_passes(name, contestants[by].name, samples + by * stack_count);
    }
    free(samples);
}

static void follow_path(void *path)
{
    start_of_fiber_frames(stack_pointer());
    (*(stub_fn **)path)(path);
    __asm__ volatile("");
}

static void scan_fibers(const char *name, const recorded_stack *stacks)
{
    uint64_t state = 1;
    size_t frames = 0;
    forget_fibers();
    for (size_t i = 0; i < FIBERS; i++) {
        stub_fn *path[MOST_FIBER_FRAMES + 1];
        size_t depth = choose_fiber_frames(stacks, &state, path);
        path[depth] = (stub_fn *)park_fiber;
        start_fiber(follow_path, path);
        frames += depth;
    }

    double samples[MOST_CONTESTANTS][FIBER_PASSES];
    check_contestants(parked_fibers());
    for (size_t pass = 0; pass < FIBER_PASSES; pass++) {
        for (size_t by = 0; by < contestant_count; by++) {
            if (strcmp(name, "fibers") == 0)
                fill_nursery();
            else
                chill_caches(LARGEST_NURSERY);
            samples[by][pass] =
                time_walks(&contestants[by], parked_fibers(), 1, &(found_roots){0}) /
                (double)frames;
        }
    }
    for (size_t by = 0; by < contestant_count; by++)
        print_result(name, contestants[by].name, samples[by], FIBER_PASSES);
}

/* Each index has only its own library's safepoints. */
static void compare_with_prebuilt(const char *path, recorded_stack *stacks)
{
    contestants[0] = (contestant){"plain", walk_sm_scan, synced_index((sm_index_options){0})};
    stacks_of[0] = stacks;
    stacks_of[1] = read_stacks(load_functions(path));
    contestants[1] = (contestant){"prebuilt", walk_sm_scan,
                                  synced_index((sm_index_options){.flags = SM_INDEX_NO_FILES})};
    contestant_count = 2;
    replay_in_order("cold", true);
    replay_in_order("warm", false);
}

static void compare_walkers(const char *name, recorded_stack *stacks)
{
    bool has_fibers = strstr(name, "fibers");
    choose_contestants(BASELINE | LISTED_FLOOR | (has_fibers ? FOR_FIBERS : CURSORS));
    if (has_fibers) {
        scan_fibers(name, stacks);
        return;
    }
    walking = NULL;
    for (size_t i = 0; i < stack_count; i++)
        replay(&stacks[i], false);
    for (size_t by = 0; by < contestant_count; by++)
        stacks_of[by] = stacks;
    replay_in_order(name, strcmp(name, "cold") == 0);
}

static void run(char **arguments)
{
    managed_code code = load_code(*arguments++);
    frame_table_init(code.map);
    recorded_stack *stacks = read_stacks(code.functions);
    for (; *arguments; arguments++)
        (strchr(*arguments, '/') ? compare_with_prebuilt : compare_walkers)(*arguments, stacks);
}

int main(int argc, char **argv)
{
    if (argc < 3)
        die("usage: replay LIBRARY CASE...");
    on_large_stack(run, argv + 1);
    return 0;
}
