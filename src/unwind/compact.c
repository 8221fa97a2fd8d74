/* The layouts and numbers are those of <mach-o/compact_unwind_encoding.h>. */
#include "unwind/format.h"

#define HAS_CALL_SITES 0x40000000
#define LOW_24_BITS 0xffffff

enum {
    PLAIN_PAGE = 2,
    PACKED_PAGE = 3,
};

/* An encoding's mode. */
enum {
    X86_FRAME_POINTER = 1,
    X86_SMALL_FRAME = 2,
    X86_LARGE_FRAME = 3,
    X86_DWARF = 4,
    ARM_DWARF = 3,
    ARM_FRAME_POINTER = 4,
};

static unsigned mode_of(uint32_t encoding)
{
    return encoding >> 24 & 15;
}

/* It reads 0 outside the section, and notes that. */
static uint32_t number_at(sm_reader *in, uint64_t offset, size_t width)
{
    in->overrun |= !sm_fits(offset, width, in->size);
    return in->overrun ? 0 : (uint32_t)sm_load(in->data + offset, width, false);
}

/* Rows of one size, each of which starts with its distance from `base`. */
typedef struct rows {
    uint64_t offset, count, size;
    uint32_t mask;
    uint64_t base;
} rows;

typedef struct row {
    uint64_t offset; /* 0 if there is none. */
    uint64_t start, end;
} row;

/* The last row ends at `end`. */
static row find_row(sm_reader *in, rows all, uint64_t pc, uint64_t end)
{
    row found = {.end = end};
    for (uint64_t low = 0, high = all.count; low < high && !in->overrun;) {
        uint64_t middle = (low + high) / 2, offset = all.offset + middle * all.size;
        uint64_t start = all.base + (number_at(in, offset, 4) & all.mask);
        if (start <= pc) {
            found = (row){offset, start, found.end};
            low = middle + 1;
        } else {
            found.end = start;
            high = middle;
        }
    }
    return found;
}

/* A packed page's rows choose from a common list, and then from its own. */
static uint32_t encoding_in(sm_reader *in, uint64_t page, uint64_t row_offset)
{
    if (number_at(in, page, 4) == PLAIN_PAGE)
        return number_at(in, row_offset + 4, 4);
    uint64_t choice = number_at(in, row_offset, 4) >> 24, common = number_at(in, 8, 4);
    return number_at(in,
                     choice < common ? number_at(in, 4, 4) + 4 * choice
                                     : page + number_at(in, page + 8, 2) + 4 * (choice - common),
                     4);
}

/* An index leads to pages of rows. */
static uint32_t find_encoding(sm_reader *in, uint64_t base, uint64_t pc, row *found)
{
    rows index = {number_at(in, 20, 4), number_at(in, 24, 4), 12, UINT32_MAX, base};
    row top = find_row(in, index, pc, 0);
    uint64_t page = top.offset ? number_at(in, top.offset + 4, 4) : 0;
    if (!page)
        return 0;
    uint32_t kind = number_at(in, page, 4);
    rows all = {page + number_at(in, page + 4, 2), number_at(in, page + 6, 2), 8, UINT32_MAX, base};
    if (kind == PACKED_PAGE)
        all = (rows){all.offset, all.count, 4, LOW_24_BITS, top.start};
    in->overrun |= kind != PLAIN_PAGE && kind != PACKED_PAGE;
    *found = find_row(in, all, pc, top.end);
    if (!found->offset)
        return 0;
    /* ld64.lld gives an empty section a row of 0, beside that of the function in its place. */
    while (!encoding_in(in, page, found->offset) && !in->overrun && found->offset > all.offset &&
           all.base + (number_at(in, found->offset - all.size, 4) & all.mask) == found->start)
        found->offset -= all.size;
    return encoding_in(in, page, found->offset);
}

static sm_status open_compact(sm_unwind_table *table, const sm_unwind_data *data, sm_error *err)
{
    table->compact = data->compact;
    table->fdes.section = data->section;
    sm_bytes steps = data->compact.function_starts;
    sm_reader in = sm_reader_at(steps.data, steps.size, 0, false);
    for (uint64_t start = data->compact.base, step; (step = sm_read_uleb(&in)) && !in.overrun;) {
        start += step;
        if (!SM_APPEND(&table->starts, start))
            return SM_OUT_OF_MEMORY(err);
    }
    return SM_OK;
}

static int at_or_after(const void *pc, const void *start)
{
    return *(const uint64_t *)pc >= *(const uint64_t *)start ? 1 : -1;
}

static void narrow_to_function(const sm_unwind_table *table, uint64_t pc, row *found)
{
    const uint64_t *starts = table->starts.items;
    size_t next = sm_lower_bound(&pc, starts, table->starts.count, sizeof pc, at_or_after);
    if (next)
        found->start = sm_max(found->start, starts[next - 1]);
    if (next < table->starts.count)
        found->end = sm_min(found->end, starts[next]);
}

static sm_status find_fde(const sm_unwind_table *table, uint32_t offset, uint64_t pc,
                          sm_unwind_entry *entry, sm_error *err)
{
    /* A linker gives 0 for an offset that does not fit. */
    if (offset)
        SM_TRY(sm_fde_parse(table->fdes.section, offset, &entry->fde, err));
    if (sm_fde_covers(&entry->fde, pc))
        sm_describe_fde(entry);
    return SM_OK;
}

/* A large frame's size is in the instruction that makes it. */
static sm_status read_frame_size(const sm_compact *compact, sm_unwind_entry *entry, sm_error *err)
{
    uint32_t encoding = entry->compact.encoding, field = encoding >> 16 & 0xff, lowered = 0;
    entry->compact.frame_size = SM_WORD * field;
    if (compact->arch != &sm_arch_x86_64 || mode_of(encoding) != X86_LARGE_FRAME)
        return SM_OK;
    if (!sm_fits(field, sizeof lowered, entry->end - entry->start) ||
        !sm_memory_read(compact->image, entry->start + field, &lowered, sizeof lowered) ||
        lowered > INT32_MAX / 2)
        return SM_BAD_UNWIND(err, entry->start, "its frame's size is not where it says");
    entry->compact.frame_size = lowered + SM_WORD * (encoding >> 13 & 7);
    return SM_OK;
}

static sm_status find_compact(const sm_unwind_table *table, uint64_t pc, sm_unwind_entry *entry,
                              sm_error *err)
{
    const sm_compact *compact = &table->compact;
    *entry = (sm_unwind_entry){0};
    if (!compact->info.size)
        return SM_OK;
    sm_reader in = sm_reader_at(compact->info.data, compact->info.size, 0, false);
    row found = {0};
    uint32_t encoding = find_encoding(&in, compact->base, pc, &found);
    if (number_at(&in, 0, 4) != 1)
        return SM_BAD_UNWIND(err, pc, "__unwind_info is damaged, or of a later version");
    if (mode_of(encoding) == (compact->arch == &sm_arch_x86_64 ? X86_DWARF : ARM_DWARF))
        return find_fde(table, encoding & LOW_24_BITS, pc, entry, err);
    narrow_to_function(table, pc, &found);
    if (!mode_of(encoding) || pc < found.start || pc >= found.end)
        return SM_OK;
    *entry = (sm_unwind_entry){found.start, found.end,          in.data + found.offset,
                               found.start, &sm_compact_format, .compact = {encoding, 0}};
    return read_frame_size(compact, entry, err);
}

static void note_saved(sm_rule *rule, const sm_arch *arch, unsigned dwarf, int offset)
{
    unsigned column = sm_arch_known_column(arch, (uint16_t)dwarf);
    rule->saved |= 1U << column;
    rule->saved_at[column] = offset;
}

/* Pairs lie downwards from the frame record: x19 to x28, and then d8 to d15. */
static bool read_arm64(uint32_t encoding, sm_rule *rule)
{
    const unsigned x19 = 19, d8 = 72;
    note_saved(rule, &sm_arch_aarch64, 29, -2 * SM_WORD);
    rule->signed_return_address = true; /* Nothing says whether it is. */
    int offset = -3 * SM_WORD;
    for (uint64_t pairs = encoding & 0xf1f; pairs; offset -= 2 * SM_WORD) {
        unsigned bit = sm_pop_bit(&pairs), first = bit < 8 ? x19 + 2 * bit : d8 + 2 * (bit - 8);
        note_saved(rule, &sm_arch_aarch64, first, offset);
        note_saved(rule, &sm_arch_aarch64, first + 1, offset - SM_WORD);
    }
    return mode_of(encoding) == ARM_FRAME_POINTER;
}

/* By an encoding's number for it, less 1: rbx, r12 to r15, and rbp. */
static const uint8_t x86_saved[] = {3, 12, 13, 14, 15, 6};

static bool read_x86_with_frame_pointer(uint32_t encoding, sm_rule *rule)
{
    int lowest = -SM_WORD * (int)(2 + (encoding >> 16 & 0xff));
    for (int i = 0; i < 5; i++) {
        unsigned number = encoding >> 3 * i & 7;
        if (number > SM_COUNT(x86_saved))
            return false;
        if (number)
            note_saved(rule, &sm_arch_x86_64, x86_saved[number - 1], lowest + SM_WORD * i);
    }
    note_saved(rule, &sm_arch_x86_64, 6, -2 * SM_WORD);
    return true;
}

/* Each digit of the order picks among the registers that are left, so its base is one lower. */
static bool read_x86_pushes(sm_compact_entry entry, sm_rule *rule)
{
    unsigned count = entry.encoding >> 10 & 7, order = entry.encoding & 0x3ff;
    unsigned digits[SM_COUNT(x86_saved)];
    if (count > SM_COUNT(x86_saved))
        return false;
    for (unsigned i = count; i--; order /= (unsigned)SM_COUNT(x86_saved) - i)
        digits[i] = order % ((unsigned)SM_COUNT(x86_saved) - i);
    uint8_t left[SM_COUNT(x86_saved)];
    memcpy(left, x86_saved, sizeof left);
    for (unsigned i = 0; i < count; i++) {
        note_saved(rule, &sm_arch_x86_64, left[digits[i]], -SM_WORD * (int)(1 + count - i));
        memmove(left + digits[i], left + digits[i] + 1, sizeof left - digits[i] - 1);
    }
    rule->cfa_column = sm_arch_x86_64.sp_column;
    rule->cfa_offset = (int32_t)entry.frame_size;
    return !order && entry.frame_size >= SM_WORD * (1 + count);
}

static sm_status compact_rule(const sm_unwind_entry *entry, const sm_arch *arch, uint64_t pc,
                              sm_rule *rule, sm_error *err)
{
    (void)pc;
    uint32_t encoding = entry->compact.encoding;
    *rule = (sm_rule){.cfa_column = SM_FP_COLUMN, .cfa_offset = 2 * SM_WORD, .ra_offset = -SM_WORD};
    if (arch != &sm_arch_x86_64 ? read_arm64(encoding, rule)
        : mode_of(encoding) == X86_FRAME_POINTER
            ? read_x86_with_frame_pointer(encoding, rule)
            : mode_of(encoding) <= X86_LARGE_FRAME && read_x86_pushes(entry->compact, rule))
        return SM_OK;
    return SM_FAIL(err, SM_ERR_NO_UNWIND, 0,
                   "the compact encoding 0x%08" PRIx32 " describes no frame that makes a call; "
                   "give the function a frame pointer",
                   encoding);
}

static bool has_call_sites(const sm_unwind_entry *entry, sm_code_address call,
                           bool (*is_usual)(uint64_t personality))
{
    (void)call, (void)is_usual;
    return entry->compact.encoding & HAS_CALL_SITES;
}

const sm_unwind_format sm_compact_format = {.name = "__unwind_info",
                                            .open = open_compact,
                                            .find = find_compact,
                                            .leave = sm_leave_at_call,
                                            .read_rule = sm_read_rule_at_call,
                                            .may_catch = has_call_sites,
                                            .rule_at = compact_rule};
