#include "tools/cli.h"
#include "tools/json.h"
#include "tools/views.h"

#include <stdlib.h>

static const char *const view_names[] = {
    [VIEW_MAP] = "map",     [VIEW_SAFEPOINTS] = "safepoints", [VIEW_LOOKUP] = "lookup",
    [VIEW_STATS] = "stats", [VIEW_CHECK] = "check",           [VIEW_PROCESS] = "roots",
    [VIEW_CORE] = "roots",  [VIEW_COVERAGE] = "coverage",
};

static void show_object(subject *shown, void *data)
{
    size_t *records = data;
    size_t depth = json_depth();
    if (shown->asked->json) {
        json_object(NULL);
        json_text("file", shown->name);
        json_text("format", shown->info->format);
        json_text("arch", shown->info->arch);
        json_bytes("build_id", shown->info->build_id, shown->info->build_id_size);
    }
    if (shown->asked->view == VIEW_MAP)
        show_map(shown);
    else if (shown->asked->view == VIEW_STATS)
        show_stats(shown);
    else if (shown->asked->view == VIEW_CHECK)
        show_findings(shown);
    else
        *records += show_safepoints(shown);
    json_close_to(depth);
}

static bool show_files(const request *asked)
{
    size_t records = 0;
    if (asked->json)
        json_array("files");
    bool ok = each_subject(asked, show_object, &records);
    if (!ok || records)
        return ok;
    if (asked->view == VIEW_LOOKUP)
        return complain(asked->lookup_text,
                        "no record is there; a statepoint is at its call's return address, in hex "
                        "as objdump shows it");
    if (asked->view == VIEW_SAFEPOINTS && !asked->json)
        puts(asked->has_id || asked->functions.count ? "No record matches." : "No stack map.");
    return true;
}

static bool show(const request *asked)
{
    if (asked->view == VIEW_PROCESS || asked->view == VIEW_CORE)
        return show_roots(asked);
    return asked->view == VIEW_COVERAGE ? show_coverage(asked) : show_files(asked);
}

int main(int argc, char **argv)
{
    static request asked;
    read_request(&asked, argc, argv);
    if (asked.json)
        json_start(view_names[asked.view]);
    bool ok = show(&asked);
    if (asked.json)
        json_finish();
    return finish_output(ok ? EXIT_SUCCESS : EXIT_BAD_INPUT);
}
