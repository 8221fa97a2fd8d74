/*
 * Unwind data as the rest of the library sees it: the function around an address, and how a frame
 * there leads to its caller. Members that are marked private belong to the format (format.h), and
 * only this folder may use them.
 */
#ifndef SM_UNWIND_UNWIND_H
#define SM_UNWIND_UNWIND_H

#include "base/address.h"
#include "unwind/compact.h"
#include "unwind/fde_table.h"
#include "unwind/pdata.h"
#include "unwind/rule.h"

typedef struct sm_unwind_format sm_unwind_format;
extern const sm_unwind_format sm_eh_frame_format, sm_pdata_format, sm_compact_format;

const char *sm_unwind_format_name(const sm_unwind_format *format);

/* One function's unwind data. */
typedef struct sm_unwind_entry {
    uint64_t start, end; /* The code that it covers. */
    const void *handle;  /* Its bytes. NULL, with no code covered, if a search found nothing. */
    uint64_t function;   /* `start`, unless the entry says that it is a later part of a function. */

    /* Private. */
    const sm_unwind_format *format;
    union {
        sm_fde fde;
        sm_pdata_entry pdata;
        sm_compact_entry compact;
    };
} sm_unwind_entry;

/* A module's unwind data. A zeroed table finds nothing. */
typedef struct sm_unwind_table {
    const sm_unwind_format *format; /* All are private. */
    sm_fde_table fdes;
    SM_VECTOR(uint64_t) starts; /* Of functions, where the format's rows do not give them. */
    union {
        sm_pdata pdata;
        sm_compact compact;
    };
} sm_unwind_table;

/* Where a module's unwind data is, in one of the formats. A zeroed one is empty. */
typedef struct sm_unwind_data {
    const sm_unwind_format *format;
    sm_unwind_bytes section, index; /* .eh_frame, and any search index that the linker made. */
    sm_pdata pdata;
    sm_compact compact;
} sm_unwind_data;

/* The address of the section that a linker's search index is for, or 0 if the index is unusable. */
uint64_t sm_unwind_index_target(sm_unwind_bytes index);

/* Uses the index if it is for this section, and otherwise builds one. */
sm_status sm_unwind_table_init(sm_unwind_table *table, const sm_unwind_data *data, sm_error *err);
void sm_unwind_table_fini(sm_unwind_table *table);
size_t sm_unwind_table_bytes(const sm_unwind_table *table);

/* The start of each function in turn, for a table that built its own index. False after the last.
 */
bool sm_unwind_table_function(const sm_unwind_table *table, size_t number, sm_code_address *start);

/* Where a linker's search index lies in the walked process, for another unwinder to use. */
typedef struct sm_unwind_index {
    uint64_t address, rows_address;
    size_t row_count;
} sm_unwind_index;

/* False if the table built its own. */
bool sm_unwind_table_index(const sm_unwind_table *table, sm_unwind_index *index);

/* These two take no lock and allocate nothing. The second is for this process's own code. */
sm_status sm_unwind_find(const sm_unwind_table *table, sm_code_address address,
                         sm_unwind_entry *entry, sm_error *err);
sm_status sm_unwind_entry_at(const sm_unwind_format *format, const void *handle, uint64_t start,
                             sm_unwind_entry *entry, sm_error *err);

/* Reads the entry that has this handle in another process. free() releases `*copy`. */
sm_status sm_unwind_entry_copy(const sm_memory *memory, uint64_t handle, sm_unwind_entry **copy,
                               sm_error *err);

/*
 * Whether an exception may be caught at this call, in this process's code that LLVM compiled. A
 * usual personality routine only cleans up at a landing pad that has no action.
 */
bool sm_unwind_may_catch(const sm_unwind_entry *entry, sm_code_address call,
                         bool (*is_usual)(uint64_t personality));

/* A frame's *exit* is how it leads to its caller. */
typedef enum sm_exit_kind {
    SM_EXIT_BY_RULE,
    SM_EXIT_WORKED_OUT, /* No rule describes it, so the caller's registers were worked out. */
    SM_EXIT_BY_SIGNAL,  /* Likewise, and the caller was interrupted. */
    SM_EXIT_BY_LINK,    /* Likewise, from the older context that sm_reenter() was given. */
} sm_exit_kind;

typedef struct sm_exit {
    sm_exit_kind kind;
    uint64_t cfa; /* Not filled in here for an exit by rule. */
    union {
        sm_rule rule;
        sm_registers caller;
    };
} sm_exit;

/*
 * The exit of the frame that `regs` describes. It needs about 3 KB of stack. One of Windows'
 * machine frames is SM_ERR_INTERRUPTED, with a rule that leads as far as its return address.
 */
sm_status sm_unwind_frame(const sm_unwind_entry *entry, const sm_registers *regs,
                          bool is_interrupted, sm_exit *exit, sm_error *err);

/* For a frame without an entry. False unless it is the kernel's signal trampoline. `code_end` is
 * that of the pc's module, or 0 if it has none. */
bool sm_unwind_bare_signal_frame(const sm_registers *regs, uint64_t code_end, sm_exit *exit);

/* The function's code from its start, or nothing if that cannot be read. */
typedef sm_bytes sm_code_fn(void *data);

/* Reads the rules at one managed function's calls. Rising addresses decode its data only once. */
typedef struct sm_rule_reader {
    const sm_arch *arch;
    const sm_unwind_entry *entry;
    uint64_t function;
    sm_code_fn *get_code;
    void *data;
    uint64_t *work_left; /* May be NULL. Bytes that may yet be decoded, for untrusted input. */

    sm_rule rule;

    /* Private. The caller clears the first. */
    bool has_started;
    bool has_read_prologue;
    uint8_t prologue;
    uint64_t edits;
    sm_cfi cfi;
} sm_rule_reader;

/* Sets `reader->rule`, and `*is_new` unless that is as it was. A failure spoils the reader. */
sm_status sm_read_rule(sm_rule_reader *reader, sm_code_address call, bool *is_new, sm_error *err);

#endif
