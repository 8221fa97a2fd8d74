#include "tools/locations.h"

#include "tools/cli.h"
#include "tools/json.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

sm_location site_location(const site *at, uint32_t index)
{
    sm_location location = sm_record_location(at->record, index);
    if (location.kind == SM_LOCATION_CONSTANT_INDEX) {
        location.kind = SM_LOCATION_CONSTANT;
        location.value = (int64_t)sm_blob_constant(at->blob, (uint32_t)location.value);
    }
    return location;
}

void put_location(sm_cpu cpu, sm_location location)
{
    sm_register_name reg = sm_cpu_register_name(cpu, location.reg);
    if (location.kind == SM_LOCATION_CONSTANT)
        printf("%" PRId64, location.value);
    else if (location.kind == SM_LOCATION_DIRECT)
        printf("%s%+" PRId64, reg.text, location.value);
    else if (location.kind == SM_LOCATION_INDIRECT)
        printf("[%s%+" PRId64 "]", reg.text, location.value);
    else if (location.value)
        printf("%s>>%" PRId64, reg.text, location.value);
    else
        fputs(reg.text, stdout);
    if (location.size != 8 && location.kind != SM_LOCATION_DIRECT)
        printf(" (%u byte%s)", location.size, location.size == 1 ? "" : "s");
}

static void json_register(sm_cpu cpu, uint16_t reg)
{
    json_text("register", sm_cpu_register_name(cpu, reg).text);
    json_number("dwarf_register", reg);
}

void json_location_members(sm_cpu cpu, sm_location location)
{
    static const char *const kinds[] = {[SM_LOCATION_REGISTER] = "register",
                                        [SM_LOCATION_DIRECT] = "direct",
                                        [SM_LOCATION_INDIRECT] = "indirect",
                                        [SM_LOCATION_CONSTANT] = "constant"};
    json_text("kind", kinds[location.kind]);
    json_number("size", location.size);
    if (location.kind == SM_LOCATION_CONSTANT) {
        json_signed("value", location.value);
    } else {
        json_register(cpu, location.reg);
        json_number("offset", location.value);
    }
}

void json_location(const char *key, sm_cpu cpu, sm_location location)
{
    json_object(key);
    json_location_members(cpu, location);
    json_close();
}

void json_live_outs(sm_cpu cpu, const sm_record *record)
{
    json_array("live_outs");
    for (uint32_t i = 0; i < record->live_out_count; i++) {
        sm_live_out live_out = sm_record_live_out(record, i);
        json_object(NULL);
        json_register(cpu, live_out.reg);
        json_number("size", live_out.size);
        json_close();
    }
    json_close();
}

#define MOST_SPELT_OUT 48

static int compare_places(const sm_location *a, const sm_location *b)
{
    if (a->kind != b->kind || a->reg != b->reg)
        return a->kind != b->kind ? COMPARE(a->kind, b->kind) : COMPARE(a->reg, b->reg);
    return a->value != b->value ? COMPARE(a->value, b->value) : COMPARE(a->size, b->size);
}

static int by_place(const void *left, const void *right)
{
    const role *a = left, *b = right;
    int order = compare_places(&a->where, &b->where);
    return order ? order : COMPARE(a->kind, b->kind);
}

static int by_kind(const void *left, const void *right)
{
    const role *a = left, *b = right;
    return a->kind != b->kind ? COMPARE(a->kind, b->kind) : compare_places(&a->where, &b->where);
}

static bool can_be_rewritten(sm_location location)
{
    return location.kind == SM_LOCATION_INDIRECT || location.kind == SM_LOCATION_REGISTER;
}

size_t site_roles(const site *at, const role **roles)
{
    static role found[2 * UINT16_MAX]; /* Runs hold far fewer than a record has locations. */
    const sm_statepoint *parts = at->statepoint;
    size_t count = 0;
    for (uint32_t i = parts->first_pair; i < at->record->location_count;
         i += i < parts->first_object ? 2 : 1) {
        sm_location base = site_location(at, i);
        if (base.kind == SM_LOCATION_DIRECT)
            found[count++] = (role){ROLE_OBJECT, base, .base = base};
        if (!can_be_rewritten(base))
            continue;
        found[count++] = (role){ROLE_ROOT, base, .base = base};
        if (can_be_rewritten(site_location(at, i + 1)))
            found[count++] = (role){ROLE_DERIVED, site_location(at, i + 1), .base = base};
    }
    sm_run run;
    for (uint32_t i = 0; sm_record_run(at->record, parts, i, &run); i++) {
        sm_location head = {SM_LOCATION_DIRECT, 0, run.first.reg, run.first.value};
        if (!run.count)
            found[count++] = (role){ROLE_OBJECT, head, .base = head};
        if (run.count > MOST_SPELT_OUT) {
            found[count++] = (role){ROLE_ROOT, run.first, run.first, run.count, run.stride};
            continue;
        }
        for (sm_location slot = run.first; run.count--; slot.value += run.stride)
            found[count++] = (role){ROLE_ROOT, slot, .base = slot};
    }

    qsort(found, count, sizeof *found, by_place);
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        if (!kept || compare_places(&found[i].where, &found[kept - 1].where))
            found[kept++] = found[i];
    }
    qsort(found, kept, sizeof *found, by_kind);
    *roles = found;
    return kept;
}

size_t count_places(const subject *shown, const site *at, role_kind kind)
{
    const role *roles;
    size_t places = 0;
    for (size_t i = 0, count = site_roles(at, &roles); i < count; i++) {
        /* arm64_32 keeps its pointers in 8-byte slots. */
        size_t size = roles[i].where.size;
        if (roles[i].kind == kind)
            places += roles[i].count ? roles[i].count
                      : size > 8     ? size / (shown->info->address_bits / 8)
                                     : 1;
    }
    return places;
}
