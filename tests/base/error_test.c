/* Messages are valid UTF-8 whatever they quote, and results stay inside the caller's struct. */
#include "base/error.h"
#include "support/testing.h"

#include <locale.h>

START_TEST(only_valid_printable_text_is_kept)
{
    static const char *const cases[][2] = {
        {"caf\xc3\xa9 \xe2\x82\xac \xf0\x9f\x98\x80", "caf\xc3\xa9 \xe2\x82\xac \xf0\x9f\x98\x80"},
        {"caf\xe9.so", "caf?.so"},
        {"\x1b[2J\x7f\xc2\x9b", "?[2J???"},
        {"\xc0\xaf \xe0\x80\xaf \xf0\x8f\xbf\xbf", "?? ??? ????"},
        {"\xed\xa0\x80 \xf4\x90\x80\x80 \xff \x80", "??? ???? ? ?"},
        {"cut \xe2\x82", "cut ??"},
    };
    for (size_t i = 0; i < SM_COUNT(cases); i++) {
        sm_error_set(&last_error, SM_ERR_IO, 0, "%s", cases[i][0]);
        ck_assert_str_eq(last_error.message, cases[i][1]);
    }
}
END_TEST

START_TEST(a_long_name_is_not_cut_inside_a_character)
{
    ck_assert_ptr_nonnull(setlocale(LC_CTYPE, "C.UTF-8"));
    char name[901] = "";
    for (size_t at = 0; at + 1 < sizeof name; at += 3)
        memcpy(name + at, "\xe2\x82\xac", 3);
    for (int shift = 0; shift < 3; shift++) {
        sm_error_set(&last_error, SM_ERR_IO, 0, "%.*s%s", shift, "..", name);
        ck_assert_uint_ne(mbstowcs(NULL, last_error.message, 0), (size_t)-1);
        sm_error_set(&last_error, SM_ERR_IO, 0, "%.*s", shift, "..");
        sm_error_prefix(&last_error, "%.450s", name);
        sm_error_prefix(&last_error, "%.450s", name);
        ck_assert_uint_ne(mbstowcs(NULL, last_error.message, 0), (size_t)-1);
    }
}
END_TEST

START_TEST(a_wrong_size_leads_to_no_write_past_the_struct)
{
    sm_index *index = new_index((sm_index_options){0});
    static const size_t sizes[] = {0, 16, sizeof(sm_index_stats) + 8, 1 << 20, SIZE_MAX};
    for (size_t i = 0; i < SM_COUNT(sizes); i++) {
        struct {
            sm_index_stats stats;
            uint64_t neighbour;
        } given = {{.size = sizes[i], .modules = 7}, 7};
        sm_index_get_stats(index, &given.stats);
        ck_assert(given.neighbour == 7 && given.stats.size == sizes[i]);
        ck_assert_uint_eq(given.stats.modules, 7);
    }
    sm_index_destroy(index);
}
END_TEST

TEST_FILE("errors")
{
    tcase_add_test(tests, only_valid_printable_text_is_kept);
    tcase_add_test(tests, a_long_name_is_not_cut_inside_a_character);
    tcase_add_test(tests, a_wrong_size_leads_to_no_write_past_the_struct);
}
