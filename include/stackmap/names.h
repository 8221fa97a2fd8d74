/**
 * @file
 * libstackmap-inspect: the functions, files and lines behind an object's addresses.
 *
 * They come from its symbols and DWARF, or from a separate debug file. Names are not demangled, may
 * hold any bytes, and are valid until the handle is closed. libdwarf is not thread-safe: only one
 * thread at a time may be in these calls, whatever the handle. elfutils' libdw shares function
 * names with it, so a program that links that must load this library with RTLD_DEEPBIND.
 */
#ifndef STACKMAP_NAMES_H
#define STACKMAP_NAMES_H

#include <stackmap/inspect.h>

SM_BEGIN_DECLS

typedef struct sm_names sm_names;

/** Zero is the default of every member but `size`. */
typedef struct sm_names_options {
    size_t size; /**< sizeof(sm_names_options) */
    /** The object's own file, beside which a debuglink or a dSYM is looked for. */
    const char *path;
    /** The root of separate debug files. The default is /usr/lib/debug. */
    const char *debug_dir;
} sm_names_options;

/** @p object must outlive the handle. @p options may be NULL, and is not kept. */
SM_API sm_status sm_names_open(const sm_object *object, const sm_names_options *options,
                               sm_names **out, sm_error *err);

/** NULL is allowed. */
SM_API void sm_names_close(sm_names *names);

/** The symbol of the function that holds @p address, or NULL. `*start` is set to its address. */
SM_API const char *sm_names_symbol_at(const sm_names *names, uint64_t address, uint64_t *start);

/**
 * Find the symbol that the call before @p return_address names, in linked ELF for x86-64,
 * AArch64 or RISC-V 64.
 * `*symbol` is NULL if there is none, as for a call through a register.
 */
SM_API sm_status sm_names_callee_at(sm_names *names, uint64_t return_address, const char **symbol,
                                    sm_error *err);

/** A place in the source. What is not known is NULL or 0. */
typedef struct sm_source_line {
    const char *function;
    const char *file;
    uint32_t line;
    uint32_t column;
} sm_source_line;

/**
 * Find the source of the instruction at @p address; for a call, pass its return address less one.
 *
 * The first line is the innermost, and each further one is the call that it was inlined into.
 * Without debug information there is none. The array is valid until the next call on the handle.
 */
SM_API sm_status sm_names_lines_at(sm_names *names, uint64_t address, const sm_source_line **lines,
                                   size_t *count, sm_error *err);

SM_END_DECLS

#endif
