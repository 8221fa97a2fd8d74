/* Turns a module's stack maps and unwind data into table entries, or refuses them. */
#ifndef SM_REGISTRY_COMPILE_H
#define SM_REGISTRY_COMPILE_H

#include "registry/module.h"
#include "registry/shape_memo.h"

/* The size of a section that is one trusted blob of unknown length. */
#define SM_ONE_BLOB ((size_t)1 << 40)

/* LLVM's ID for a call with a "deopt" bundle that the rewrite pass has not seen. */
#define SM_UNREWRITTEN_ID UINT64_C(0xABCDEF0F)

#define SM_REWRITE_REMEDY \
    "give functions gc \"statepoint-example\", and run opt's rewrite-statepoints-for-gc pass"
#define SM_UNREWRITTEN                                                                       \
    "a record with ID 0xABCDEF0F is a deopt call that LLVM's rewrite pass has not seen, so " \
    "it lists no roots; " SM_REWRITE_REMEDY
#define SM_NO_MAP_CAUSES                                                                       \
    "either no code went through opt's rewrite-statepoints-for-gc pass, or the map was lost, " \
    "as --gc-sections drops it unless smprep was run on the objects"

/* What to do with a function of the map. */
typedef enum sm_ownership {
    SM_OWN_FUNCTION,
    /* The records may be those of a discarded copy, so they are checked against the code. */
    SM_BORROWED_FUNCTION,
    SM_SHARED_FUNCTION, /* Likewise, but another module has it too: if they fail, drop them. */
    SM_SKIPPED_FUNCTION,
} sm_ownership;

/* Where a module's bytes and facts come from. */
typedef struct sm_source {
    const sm_bytes *sections;
    size_t section_count;
    sm_byte_order order;
    bool check_calls;   /* A linker was involved, and the code can be read. */
    bool may_lack_code; /* Where the code cannot be read, the checks of it are left out. */
    /* May be NULL. Bytes of unwind programs and code that may yet be read, for untrusted input. */
    uint64_t *work_left;
    /* May be NULL, if each function is the module's own. */
    sm_ownership (*whose_function)(void *data, uint64_t address);
    /* Leaves `fde` empty if there is none. */
    sm_status (*find_fde)(void *data, uint64_t pc, sm_fde *fde, sm_error *err);
    /* May be NULL. Corrects the function address read from `field`, or refuses it. */
    sm_status (*resolve)(void *data, const uint8_t *field, uint64_t *address, sm_error *err);
    /* NULL if the code is this process's. Returns NULL if it has not all the bytes. */
    const uint8_t *(*find_code)(void *data, uint64_t address, uint64_t size);
    /* May be NULL. Told of each statepoint that is accepted. */
    void (*found_statepoint)(void *data, uint64_t function, const sm_call_site *site,
                             const sm_shape *shape);
    /* If set, it is told each function's first fault and compiling goes on. Never scan then. */
    void (*refused)(void *data, uint64_t function, uint64_t address, const sm_error *refusal);
    /* May be NULL. Told the extent of each function of the map; `fde` may be empty. */
    sm_status (*found_function)(void *data, uint64_t start, uint64_t end, const sm_fde *fde,
                                sm_error *err);
    /* May be NULL. Gives the module its ranges, once the map is compiled. */
    sm_status (*finish)(void *data, const sm_blob *blobs, size_t blob_count, sm_error *err);
    void *data;
} sm_source;

/* One function as one blob describes it. A linker can leave several for one address. */
typedef struct sm_map_function {
    sm_function function;
    sm_record first_record;
    uint32_t record_count;
    uint32_t blob;
    uint32_t last_offset; /* The greatest of its records. */
} sm_map_function;

typedef struct sm_compiler {
    const sm_arch *arch;
    const sm_index_options *options;
    sm_shape_pool *pool;
    sm_module *module;
    const sm_source *source;

    SM_VECTOR(sm_entry) entries; /* The result, sorted by address. */

    SM_VECTOR(sm_blob) blobs;
    SM_VECTOR(sm_map_function) functions;
    size_t record_count;
    sm_shape_builder shapes;
    sm_shape_memo memo;
} sm_compiler;

/* Fills `entries`, and the module's shapes, safepoints and sites. */
sm_status sm_compile(sm_compiler *compiler, sm_error *err);
void sm_compiler_fini(sm_compiler *compiler);

/* The stages, a file each. */

/* Fills `blobs`, and `functions` in order of address. */
sm_status sm_list_functions(sm_compiler *compiler, sm_error *err);

/* How many descriptions from `functions[first]` on are of one address. */
size_t sm_count_copies(const sm_compiler *compiler, size_t first);

/* Sets `*is_statepoint`, and `*parts` if it is one. */
sm_status sm_classify(const sm_index_options *options, const sm_record *record, bool *is_statepoint,
                      sm_statepoint *parts, sm_error *err);

/* False if the code contradicts the description. */
bool sm_fits_the_code(const sm_compiler *compiler, const sm_map_function *copy, const sm_fde *fde);

/* Among `count` descriptions of one address, finds the one that is true of the code. */
sm_status sm_choose_copy(const sm_compiler *compiler, const sm_map_function *copies, size_t count,
                         const sm_fde *fde, const sm_map_function **chosen, sm_error *err);

/* The rules of one function's call sites. */
typedef struct sm_rule_finder {
    const sm_compiler *compiler;
    const sm_function *function;
    const sm_fde *fde;
    uint64_t last_record; /* Its address. */
    const uint8_t *code;  /* From the function's start, once it has been asked for; or NULL. */
    size_t code_size;
    bool has_asked_for_code;
    bool check_calls;
    bool started;
    bool has_read_prologue;
    uint8_t prologue;
    sm_cfi cfi;
    sm_rule rule;
    uint64_t edits; /* Those of `cfi` when the rule was made. */
} sm_rule_finder;

void sm_rule_finder_init(sm_rule_finder *finder, const sm_compiler *compiler,
                         const sm_map_function *function, const sm_fde *fde);

/* Whether the function's code can be read. If so, `finder->code` has it. */
bool sm_rule_finder_has_code(sm_rule_finder *finder);

/* Sets `finder->rule`. Fails with SM_ERR_CONFLICT if the record cannot be of this code. After any
 * failure the finder is of no more use. */
sm_status sm_find_rule(sm_rule_finder *finder, uint64_t return_address, sm_error *err);

static inline const sm_blob *sm_blob_of(const sm_compiler *compiler, const sm_map_function *owner)
{
    return &compiler->blobs.items[owner->blob];
}

/* Steps from a copy of `owner->first_record` through the function's other records. */
SM_INLINE bool sm_next_record_of(const sm_map_function *owner, sm_record *record)
{
    if (record->index + 1 >= owner->first_record.index + owner->record_count)
        return false;
    sm_step_in_function(record);
    return true;
}

#endif
