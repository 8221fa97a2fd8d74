/* A map and unwind data in, checked tables out. It takes no lock and knows nothing of a loader. */
#ifndef SM_COMPILE_COMPILE_H
#define SM_COMPILE_COMPILE_H

#include "compile/functions.h"
#include "table/safepoints.h"

typedef struct sm_function_code {
    sm_span span;
    const void *unwind_handle;
} sm_function_code;

typedef SM_VECTOR(sm_function_code) sm_function_codes;

/* Zero it and set `source`. The others that the caller sets are optional. */
typedef struct sm_compilation {
    sm_source *source;
    sm_observer *observer;
    sm_function_codes *functions; /* Each that is compiled is appended. */
    bool makes_no_tables;
    size_t wanted_size; /* See sm_table_build(). 0 for any. */

    /* Results. */
    sm_function_list listed;
    sm_safepoints safepoints;
    uint64_t failed_at; /* The code that a failure is about; 0 if it is about the map's bytes. */
} sm_compilation;

sm_status sm_compile(sm_compilation *compilation, sm_error *err);

/* Refuses roots for which the options have no handler. */
sm_status sm_check_handlers(const sm_index_options *options, bool has_narrow_root, bool has_object,
                            sm_error *err);

/* It also frees `safepoints`, so zero those if they were taken. */
void sm_compilation_fini(sm_compilation *compilation);

#endif
