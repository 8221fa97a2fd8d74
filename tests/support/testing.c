#include "support/testing.h"

#include <stdio.h>

sm_error last_error;

void assert_failed(sm_status found, sm_status expected, const char *words)
{
    ck_assert_msg(found == expected && last_error.status == expected &&
                      strstr(last_error.message, words),
                  "expected status %d with \"%s\", and got %d: %s", expected, words, found,
                  found == SM_OK ? "" : last_error.message);
}

uint64_t random_below(uint64_t *state, uint64_t limit)
{
    uint64_t mixed = *state += UINT64_C(0x9e3779b97f4a7c15);
    mixed = (mixed ^ mixed >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    mixed = (mixed ^ mixed >> 27) * UINT64_C(0x94d049bb133111eb);
    return (mixed ^ mixed >> 31) % limit;
}

bool is_never_young(const void *object, void *data)
{
    (void)object, (void)data;
    return false;
}

sm_index *new_index(sm_index_options options)
{
    sm_index *index;
    options.size = sizeof options;
    options.flags |= SM_INDEX_MAP_COMES_LATER;
    ASSERT_OK(sm_index_create(&options, &index, &last_error));
    return index;
}

sm_index_stats stats_of(sm_index *index)
{
    sm_index_stats stats = {.size = sizeof stats};
    sm_index_get_stats(index, &stats);
    return stats;
}

void fake_function(fake_code *code, uint64_t address, uint32_t frame_size, size_t record_count,
                   const test_record *records)
{
    if (!code->eh_frame.bytes.count)
        put_cie(&code->eh_frame);
    put_simple_fde(&code->eh_frame, address, 64,
                   &(test_row){.cfa_column = SM_NATIVE_ARCH->sp_column, .cfa_offset = frame_size});
    test_function function = {address, frame_size - SM_NATIVE_ARCH->call_pushes, record_count,
                              records};
    if (record_count)
        put_blob(&code->map, &(test_blob){.version = 3, .function_count = 1, &function});
}

sm_code describe_fake_code(const fake_code *code)
{
    return (sm_code){.size = sizeof(sm_code),
                     .map = code->map.bytes.items,
                     .map_size = code->map.bytes.count,
                     .eh_frame = code->eh_frame.bytes.items,
                     .eh_frame_size = code->eh_frame.bytes.count,
                     .is_foreign = !code->map.bytes.count};
}

sm_status add_fake_code(sm_index *index, const fake_code *code, sm_module **module)
{
    sm_code description = describe_fake_code(code);
    return sm_index_add(index, &description, module, &last_error);
}

void fake_code_fini(fake_code *code)
{
    writer_fini(&code->map);
    writer_fini(&code->eh_frame);
}

extern const test_file first_file[] __asm__("__start_test_files");
extern const test_file last_file[] __asm__("__stop_test_files");

int main(void)
{
    Suite *suite = suite_create("libstackmap");
    for (const test_file *file = first_file; file < last_file; file++) {
        TCase *tests = tcase_create(file->name);
        tcase_set_timeout(tests, 120);
        file->add_tests(tests);
        suite_add_tcase(suite, tests);
    }
    SRunner *runner = srunner_create(suite);
    srunner_run_all(runner, CK_ENV);
    bool passed = srunner_ntests_run(runner) > 0 && srunner_ntests_failed(runner) == 0;
    srunner_free(runner);
    return passed ? EXIT_SUCCESS : EXIT_FAILURE;
}
