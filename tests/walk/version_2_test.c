/* Real code from LLVM 4.0, whose map is version 2, under the moving collector. */
#include "support/collector.h"
#include "support/kernels.h"

uint64_t run(void);

START_TEST(sums_a_list_while_everything_moves)
{
    gc_start((sm_index_options){0}, true);
    use_kernel(gc_index, _i);
    ck_assert_uint_eq(stats_of(gc_index).safepoints, 4);
    ck_assert_uint_eq(run(), 5050);
    gc_counts counts = gc_stop();
    ck_assert_uint_eq(counts.collections, 200);
    /* One base in each frame of the recursion; then one in each round of the loop. */
    ck_assert_uint_eq(counts.roots, 99 * 100 / 2 + 100);
}
END_TEST

TEST_FILE("version 2")
{
    add_for_each_kernel(tests, sums_a_list_while_everything_moves);
}
