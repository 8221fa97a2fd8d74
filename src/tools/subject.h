/* One object that smdump is showing: its records, relocated, and the names of its functions. */
#ifndef SM_TOOLS_SUBJECT_H
#define SM_TOOLS_SUBJECT_H

#include "tools/request.h"

#include <stackmap/names.h>

typedef struct subject {
    const request *asked;
    const char *name; /* As it is shown. */
    const char *path; /* NULL for standard input. */
    const sm_object *object;
    const sm_object_info *info;
    bool failed;

    /* Opened when first needed. Damage there is reported once, and hides no record. */
    sm_names *names;
    bool has_opened_names, lines_are_damaged;
} subject;

typedef void subject_fn(subject *shown, void *data);

/* Calls `show` for each object of each file. False if anything failed. */
bool each_subject(const request *asked, subject_fn *show, void *data);

void subject_fail(subject *shown, const char *format, ...) __attribute__((format(printf, 2, 3)));

typedef void blob_fn(subject *shown, const sm_map_section *section, const sm_blob *blob,
                     void *data);

void each_blob(subject *shown, bool relocated, blob_fn *show, void *data);

typedef struct site {
    const sm_blob *blob;
    const sm_record *record;
    const sm_function *function; /* NULL if a version 1 map does not say. */
    bool starts_function;
    const sm_statepoint *statepoint; /* NULL unless it has that shape. */
} site;

/* Whether a statepoint is one by its ID, and not only by its shape. */
static inline bool has_known_id(const sm_record *record)
{
    return record->id == SM_DEFAULT_STATEPOINT_ID || record->id == SM_UNPROFILED_STATEPOINT_ID;
}

typedef void site_fn(subject *shown, const site *at, void *data);

/* Leaves out the functions that the linker discarded, and returns how many there are. */
size_t each_site(subject *shown, site_fn *show, void *data);

/* What is known of the function that starts at an address. */
typedef struct label {
    const char *symbol;  /* NULL if it has none. */
    char *name;          /* Demangled; without a symbol, its place. For free(). */
    const char *section; /* NULL if it is in no code. */
    uint64_t address;    /* As nm lists it. */
} label;

label label_function(subject *shown, const sm_function *function);

/* Whether any pattern matches the symbol, or the name with or without its parameters. */
bool label_matches(const label *function, word_list patterns);

/* The source of an instruction, or of a record's call. These return how many lines there are. */
size_t subject_lines(subject *shown, uint64_t address, const sm_source_line **lines);
size_t site_lines(subject *shown, const site *at, const sm_source_line **lines);

/* "FILE: FORMAT, build ID ..." */
void put_heading(const subject *shown);

/* The members "name", "symbol", "section" and "address". */
void json_label(const label *function);

/* An array's item: those members, and "stack_size". */
void json_function_entry(subject *shown, const sm_function *function);

#endif
