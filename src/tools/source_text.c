#include "tools/source_text.h"

#include "tools/cli.h"
#include "tools/json.h"

#include <libiberty/demangle.h>
#include <setjmp.h>
#include <stdlib.h>
#include <string.h>

/* A short symbol can stand for a name of exponential length, so the demangler is stopped. */
static struct {
    char text[LONGEST_NAME + 2];
    size_t length;
    jmp_buf full;
} demangled;

static void take_piece(const char *piece, size_t length, void *unused)
{
    (void)unused;
    size_t room = sizeof demangled.text - 1 - demangled.length;
    memcpy(demangled.text + demangled.length, piece, length < room ? length : room);
    demangled.length += length < room ? length : room;
    if (length >= room)
        longjmp(demangled.full, 1);
}

typedef int demangler(const char *symbol, int options, demangle_callbackref take, void *data);

static bool demangle_by(demangler *language, const char *symbol, int options)
{
    demangled.length = 0;
    if (setjmp(demangled.full))
        return true;
    return language(symbol, options, take_piece, NULL);
}

char *demangle(const char *symbol, bool with_parameters)
{
    char *copy = or_exit(strndup(symbol, LONGEST_NAME + 1));
    int options = DMGL_AUTO | (with_parameters ? DMGL_PARAMS : 0);
    if (!demangle_by(rust_demangle_callback, copy, options) &&
        !demangle_by(cplus_demangle_v3_callback, copy, options))
        return copy;
    free(copy);
    return or_exit(strndup(demangled.text, demangled.length));
}

void put_position(const sm_source_line *line)
{
    put_name(line->file ? line->file : "?", stdout);
    if (line->line)
        printf(":%u", line->line);
    if (line->line && line->column)
        printf(":%u", line->column);
}

void put_lines(const char *indent, const sm_source_line *lines, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        printf("%s%-8s ", indent, i ? "inlined" : "at");
        put_position(&lines[i]);
        if (count > 1 && lines[i].function) {
            char *name = demangle(lines[i].function, true);
            fputs(" in ", stdout);
            put_name(name, stdout);
            free(name);
        }
        putchar('\n');
    }
}

void json_lines(const sm_source_line *lines, size_t count)
{
    json_array("source");
    for (size_t i = 0; i < count; i++) {
        char *name = lines[i].function ? demangle(lines[i].function, true) : NULL;
        json_object(NULL);
        json_text("function", name);
        json_text("file", lines[i].file);
        json_number("line", lines[i].line);
        json_number("column", lines[i].column);
        json_close();
        free(name);
    }
    json_close();
}
