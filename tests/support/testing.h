#ifndef TESTS_TESTING_H
#define TESTS_TESTING_H

#include "support/writer.h"

#include <check.h>
#include <string.h>

/* Each test file ends by adding its cases to the one suite. */
typedef struct test_file {
    const char *name;
    void (*add_tests)(TCase *tests);
} test_file;

#define TEST_FILE(name)                                                   \
    static void add_tests(TCase *tests);                                  \
    static const test_file this_file                                      \
        __attribute__((used, section("test_files"))) = {name, add_tests}; \
    static void add_tests(TCase *tests)

/* Check records every passing assertion in a file, which is too slow for a property's loop. */
#define EXPECT(condition)                           \
    do {                                            \
        if (!(condition))                           \
            ck_abort_msg("failed: %s", #condition); \
    } while (0)

extern sm_error last_error;

/* The call must pass &last_error. */
#define ASSERT_OK(call)                                               \
    do {                                                              \
        if ((call) != SM_OK)                                          \
            ck_abort_msg("%s failed: %s", #call, last_error.message); \
    } while (0)

#define ASSERT_FAILS(call, status, words) assert_failed(call, status, words)
void assert_failed(sm_status found, sm_status expected, const char *words);

/* A seeded number below `limit`. */
uint64_t random_below(uint64_t *state, uint64_t limit);

/* For `stays_young`. */
bool is_never_young(const void *object, void *data);

sm_index *new_index(sm_index_options options);
sm_index_stats stats_of(sm_index *index);

/* Code that is never run. The writers hold its map and unwind data. */
typedef struct fake_code {
    writer map, eh_frame;
} fake_code;

/* Adds a function of 64 bytes with a frame of `frame_size` bytes, return address included. */
void fake_function(fake_code *code, uint64_t address, uint32_t frame_size, size_t record_count,
                   const test_record *records);
sm_code describe_fake_code(const fake_code *code);
sm_status add_fake_code(sm_index *index, const fake_code *code, sm_module **module);
void fake_code_fini(fake_code *code);

#define STATEPOINT(at, ...) \
    ((test_record){SM_DEFAULT_STATEPOINT_ID, at, LOCATIONS(__VA_ARGS__), 0, NULL})
#define RECORDS(...) LIST(test_record, __VA_ARGS__)

#endif
