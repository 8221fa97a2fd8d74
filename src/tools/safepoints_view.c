/* --safepoints and --lookup: records by function, for people. */
#include "tools/cli.h"
#include "tools/json.h"
#include "tools/locations.h"
#include "tools/source_text.h"
#include "tools/views.h"

#include <inttypes.h>
#include <stdlib.h>

typedef struct listing {
    label function;
    bool function_passes, has_shown_function;
    size_t depth; /* Of the JSON array of functions. */
    size_t shown;
    bool has_custom_id;
} listing;

static const char *convention_name(uint32_t number)
{
    static const char *const names[] = {
        [8] = "fastcc",    [9] = "coldcc",           [10] = "ghccc",
        [13] = "anyregcc", [14] = "preserve_mostcc", [15] = "preserve_allcc",
        [16] = "swiftcc",  [18] = "tailcc",          [20] = "swifttailcc"};
    return number < sizeof names / sizeof *names ? names[number] : NULL;
}

static void put_function(const subject *shown, const site *at, const label *function)
{
    putchar('\n');
    put_painted(BOLD, function->name);
    if (function->symbol)
        printf(" at 0x%" PRIx64, function->address);
    if (function->section && shown->info->is_relocatable) {
        fputs(" in ", stdout);
        put_name(function->section, stdout);
    }
    if (at->function && at->function->stack_size == SM_DYNAMIC_STACK_SIZE)
        fputs(", dynamic stack size", stdout);
    else if (at->function)
        printf(", stack size %" PRIu64, at->function->stack_size);
    putchar('\n');
}

static void put_values(sm_cpu cpu, const site *at, const char *what, uint32_t first, uint32_t count)
{
    for (uint32_t i = 0; i < count; i++) {
        printf("    %-8s #%u ", what, i);
        put_location(cpu, site_location(at, first + i));
        putchar('\n');
    }
}

static void put_roles(sm_cpu cpu, const site *at)
{
    static const char *const kinds[] = {"root", "derived", "object"};
    const role *roles;
    for (size_t i = 0, count = site_roles(at, &roles); i < count; i++) {
        printf("    %-8s ", kinds[roles[i].kind]);
        put_location(cpu, roles[i].where);
        if (roles[i].kind == ROLE_DERIVED) {
            fputs(" from ", stdout);
            put_location(cpu, roles[i].base);
        }
        if (roles[i].count)
            printf(" and %" PRIu32 " more, %" PRIu32 " bytes apart", roles[i].count - 1,
                   roles[i].stride);
        putchar('\n');
    }
}

static void put_kind(const site *at)
{
    const sm_statepoint *parts = at->statepoint;
    fputs(parts ? "statepoint" : at->record->live_out_count ? "patchpoint" : "record", stdout);
    if (at->record->id != SM_DEFAULT_STATEPOINT_ID)
        printf(", ID %" PRIu64, at->record->id);
    if (parts && convention_name(parts->calling_convention))
        printf(", %s", convention_name(parts->calling_convention));
    else if (parts && parts->calling_convention)
        printf(", cc %u", parts->calling_convention);
    printf("%s%s\n", parts && parts->flags & 1 ? ", GC transition" : "",
           parts && parts->flags & 2 ? ", deopt values live-in" : "");
}

static void put_site(subject *shown, const site *at, const label *function)
{
    sm_cpu cpu = shown->info->cpu;
    const sm_record *record = at->record;
    const sm_source_line *lines = NULL;
    size_t line_count = site_lines(shown, at, &lines);
    fputs("  ", stdout);
    if (at->function)
        printf("%s0x%" PRIx64 "%s ", paint(CYAN), function->address + record->instruction_offset,
               paint(PLAIN));
    printf("(+0x%x) ", record->instruction_offset);
    put_kind(at);
    put_lines("    ", lines, line_count);
    if (at->statepoint) {
        put_roles(cpu, at);
        put_values(cpu, at, "deopt", at->statepoint->first_deopt, at->statepoint->deopt_count);
        return;
    }
    put_values(cpu, at, "value", 0, record->location_count);
    for (uint32_t i = 0; i < record->live_out_count; i++) {
        sm_live_out live = sm_record_live_out(record, i);
        fputs("    live-out ", stdout);
        put_location(cpu, (sm_location){SM_LOCATION_REGISTER, live.size, live.reg, 0});
        putchar('\n');
    }
}

static void json_function(const site *at, const listing *list)
{
    json_close_to(list->depth);
    json_object(NULL);
    if (at->function) {
        json_label(&list->function);
        json_unsigned("stack_size", at->function->stack_size);
    }
    json_array("records");
}

static void json_values(sm_cpu cpu, const site *at, const char *key, uint32_t first, uint32_t count)
{
    json_array(key);
    for (uint32_t i = 0; i < count; i++)
        json_location(NULL, cpu, site_location(at, first + i));
    json_close();
}

/* A script must see every root, so a run is spelt out. */
static void json_role(sm_cpu cpu, role place)
{
    for (uint32_t i = 0; i == 0 || i < place.count; i++, place.where.value += place.stride) {
        json_object(NULL);
        json_location_members(cpu, place.where);
        if (place.kind == ROLE_DERIVED)
            json_location("base", cpu, place.base);
        json_close();
    }
}

static void json_statepoint(sm_cpu cpu, const site *at)
{
    static const char *const keys[] = {"roots", "derived", "objects"};
    json_number("calling_convention", at->statepoint->calling_convention);
    json_number("flags", at->statepoint->flags);
    const role *roles;
    size_t count = site_roles(at, &roles);
    for (size_t kind = 0, i = 0; kind < sizeof keys / sizeof *keys; kind++) {
        json_array(keys[kind]);
        for (; i < count && roles[i].kind == kind; i++)
            json_role(cpu, roles[i]);
        json_close();
    }
    json_values(cpu, at, "deopt", at->statepoint->first_deopt, at->statepoint->deopt_count);
}

static void json_site(subject *shown, const site *at, const label *function)
{
    const sm_source_line *lines = NULL;
    size_t line_count = site_lines(shown, at, &lines);
    json_object(NULL);
    json_unsigned("id", at->record->id);
    if (at->function)
        json_hex("address", function->address + at->record->instruction_offset);
    json_number("offset", at->record->instruction_offset);
    json_lines(lines, line_count);
    json_bool("statepoint", at->statepoint);
    if (at->statepoint) {
        json_statepoint(shown->info->cpu, at);
    } else {
        json_values(shown->info->cpu, at, "locations", 0, at->record->location_count);
        json_live_outs(shown->info->cpu, at->record);
    }
    json_close();
}

static void start_function(subject *shown, const site *at, listing *list)
{
    const request *asked = shown->asked;
    word_list looked_up = {&(const char *){asked->lookup_function}, 1};
    free(list->function.name);
    list->function = label_function(shown, at->function);
    list->has_shown_function = false;
    list->function_passes =
        (!asked->functions.count || label_matches(&list->function, asked->functions)) &&
        (!asked->lookup_function || label_matches(&list->function, looked_up));
}

static bool passes(const request *asked, const site *at, const listing *list)
{
    uint64_t origin = asked->lookup_function ? 0 : list->function.address;
    return list->function_passes && (!asked->has_id || at->record->id == asked->id) &&
           (asked->view != VIEW_LOOKUP ||
            (at->function && origin + at->record->instruction_offset == asked->lookup_address));
}

static void show_site(subject *shown, const site *at, void *data)
{
    listing *list = data;
    if (at->starts_function)
        start_function(shown, at, list);
    if (!passes(shown->asked, at, list))
        return;

    if (shown->asked->json) {
        if (!list->has_shown_function)
            json_function(at, list);
        json_site(shown, at, &list->function);
    } else {
        if (!list->shown)
            put_heading(shown);
        if (!list->has_shown_function)
            put_function(shown, at, &list->function);
        put_site(shown, at, &list->function);
    }
    list->has_shown_function = true;
    list->shown++;
    list->has_custom_id |= at->statepoint && !has_known_id(at->record);
}

size_t show_safepoints(subject *shown)
{
    if (shown->asked->json)
        json_array("functions");
    listing list = {.depth = json_depth()};
    size_t discarded = each_site(shown, show_site, &list);
    if (discarded && list.shown && !shown->asked->json && shown->asked->view != VIEW_LOOKUP)
        printf("\nLeft out: %zu discarded cop%s of functions.\n", discarded,
               discarded == 1 ? "y" : "ies");
    free(list.function.name);
    if (list.has_custom_id && !shown->asked->json)
        puts("\nRecords with other IDs than LLVM's are taken for statepoints by their shape.");
    if (list.shown && !shown->asked->json)
        putchar('\n');
    return list.shown;
}
