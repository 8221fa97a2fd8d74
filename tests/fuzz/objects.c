/* Every object format and container, and smprep's call. */
#include "fuzz.h"

#include <stackmap/inspect.h>
#include <stackmap/prepare.h>
#include <stdlib.h>
#include <string.h>

static void read_object(const sm_member *member)
{
    sm_object *object;
    sm_error err;
    if (sm_object_open(member->data, member->size, &object, &err) != SM_OK)
        return;
    const sm_object_info *info = sm_object_get_info(object);
    if (info->load_name && strlen(info->load_name) >= member->size)
        abort();
    for (size_t i = 0; i < info->map_count; i++) {
        sm_parser parser;
        sm_blob blob;
        sm_parser_init(&parser, info->maps[i].data, info->maps[i].size, info->order);
        while (sm_parser_next(&parser, &blob, &err) == SM_OK)
            continue;
    }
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
