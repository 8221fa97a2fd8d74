#include "trace.h"

#include "timing.h"

#include <string.h>

#define NURSERY_BYTES ((size_t)8 << 20)

size_t stack_count, total_frames;

recorded_stack *read_stacks(function_list all)
{
    recorded_stack *stacks = allocate_zeroed(all.count, sizeof *stacks);
    stack_count = total_frames = 0;
    for (size_t at = 0; at < all.count; at++, stack_count++) {
        recorded_stack *stack = &stacks[stack_count];
        stack->stubs = (stub_fn *const *)all.items + at;
        for (; all.items[at]; at++)
            stack->depth++;
        while (stack_count && stack->unchanged < stack->depth &&
               stack->stubs[stack->unchanged] == stack[-1].stubs[stack->unchanged])
            stack->unchanged++;
        total_frames += stack->depth;
    }
    return stacks;
}

size_t choose_fiber_frames(const recorded_stack *stacks, uint64_t *state, stub_fn **path)
{
    const recorded_stack *from = &stacks[next_random(state) % stack_count];
    size_t depth = 4 + next_random(state) % (MOST_FIBER_FRAMES - 3);
    depth = depth < from->depth ? depth : from->depth;
    memcpy(path, from->stubs + from->depth - depth, depth * sizeof *path);
    return depth;
}

void fill_nursery(void)
{
    chill_caches(NURSERY_BYTES);
}

void report_passes(const char *measure, const char *subject, double (*samples)[PASSES])
{
    double totals[PASSES] = {0}, sum = 0;
    for (size_t i = 0; i < stack_count; i++) {
        for (size_t pass = 0; pass < PASSES; pass++)
            totals[pass] += samples[i][pass];
        sum += summarise(samples[i], PASSES).median;
    }
    print_summary(measure, subject,
                  (summary){sum / (double)total_frames, summarise(totals, PASSES).spread});
}
