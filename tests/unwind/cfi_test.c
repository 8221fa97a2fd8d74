#include "support/testing.h"
#include "unwind/expression.h"
#include "unwind/fde_table.h"
#include "unwind/format.h"
#include "unwind/rule.h"

#define BYTES(literal) literal, sizeof(literal) - 1
#define START 0x1000

/* These use x86-64's numbers on every host: rbx 3, rbp 6, rsp 7, and the return address 16. */
static const sm_arch *const arch = &sm_arch_x86_64;

static sm_unwind_bytes section_of(const writer *out)
{
    return (sm_unwind_bytes){out->bytes.items, out->bytes.count, 0x8000};
}

static void start_section(writer *out)
{
    put_cie(out);
    out->bytes.items[12] = 16;
}

static sm_status row_at(sm_row *row, uint64_t offset, const char *program, size_t size)
{
    writer out = {0};
    start_section(&out);
    put_fde(&out, START, 0x1000, program, size);
    size_t next = 0;
    sm_fde fde;
    sm_cfi cfi;
    ASSERT_OK(sm_fde_next(section_of(&out), &next, &fde, &last_error));
    ASSERT_OK(sm_cfi_start(&cfi, arch, &fde, &last_error));
    /* Going past the address first shows that the program can be rewound. */
    sm_status status = sm_cfi_seek(&cfi, START + 0xfff, &last_error);
    if (status == SM_OK)
        status = sm_cfi_seek(&cfi, START + offset, &last_error);
    *row = cfi.row;
    writer_fini(&out);
    return status;
}

START_TEST(follows_a_prologue_an_early_return_and_a_later_block)
{
    static const char program[] = "\x0c\x07\x08\x90\x01"         /* cfa = rsp+8, ra at cfa-8 */
                                  "\x41\x0e\x10\x86\x02"         /* 1: rsp+16, rbp at cfa-16 */
                                  "\x43\x0d\x06"                 /* 4: rbp+16 */
                                  "\x02\x60\x0a\x0c\x07\x08\xc6" /* 100: remember, return */
                                  "\x03\x00\x01\x0b";            /* 356: restore */
    static const struct {
        uint64_t offset;
        int column, cfa_offset;
        uint32_t saved;
    } expected[] = {{0, 15, 8, 0},  {1, 15, 16, 1},  {3, 15, 16, 1},  {4, 0, 16, 1},
                    {99, 0, 16, 1}, {100, 15, 8, 0}, {355, 15, 8, 0}, {356, 0, 16, 1}};
    for (size_t i = 0; i < SM_COUNT(expected); i++) {
        sm_row row;
        sm_rule rule;
        ASSERT_OK(row_at(&row, expected[i].offset, BYTES(program)));
        ck_assert(sm_rule_from_row(&rule, arch, &row));
        ck_assert_int_eq(rule.cfa_column, expected[i].column);
        ck_assert_int_eq(rule.cfa_offset, expected[i].cfa_offset);
        ck_assert_int_eq(rule.ra_offset, -8);
        ck_assert_int_eq(rule.saved, expected[i].saved);
        ck_assert_int_eq(rule.saved_at[SM_FP_COLUMN], expected[i].saved ? -16 : 0);
    }
}
END_TEST

START_TEST(reduces_only_what_offsets_can_say)
{
    sm_row row;
    sm_rule rule;
    ASSERT_OK(row_at(&row, 0, BYTES("\x0c\x07\x08\x07\x10")));
    ck_assert(sm_rule_from_row(&rule, arch, &row) && rule.ends_stack);
    ASSERT_OK(row_at(&row, 0, BYTES("\x0c\x07\x08\x90\x01\x07\x03")));
    ck_assert(sm_rule_from_row(&rule, arch, &row) && rule.lost == 2 && !rule.ends_stack);
    ASSERT_OK(row_at(&row, 0, BYTES("\x0c\x07\x08\x90\x01\x09\x03\x00")));
    ck_assert(!sm_rule_from_row(&rule, arch, &row));
    ASSERT_OK(row_at(&row, 0, BYTES("\x0f\x03\x76\x78\x06\x90\x01")));
    ck_assert(!sm_rule_from_row(&rule, arch, &row));
    ASSERT_OK(row_at(&row, 0, BYTES("\x0c\x07\x08")));
    ck_assert(!sm_rule_from_row(&rule, arch, &row));
}
END_TEST

START_TEST(refuses_bad_programs)
{
    sm_row row;
    ASSERT_FAILS(row_at(&row, 0, BYTES("\x3f")), SM_ERR_MALFORMED, "unknown call frame");
    ASSERT_FAILS(row_at(&row, 0, BYTES("\x0b")), SM_ERR_MALFORMED, "not remembered");
    ASSERT_FAILS(row_at(&row, 0, BYTES("\n\n\n\n\n\n\n\n\n")), SM_ERR_MALFORMED, "more than 8");
    ASSERT_FAILS(row_at(&row, 0, BYTES("\x0e\x80\x80\x80\x80\x08")), SM_ERR_MALFORMED, "2 GB");
    ASSERT_FAILS(row_at(&row, 0, BYTES("\x0f\x7f")), SM_ERR_MALFORMED, "truncated");
}
END_TEST

START_TEST(finds_the_entry_that_covers_an_address)
{
    writer out = {0};
    start_section(&out);
    put_fde(&out, 0x3000, 0x10, NULL, 0);
    put_fde(&out, 0, 0x5000, NULL, 0); /* Discarded by a linker. */
    put_fde(&out, 0x1000, 0x10, NULL, 0);
    put_fde(&out, 0x1010, 0, NULL, 0);
    put_fde(&out, 0x1010, 0x10, NULL, 0);
    put(&out, 4, 0);
    sm_fde_table table;
    ASSERT_OK(sm_fde_table_build(&table, section_of(&out), &last_error));
    static const uint64_t cases[][2] = {{0xfff, 0},       {0x1000, 0x1000}, {0x100f, 0x1000},
                                        {0x1010, 0x1010}, {0x1020, 0},      {0x300f, 0x3000},
                                        {0x3010, 0}};
    for (size_t i = 0; i < SM_COUNT(cases); i++) {
        sm_fde fde;
        ASSERT_OK(sm_fde_table_find(&table, cases[i][0], &fde, &last_error));
        ck_assert_uint_eq(fde.start, cases[i][1]);
    }
    sm_fde_table_fini(&table);
    writer_fini(&out);
}
END_TEST

START_TEST(survives_mutated_sections)
{
    writer out = {0};
    start_section(&out);
    put_fde(&out, START, 64, BYTES("\x0c\x07\x08\x90\x01\x41\x0a\x10\x03\x02\x77\x08\x44\x0b"));
    uint64_t seed = 1;
    size_t rows = 0;
    for (int round = 0; round < 20000; round++) {
        size_t size = round % 4 ? out.bytes.count : 1 + random_below(&seed, out.bytes.count);
        uint8_t *copy = memcpy(malloc(size), out.bytes.items, size);
        for (int i = 0; i < 2; i++)
            copy[random_below(&seed, size)] = (uint8_t)random_below(&seed, 256);
        size_t next = 0;
        sm_fde fde;
        sm_cfi cfi;
        rows += sm_fde_next((sm_unwind_bytes){copy, size, 0}, &next, &fde, NULL) == SM_OK &&
                fde.start < fde.end && sm_cfi_start(&cfi, arch, &fde, NULL) == SM_OK &&
                sm_cfi_seek(&cfi, fde.end - 1, NULL) == SM_OK;
        free(copy);
    }
    ck_assert(rows > 1000 && rows < 19000);
    writer_fini(&out);
}
END_TEST

static const char *evaluate(uint64_t *result, const char *code, size_t size)
{
    uint64_t words[] = {0, 0x1122334455667788, 0x40};
    sm_bytes stack = {(const uint8_t *)words, sizeof words};
    sm_memory memory = {sm_bytes_read, &stack};
    sm_registers regs = {
        .arch = arch, .memory = &memory, .pc = 0x100b, .sp = 8, .known = 1, .at = {16}};
    return sm_expression_evaluate(sm_reader_at(code, size, 0, false), &regs, NULL, result);
}

#define ASSERT_VALUE(code, expected)                       \
    do {                                                   \
        uint64_t value;                                    \
        ck_assert_ptr_null(evaluate(&value, BYTES(code))); \
        ck_assert_uint_eq(value, expected);                \
    } while (0)

START_TEST(evaluates_expressions_over_another_memory)
{
    ASSERT_VALUE("\x77\x00\x06", 0x1122334455667788);
    ASSERT_VALUE("\x77\x00\x94\x02", 0x7788);
    ASSERT_VALUE("\x76\x78", 0x38);
    ASSERT_VALUE("\x77\x08\x80\x00\x3f\x1a\x3b\x2a\x33\x24\x22", 24); /* A PLT entry's CFA. */
    ASSERT_VALUE("\x09\xfe\x35\x16\x1c\x23\x03", 10);
    ASSERT_VALUE("\x33\x34\x14\x1e\x1f\x20", 11);

    uint64_t unused;
    ck_assert(strstr(evaluate(&unused, BYTES("\x73\x00")), "lost"));
    ck_assert(strstr(evaluate(&unused, BYTES("\x77\x20\x06")), "not there"));
    ck_assert(strstr(evaluate(&unused, BYTES("\x22")), "lacks an operand"));
    ck_assert(strstr(evaluate(&unused, BYTES("\x30\x30\x1b")), "unsupported"));
    ck_assert(strstr(evaluate(&unused, BYTES("\x0a\x01")), "truncated"));
    ck_assert(strstr(evaluate(&unused, BYTES("00000000000000000")), "too deep"));
}
END_TEST

START_TEST(a_format_that_describes_only_calls_refuses_an_interrupted_frame)
{
    sm_unwind_entry entry = {.format = &sm_pdata_format};
    sm_exit exit;
    ASSERT_FAILS(entry.format->leave(&entry, &(sm_registers){0}, true, &exit, &last_error),
                 SM_ERR_INTERRUPTED, "only at its calls");
}
END_TEST

TEST_FILE("cfi")
{
    tcase_add_test(tests, follows_a_prologue_an_early_return_and_a_later_block);
    tcase_add_test(tests, reduces_only_what_offsets_can_say);
    tcase_add_test(tests, refuses_bad_programs);
    tcase_add_test(tests, finds_the_entry_that_covers_an_address);
    tcase_add_test(tests, a_format_that_describes_only_calls_refuses_an_interrupted_frame);
    tcase_add_test(tests, survives_mutated_sections);
    tcase_add_test(tests, evaluates_expressions_over_another_memory);
}
