/* What smdump's command line asks for. */
#ifndef SM_TOOLS_REQUEST_H
#define SM_TOOLS_REQUEST_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef enum view_kind {
    VIEW_MAP,
    VIEW_SAFEPOINTS,
    VIEW_LOOKUP,
    VIEW_STATS,
    VIEW_CHECK,
    VIEW_PROCESS,
    VIEW_CORE,
    VIEW_COVERAGE,
} view_kind;

typedef struct word_list {
    const char **items;
    size_t count;
} word_list;

typedef struct request {
    view_kind view;
    word_list files;
    bool raw, json;
    const char *debug_dir;

    word_list functions; /* Patterns. */
    bool has_id;
    uint64_t id;
    const char *lookup_text;
    char *lookup_function; /* If set, `lookup_address` counts from it. */
    uint64_t lookup_address;
    word_list allowed; /* Codes of findings. */

    int pid;
    const char *core, *sysroot;
    bool deopt, trust_stack_sizes, unfold, has_find;
    uint64_t find_low, find_high; /* Both are in the range. */

    word_list profiles;
    word_list excluded, leaves; /* Patterns. */
    const char *merge_to;
    bool lcov;
    double fail_under;
} request;

/* Exits after --help, --version or wrong usage. */
void read_request(request *asked, int argc, char **argv);

#endif
