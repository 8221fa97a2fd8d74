#include "support/testing.h"
#include "unwind/rule_cache.h"

START_TEST(a_line_that_is_being_written_is_absent)
{
    static sm_rule_cache cache;
    sm_rule rule = {.cfa_offset = 48}, found;
    sm_rule_cache_put(&cache, 1, 0x1234, &rule);
    ck_assert(sm_rule_cache_get(&cache, SM_MAX_PRESERVED, 1, 0x1234, &found));
    ck_assert_int_eq(found.cfa_offset, 48);
    ck_assert(!sm_rule_cache_get(&cache, SM_MAX_PRESERVED, 2, 0x1234, &found));

    sm_rule_cache_set(&cache, 0x1234)->sequence++;
    ck_assert(!sm_rule_cache_get(&cache, SM_MAX_PRESERVED, 1, 0x1234, &found));
}
END_TEST

TEST_FILE("rule cache")
{
    tcase_add_test(tests, a_line_that_is_being_written_is_absent);
}
