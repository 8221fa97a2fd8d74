/* The layouts and numbers are those of Microsoft's "x64 exception handling". */
#include "unwind/format.h"

#define LONGEST_CHAIN 32
#define LARGEST_FRAME (INT32_MAX / 2)
#define IS_CHAINED 4
#define NAMES_A_ROW 1 /* In a row's `info`: it leads to another row, with no list of its own. */
#define FIRST_XMM 17

enum {
    PUSH = 0,
    LARGE_ALLOCATION = 1,
    SMALL_ALLOCATION = 2,
    SET_FRAME_POINTER = 3,
    SAVE = 4,
    FAR_SAVE = 5,
    EPILOGUE = 6,
    SAVE_VECTOR = 8,
    FAR_SAVE_VECTOR = 9,
    MACHINE_FRAME = 10,
};

/* An UNWIND_INFO. Its operations are in the reverse of the order in which the prologue does them.
 */
typedef struct operations {
    uint64_t address;
    uint8_t frame_register, frame_offset;
    size_t count;
    uint16_t slots[256];
    bool is_chained;
    sm_pdata_row earlier;
} operations;

static sm_pdata_row row_at(const void *bytes)
{
    sm_pdata_row row;
    memcpy(&row, bytes, sizeof row);
    return row;
}

static bool pdata_function_at(const sm_unwind_table *table, size_t number, uint64_t *start)
{
    const sm_pdata *pdata = &table->pdata;
    if (number < pdata->count)
        *start = pdata->base + row_at(pdata->rows + number * sizeof(sm_pdata_row)).start;
    return number < pdata->count;
}

/* Windows itself relies on the order of a loaded image's rows. */
static sm_status open_pdata(sm_unwind_table *table, const sm_unwind_data *data, sm_error *err)
{
    table->pdata = data->pdata;
    uint64_t last = 0, start;
    for (size_t i = 0; !data->pdata.image_size && pdata_function_at(table, i, &start); i++) {
        if (start < last)
            return SM_FAIL(err, SM_ERR_MALFORMED, start,
                           "the function table is out of order at entry %zu; sort it by address",
                           i);
        last = start;
    }
    return SM_OK;
}

static int at_or_after(const void *offset, const void *row)
{
    return *(const uint64_t *)offset >= row_at(row).start ? 1 : -1;
}

static const void *row_around(const sm_pdata *pdata, uint64_t pc)
{
    uint64_t offset = pc - pdata->base;
    size_t after =
        sm_lower_bound(&offset, pdata->rows, pdata->count, sizeof(sm_pdata_row), at_or_after);
    const uint8_t *row = after ? pdata->rows + (after - 1) * sizeof(sm_pdata_row) : NULL;
    return row && offset < row_at(row).end ? row : NULL;
}

static bool read_image(const sm_pdata *pdata, uint64_t offset, void *out, size_t size)
{
    return (!pdata->image_size || sm_fits(offset, size, pdata->image_size)) &&
           sm_memory_read(pdata->image, pdata->base + offset, out, size);
}

static sm_status read_operations(const sm_pdata *pdata, sm_pdata_row row, operations *list,
                                 sm_error *err)
{
    uint8_t head[4] = {1 | IS_CHAINED << 3};
    uint64_t next = row.info & ~(uint32_t)NAMES_A_ROW;
    list->address = pdata->base + next;
    bool is_whole = true;
    if (!(row.info & NAMES_A_ROW)) {
        is_whole = read_image(pdata, next, head, sizeof head) &&
                   read_image(pdata, next + sizeof head, list->slots, 2 * (size_t)head[2]);
        next += sizeof head + 2 * sm_align_up(head[2], 2);
    }
    list->count = head[2];
    list->frame_register = head[3] & 15;
    list->frame_offset = head[3] & 0xf0;
    list->is_chained = head[0] >> 3 & IS_CHAINED;
    if (!is_whole || (list->is_chained && !read_image(pdata, next, &list->earlier, sizeof row)))
        return SM_BAD_UNWIND(err, list->address, "it lies outside the image");
    unsigned version = head[0] & 7;
    if (version != 1 && version != 2)
        return SM_BAD_UNWIND(err, list->address, "its version is %u, and not 1 or 2", version);
    return SM_OK;
}

static sm_status read_row(const sm_pdata *pdata, const void *handle, sm_unwind_entry *entry,
                          sm_error *err)
{
    *entry = (sm_unwind_entry){0};
    if (!handle)
        return SM_OK;
    sm_pdata_row row = row_at(handle);
    operations list = {.earlier = row};
    for (int length = 0; length < LONGEST_CHAIN; length++) {
        uint64_t function = pdata->base + list.earlier.start;
        SM_TRY(read_operations(pdata, list.earlier, &list, err));
        if (list.is_chained)
            continue;
        *entry = (sm_unwind_entry){pdata->base + row.start, pdata->base + row.end, handle, function,
                                   &sm_pdata_format,        .pdata = {*pdata, row}};
        return SM_OK;
    }
    return SM_BAD_UNWIND(err, list.address, "a chain has over %d links", LONGEST_CHAIN);
}

static sm_status find_in_pdata(const sm_unwind_table *table, uint64_t pc, sm_unwind_entry *entry,
                               sm_error *err)
{
    return read_row(&table->pdata, row_around(&table->pdata, pc), entry, err);
}

static sm_status pdata_entry_at(const void *handle, uint64_t start, sm_unwind_entry *entry,
                                sm_error *err)
{
    return read_row(&(sm_pdata){.base = start - row_at(handle).start}, handle, entry, err);
}

/* A prologue as it is being undone. Heights count up from the stack pointer at its end. */
typedef struct undoing {
    sm_rule *rule; /* Its `saved_at` holds heights. */
    int64_t height;
    int64_t fp_height;
    uint32_t above_base; /* The columns whose height still counts from the frame's base. */
    int64_t base;        /* What saves count from: sp, as it was when a frame pointer was set. */
    bool has_fp, has_machine_frame;
} undoing;

static int general_column(unsigned number)
{
    static const uint8_t dwarf[] = {0, 2, 1, 3, 7, 6, 4, 5, 8, 9, 10, 11, 12, 13, 14, 15};
    return sm_arch_column(&sm_arch_win64, dwarf[number]);
}

/* The save that the prologue makes first comes last, and has the caller's value. */
static void note_save(undoing *self, int column, int64_t height, bool is_above_base)
{
    if (column == SM_NO_COLUMN || column >= sm_arch_win64.preserved_count)
        return;
    self->rule->saved |= 1U << column;
    self->rule->saved_at[column] = (int32_t)height;
    self->above_base = (self->above_base & ~(1U << column)) | (uint32_t)is_above_base << column;
}

static size_t operand_slots(unsigned code, unsigned info)
{
    if (code == LARGE_ALLOCATION)
        return info ? 2 : 1;
    return code == SAVE || code == SAVE_VECTOR           ? 1
           : code == FAR_SAVE || code == FAR_SAVE_VECTOR ? 2
                                                         : 0;
}

static sm_status undo(undoing *self, const operations *list, unsigned code, unsigned info,
                      int64_t operand, sm_error *err)
{
    switch (code) {
    case PUSH:
        note_save(self, general_column(info), self->height, false);
        self->height += SM_WORD;
        return SM_OK;
    case LARGE_ALLOCATION:
    case SMALL_ALLOCATION:
        self->height += code == SMALL_ALLOCATION ? SM_WORD * (info + 1) : operand;
        return SM_OK;
    case SET_FRAME_POINTER: {
        int column = general_column(list->frame_register);
        if (self->has_fp || column >= sm_arch_win64.root_count)
            return SM_BAD_UNWIND(err, list->address, "it sets no frame pointer that a call keeps");
        self->has_fp = true;
        self->rule->cfa_column = (uint8_t)column;
        self->base = self->height;
        self->fp_height = self->height + list->frame_offset;
        return SM_OK;
    }
    case SAVE:
    case FAR_SAVE:
        note_save(self, general_column(info), operand, true);
        return SM_OK;
    case SAVE_VECTOR:
    case FAR_SAVE_VECTOR:
        note_save(self, sm_arch_column(&sm_arch_win64, FIRST_XMM + info), operand, true);
        return SM_OK;
    case MACHINE_FRAME:
        self->has_machine_frame = true;
        self->height += (int64_t)info * SM_WORD; /* An error code. */
        return SM_OK;
    default:
        return SM_BAD_UNWIND(err, list->address, "it has the unknown operation %u", code);
    }
}

/* Undoes what the prologue has done by `offset` bytes into it. */
static sm_status undo_all(undoing *self, const operations *list, uint64_t offset, sm_error *err)
{
    for (size_t i = 0, extra; i < list->count; i += 1 + extra) {
        const uint16_t *slot = &list->slots[i];
        unsigned code = *slot >> 8 & 15, info = *slot >> 12;
        extra = operand_slots(code, info);
        if (i + extra >= list->count)
            return SM_BAD_UNWIND(err, list->address, "an operation is cut short");
        int64_t operand = extra == 2   ? slot[1] | (int64_t)slot[2] << 16
                          : extra == 1 ? (int64_t)slot[1] * (code == SAVE_VECTOR ? 16 : SM_WORD)
                                       : 0;
        if (operand + self->height > LARGEST_FRAME)
            return SM_BAD_UNWIND(err, list->address, "its frame is 1 GB or more");
        if (code != EPILOGUE && (*slot & 0xff) <= offset)
            SM_TRY(undo(self, list, code, info, operand, err));
    }
    return SM_OK;
}

static sm_status pdata_rule(const sm_unwind_entry *whole, const sm_arch *arch, uint64_t pc,
                            sm_rule *rule, sm_error *err)
{
    const sm_pdata_entry *entry = &whole->pdata;
    *rule = (sm_rule){.cfa_column = arch->sp_column, .ra_offset = -SM_WORD};
    undoing self = {.rule = rule};
    operations list = {.is_chained = true, .earlier = entry->row};
    /* read_row() has seen the chain end. Only the first part's prologue can be unfinished. */
    uint64_t offset = pc - entry->table.base - entry->row.start;
    for (; list.is_chained; offset = UINT64_MAX) {
        SM_TRY(read_operations(&entry->table, list.earlier, &list, err));
        /* Microsoft forbids it, and Windows and Wine would differ on where the saves are. */
        if (self.height && !self.has_fp && list.count)
            return SM_BAD_UNWIND(err, list.address,
                                 "a later part of its function moves the stack pointer");
        SM_TRY(undo_all(&self, &list, offset, err));
    }

    int64_t cfa = self.height + SM_WORD;
    rule->cfa_offset = (int32_t)(cfa - self.fp_height);
    for (uint64_t left = rule->saved; left;) {
        unsigned column = sm_pop_bit(&left);
        rule->saved_at[column] = (int32_t)(rule->saved_at[column] - cfa +
                                           (self.above_base >> column & 1 ? self.base : 0));
    }
    if (!self.has_machine_frame)
        return SM_OK;
    return SM_FAIL(err, SM_ERR_INTERRUPTED, 0,
                   "Windows made this frame for an exception's handler or a callback, and the code "
                   "beyond it may be anywhere; collect outside the handler, or park before the "
                   "call that leads here, and call back through sm_reenter");
}

/* Its handlers' tables are each compiler's own. */
static bool may_always_catch(const sm_unwind_entry *entry, sm_code_address call,
                             bool (*is_usual)(uint64_t personality))
{
    (void)entry, (void)call, (void)is_usual;
    return true;
}

const sm_unwind_format sm_pdata_format = {.name = "function table",
                                          .open = open_pdata,
                                          .find = find_in_pdata,
                                          .function_at = pdata_function_at,
                                          .entry_at = pdata_entry_at,
                                          .leave = sm_leave_at_call,
                                          .read_rule = sm_read_rule_at_call,
                                          .may_catch = may_always_catch,
                                          .rule_at = pdata_rule};
