#include "tools/subject.h"

#include "tools/cli.h"
#include "tools/json.h"
#include "tools/source_text.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <search.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

void subject_fail(subject *shown, const char *format, ...)
{
    char message[1024];
    va_list args;
    va_start(args, format);
    vsnprintf(message, sizeof message, format, args);
    va_end(args);
    complain(shown->name, "%s", message);
    shown->failed = true;
}

static bool show_object(subject shown, const sm_member *member, subject_fn *show, void *data)
{
    sm_object *object;
    sm_error err;
    if ((shown.asked->raw ? sm_object_open_raw : sm_object_open)(member->data, member->size,
                                                                 &object, &err) != SM_OK)
        return complain(shown.name, "%s%s", err.message,
                        err.status == SM_ERR_UNSUPPORTED ? "; for a bare section use --raw" : "");
    shown.object = object;
    shown.info = sm_object_get_info(object);
    if (shown.info->wrong_kind)
        subject_fail(&shown, "%s", shown.info->wrong_kind);
    else
        show(&shown, data);
    sm_names_close(shown.names);
    sm_object_close(object);
    return !shown.failed;
}

static bool show_members(subject shown, const input *in, subject_fn *show, void *data)
{
    if (shown.asked->raw)
        return show_object(shown, &(sm_member){.data = in->data, .size = in->size}, show, data);
    sm_file *file;
    sm_error err;
    if (sm_file_open_with_path(in->data, in->size, shown.path, &file, &err) != SM_OK)
        return complain(shown.name, "%s", err.message);

    size_t count;
    const sm_member *members = sm_file_get_members(file, &count);
    const char *file_name = shown.name;
    bool ok = true;
    for (size_t i = 0; i < count; i++) {
        char *name = members[i].name ? format_text("%s(%s)", file_name, members[i].name) : NULL;
        shown.name = name ? name : file_name;
        ok &= show_object(shown, &members[i], show, data);
        free(name);
    }
    sm_file_close(file);
    return ok;
}

bool each_subject(const request *asked, subject_fn *show, void *data)
{
    bool ok = true;
    for (size_t i = 0; i < asked->files.count; i++) {
        const char *path = asked->files.items[i];
        bool is_stdin = strcmp(path, "-") == 0;
        subject shown = {asked, is_stdin ? "<stdin>" : path, is_stdin ? NULL : path,
                         .failed = false};
        input in;
        if (input_open(&in, path)) {
            ok &= show_members(shown, &in, show, data);
            input_close(&in);
        } else {
            ok = false;
        }
    }
    return ok;
}

static void each_blob_in(subject *shown, const sm_map_section *section, const void *bytes,
                         blob_fn *show, void *data)
{
    sm_parser parser;
    sm_parser_init(&parser, bytes, section->size, shown->info->order);
    while (sm_parser_more(&parser)) {
        sm_blob blob;
        sm_error err;
        if (sm_parser_next(&parser, &blob, &err) != SM_OK) {
            subject_fail(shown, "%s: %s", section->name, err.message);
            return;
        }
        show(shown, section, &blob, data);
    }
}

void each_blob(subject *shown, bool relocated, blob_fn *show, void *data)
{
    for (size_t i = 0; i < shown->info->map_count; i++) {
        const sm_map_section *section = &shown->info->maps[i];
        void *copy = relocated ? or_exit(malloc(section->size)) : NULL;
        sm_error err;
        if (copy && sm_object_relocate_map(shown->object, i, copy, &err) != SM_OK)
            subject_fail(shown, "%s", err.message);
        else
            each_blob_in(shown, section, copy ? copy : section->data, show, data);
        free(copy);
    }
}

typedef struct site_visitor {
    site_fn *show;
    void *data;
    void *discarded; /* A tree of the addresses of their entries, as stored. */
    size_t discarded_count;
    const sm_object_info *info;
} site_visitor;

static void note_discarded(size_t map, size_t offset, void *data)
{
    site_visitor *visitor = data;
    or_exit(tsearch((const char *)visitor->info->maps[map].data + offset, &visitor->discarded,
                    by_identity));
    visitor->discarded_count++;
}

static void keep_key(void *key)
{
    (void)key;
}

static void each_site_in(subject *shown, const sm_map_section *section, const sm_blob *blob,
                         void *data)
{
    const site_visitor *visitor = data;
    sm_record record;
    sm_function function;
    sm_statepoint parts;
    uint32_t owner = 0;
    for (bool more = sm_blob_first_record(blob, &record); more;
         more = sm_blob_next_record(blob, &record)) {
        site at = {blob, &record, NULL, record.index == 0 || record.function != owner,
                   sm_record_as_statepoint(&record, &parts) ? &parts : NULL};
        owner = record.function;
        if (owner != SM_UNKNOWN_FUNCTION) {
            function = sm_blob_function(blob, owner);
            at.function = &function;
        }
        if (!at.function ||
            !tfind((const char *)section->data + function.offset, &visitor->discarded, by_identity))
            visitor->show(shown, &at, visitor->data);
    }
}

size_t each_site(subject *shown, site_fn *show, void *data)
{
    /* What fails here is either met again below, or is --check's to report. */
    site_visitor visitor = {show, data, .info = shown->info};
    sm_object_find_discarded(shown->object, note_discarded, &visitor, NULL);
    each_blob(shown, true, each_site_in, &visitor);
    tdestroy(visitor.discarded, keep_key);
    return visitor.discarded_count;
}

static sm_names *names_of(subject *shown)
{
    sm_names_options options = {sizeof options, shown->path, shown->asked->debug_dir};
    sm_error err;
    if (!shown->has_opened_names &&
        sm_names_open(shown->object, &options, &shown->names, &err) != SM_OK)
        subject_fail(shown, "%s", err.message);
    shown->has_opened_names = true;
    return shown->names;
}

label label_function(subject *shown, const sm_function *function)
{
    label made = {0};
    if (!function) {
        made.name = format_text("(a function that this version 1 map does not name)");
        return made;
    }
    uint64_t start = 0;
    if (names_of(shown))
        made.symbol = sm_names_symbol_at(shown->names, function->address, &start);
    made.symbol = start == function->address ? made.symbol : NULL;
    made.section = sm_object_section_at(shown->object, function->address, &made.address);
    if (made.symbol)
        made.name = demangle(made.symbol, true);
    else if (!made.section && !function->address && shown->info->kind != SM_OBJECT_RAW)
        made.name = format_text("(a function without an address)");
    else
        made.name = format_text("0x%" PRIx64, made.address);
    return made;
}

bool label_matches(const label *function, word_list patterns)
{
    char *bare = function->symbol ? demangle(function->symbol, false) : NULL;
    const char *names[] = {function->symbol, function->name, bare};
    bool matches = false;
    /* A demangled name can itself hold * and [. */
    for (size_t i = 0; i < patterns.count; i++) {
        for (size_t n = 0; n < sizeof names / sizeof *names; n++)
            matches |= names[n] && (strcmp(patterns.items[i], names[n]) == 0 ||
                                    fnmatch(patterns.items[i], names[n], 0) == 0);
    }
    free(bare);
    return matches;
}

size_t subject_lines(subject *shown, uint64_t address, const sm_source_line **lines)
{
    size_t count = 0;
    sm_error err;
    if (names_of(shown) && !shown->lines_are_damaged &&
        sm_names_lines_at(shown->names, address, lines, &count, &err) != SM_OK) {
        subject_fail(shown, "%s", err.message);
        shown->lines_are_damaged = true;
    }
    return count;
}

size_t site_lines(subject *shown, const site *at, const sm_source_line **lines)
{
    uint32_t offset = at->record->instruction_offset;
    bool follows_call = at->statepoint && offset;
    return at->function ? subject_lines(shown, at->function->address + offset - follows_call, lines)
                        : 0;
}

void put_heading(const subject *shown)
{
    put_painted(BOLD, shown->name);
    printf(": %s", shown->info->format);
    if (shown->info->build_id_size)
        fputs(", build ID ", stdout);
    put_hex(shown->info->build_id, shown->info->build_id_size);
    putchar('\n');
}

void json_label(const label *function)
{
    json_text("name", function->symbol ? function->name : NULL);
    json_text("symbol", function->symbol);
    json_text("section", function->section);
    json_hex("address", function->address);
}

void json_function_entry(subject *shown, const sm_function *function)
{
    label named = label_function(shown, function);
    json_object(NULL);
    json_label(&named);
    json_unsigned("stack_size", function->stack_size);
    json_close();
    free(named.name);
}
