/* --check */
#include "tools/cli.h"
#include "tools/json.h"
#include "tools/source_text.h"
#include "tools/views.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static void put_finding(const subject *shown, const sm_finding *finding, const label *function,
                        const sm_source_line *line)
{
    put_name(shown->name, stdout);
    fputs(": ", stdout);
    put_painted(finding->is_error ? RED : YELLOW, finding->is_error ? "error" : "warning");
    fputs(": ", stdout);
    if (finding->has_function) {
        put_painted(BOLD, function->name);
        if (finding->address != finding->function)
            printf("+0x%" PRIx64, finding->address - finding->function);
        if (line) {
            fputs(" at ", stdout);
            put_position(line);
        }
        fputs(": ", stdout);
    }
    printf("%s [%s]\n", finding->message, finding->code);
}

static void json_finding(const sm_finding *finding, const label *function,
                         const sm_source_line *lines, size_t line_count)
{
    json_object(NULL);
    json_text("severity", finding->is_error ? "error" : "warning");
    json_text("code", finding->code);
    json_text("message", finding->message);
    if (finding->has_function) {
        json_object("function");
        json_label(function);
        json_close();
        json_number("offset", (int64_t)(finding->address - finding->function));
        json_lines(lines, line_count);
    }
    json_close();
}

static void show_finding(const sm_finding *finding, void *data)
{
    subject *shown = data;
    word_list allowed = shown->asked->allowed;
    for (size_t i = 0; i < allowed.count; i++) {
        if (strcmp(allowed.items[i], finding->code) == 0)
            return;
    }
    label function = {0};
    const sm_source_line *lines = NULL;
    size_t line_count = 0;
    if (finding->has_function) {
        function = label_function(shown, &(sm_function){.address = finding->function});
        line_count = subject_lines(
            shown, finding->address - (finding->address != finding->function), &lines);
    }
    if (shown->asked->json)
        json_finding(finding, &function, lines, line_count);
    else
        put_finding(shown, finding, &function, line_count ? lines : NULL);
    shown->failed |= finding->is_error;
    free(function.name);
}

void show_findings(subject *shown)
{
    if (shown->asked->json)
        json_array("findings");
    sm_error err;
    if (sm_object_check(shown->object, show_finding, shown, &err) != SM_OK)
        subject_fail(shown, "%s", err.message);
}
