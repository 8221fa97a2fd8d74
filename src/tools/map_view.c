/* The default view: each blob as the format lays it out. */
#include "tools/json.h"
#include "tools/locations.h"
#include "tools/readobj_text.h"
#include "tools/views.h"

static void put_blob(subject *shown, const sm_map_section *section, const sm_blob *blob, void *data)
{
    (void)shown, (void)section, (void)data;
    print_readobj_blob(blob);
}

static void json_record(sm_cpu cpu, const sm_blob *blob, const sm_record *record)
{
    json_object(NULL);
    json_unsigned("id", record->id);
    if (record->function == SM_UNKNOWN_FUNCTION)
        json_text("function", NULL);
    else
        json_number("function", record->function);
    json_number("offset", record->instruction_offset);
    json_array("locations");
    for (uint32_t i = 0; i < record->location_count; i++)
        json_location(NULL, cpu, site_location(&(site){.blob = blob, .record = record}, i));
    json_close();
    json_live_outs(cpu, record);
    json_close();
}

static void json_blob(subject *shown, const sm_map_section *section, const sm_blob *blob,
                      void *data)
{
    (void)data;
    json_object(NULL);
    json_text("section", section->name);
    json_number("offset", (int64_t)blob->offset);
    json_number("version", blob->version);
    json_array("functions");
    for (uint32_t i = 0; i < blob->function_count; i++) {
        sm_function function = sm_blob_function(blob, i);
        json_function_entry(shown, &function);
    }
    json_close();
    json_array("constants");
    for (uint32_t i = 0; i < blob->constant_count; i++)
        json_signed(NULL, (int64_t)sm_blob_constant(blob, i));
    json_close();
    json_array("records");
    sm_record record;
    for (bool more = sm_blob_first_record(blob, &record); more;
         more = sm_blob_next_record(blob, &record))
        json_record(shown->info->cpu, blob, &record);
    json_close();
    json_close();
}

void show_map(subject *shown)
{
    if (shown->asked->json) {
        json_array("blobs");
        each_blob(shown, true, json_blob, NULL);
        return;
    }
    if (shown->info->kind != SM_OBJECT_RAW)
        print_readobj_preamble(shown->name, shown->info);
    each_blob(shown, false, put_blob, NULL);
}
