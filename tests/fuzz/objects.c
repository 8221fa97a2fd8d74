/* Every object format and container, their symbols and relocations, the checks, and smprep's call.
 */
#include "fuzz.h"
#include "object/object.h"

#include <stackmap/names.h>
#include <stackmap/prepare.h>
#include <stdlib.h>
#include <string.h>

size_t fuzz_inputs_accepted;

static void read_text(const char *text)
{
    static volatile size_t length;
    length = length + (text ? strlen(text) : 0);
}

static void read_finding(const sm_finding *finding, void *data)
{
    (void)data;
    read_text(finding->message);
}

static void read_map(const sm_object *object, sm_names *names, size_t map)
{
    const sm_object_info *info = sm_object_get_info(object);
    void *copy = malloc(info->maps[map].size);
    sm_parser parser;
    sm_blob blob;
    sm_error err;
    sm_object_relocate_map(object, map, copy, &err);
    sm_parser_init(&parser, copy, info->maps[map].size, info->order);
    while (sm_parser_next(&parser, &blob, &err) == SM_OK) {
        for (uint32_t i = 0; i < blob.function_count; i++) {
            uint64_t address = sm_blob_function(&blob, i).address, found;
            read_text(sm_object_section_at(object, address, &found));
            read_text(names ? sm_names_symbol_at(names, address, &found) : NULL);
        }
    }
    free(copy);
}

/* DWARF is left alone: libdwarf is what parses it. */
static void read_object(const sm_member *member)
{
    sm_object *object;
    sm_names *names;
    sm_error err;
    if (sm_object_open(member->data, member->size, &object, &err) != SM_OK)
        return;
    fuzz_inputs_accepted++;
    const sm_object_info *info = sm_object_get_info(object);
    read_text(info->load_name);
    sm_names_open(object, &(sm_names_options){sizeof(sm_names_options), NULL, "/dev/null"}, &names,
                  &err);
    for (size_t i = 0; i < info->map_count; i++)
        read_map(object, names, i);
    sm_object_check(object, read_finding, NULL, &err);

    const sm_section *debug = sm_object_debug_section(object, "info");
    sm_contents contents;
    if (debug && sm_section_contents(object, debug, &contents, &err) == SM_OK)
        free(contents.owned);
    sm_names_close(names);
    sm_object_close(object);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    sm_file *file;
    sm_error err;
    if (sm_file_open(data, size, &file, &err) != SM_OK)
        return 0;
    size_t count;
    const sm_member *members = sm_file_get_members(file, &count);
    for (size_t i = 0; i < count; i++)
        read_object(&members[i]);
    sm_file_close(file);

    void *copy = memcpy(malloc(size), data, size);
    sm_prepare_object(copy, size, NULL, &err);
    free(copy);
    return 0;
}
