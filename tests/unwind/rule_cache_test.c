#include "support/testing.h"
#include "unwind/rule_cache.h"

START_TEST(a_line_that_is_being_written_is_absent)
{
    static sm_rule_cache cache;
    sm_return_address address = {0x1234};
    sm_rule rule = {.cfa_offset = 48}, found;
    bool may_be_closed;
    sm_rule_cache_put(&cache, 1, address, &rule, true);
    ck_assert(sm_rule_cache_get(&cache, 1, address, &found, &may_be_closed) && may_be_closed);
    ck_assert_int_eq(found.cfa_offset, 48);
    ck_assert(!sm_rule_cache_get(&cache, 2, address, &found, &may_be_closed));

    sm_rule_cache_set(&cache, address)->stamp++;
    ck_assert(!sm_rule_cache_get(&cache, 1, address, &found, &may_be_closed));
}
END_TEST

TEST_FILE("rule cache")
{
    tcase_add_test(tests, a_line_that_is_being_written_is_absent);
}
