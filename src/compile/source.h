/* Where the compiler of maps gets a module's bytes and facts: memory, a file, or another process.
 */
#ifndef SM_COMPILE_SOURCE_H
#define SM_COMPILE_SOURCE_H

#include "table/entry.h"
#include "unwind/unwind.h"

#include <stackmap/index.h>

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

typedef struct sm_source {
    const sm_arch *arch;
    const sm_index_options *options;
    const sm_bytes *sections;
    size_t section_count;
    sm_byte_order order;
    uint64_t origin;     /* Tables count their keys from here: a loaded object's bias, or else 0. */
    bool is_linked;      /* It is a whole linked object. */
    bool lends_sections; /* They stay in memory as long as the tables do. */
    bool check_calls;    /* Each return address must follow a call. */
    bool may_lack_code;  /* Where the code cannot be read, the checks of it are left out. */
    uint64_t *work_left; /* May be NULL. See sm_rule_reader. */

    /* May be NULL. Corrects the function address read from `field`, or refuses it. */
    sm_status (*resolve)(struct sm_source *self, const uint8_t *field, uint64_t *address,
                         sm_error *err);
    /* `*ownership` starts as SM_OWN_FUNCTION. */
    sm_status (*find_function)(struct sm_source *self, sm_code_address start,
                               sm_unwind_entry *entry, sm_ownership *ownership, sm_error *err);
    /* NULL if the code is this process's. Returns NULL if it has not all the bytes. */
    const uint8_t *(*find_code)(struct sm_source *self, uint64_t address, uint64_t size);
} sm_source;

/* One statepoint, as it is being compiled. */
typedef struct sm_call_site {
    uint64_t function;
    sm_return_address address;
    uint64_t stack_size;
    const sm_record *record;
    const sm_statepoint *statepoint;
    const sm_rule *rule;
} sm_call_site;

/* For `smdump --check`, which wants every fault. */
typedef struct sm_observer {
    void (*accepted)(struct sm_observer *self, const sm_call_site *site,
                     const sm_general_layout *layout);
    /* It is told each function's first fault, and compiling goes on. */
    void (*refused)(struct sm_observer *self, uint64_t function, uint64_t address,
                    const sm_error *refusal);
} sm_observer;

#endif
