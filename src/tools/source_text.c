#include "tools/source_text.h"

#include "tools/cli.h"
#include "tools/json.h"

#include <libiberty/demangle.h>
#include <stdlib.h>
#include <string.h>

char *demangle(const char *symbol, bool with_parameters)
{
    char *copy = or_exit(strndup(symbol, LONGEST_NAME + 1));
    char *name = cplus_demangle(copy, DMGL_AUTO | (with_parameters ? DMGL_PARAMS : 0));
    free(name ? copy : NULL);
    return name ? name : copy;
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
