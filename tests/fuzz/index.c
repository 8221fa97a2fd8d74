/* An ELF file with a prebuilt index, whose checksums are mended so that changes reach further. */
#include "fuzz.h"
#include "table/prebuilt.h"

#include <stackmap/inspect.h>

size_t fuzz_inputs_accepted;

static void mend_checksums(uint8_t *file, size_t size)
{
    uint8_t *start = memmem(file, size, SM_PREBUILT_MAGIC, strlen(SM_PREBUILT_MAGIC));
    size_t left = start ? size - (size_t)(start - file) : 0;
    if (left < sizeof(sm_prebuilt) + sizeof(sm_table))
        return;
    sm_prebuilt *index = memcpy(sm_allocate_for_scans(left), start, left);
    if (sm_prebuilt_size(index) <= left)
        sm_prebuilt_seal(index);
    memcpy(start, index, sizeof *index);
    free(index);
}

static void ignore_finding(const sm_finding *finding, void *data)
{
    (void)finding, (void)data;
}

/* The map that is rebuilt from an index must always be sound. */
static void read_index(const sm_object *object, const sm_map_section *map)
{
    sm_parser parser;
    sm_blob blob;
    sm_parser_init(&parser, map->data, map->size, SM_ORDER_LITTLE);
    if (sm_parser_next(&parser, &blob, NULL) != SM_OK || sm_parser_more(&parser))
        abort();
    sm_object_check(object, ignore_finding, NULL, NULL);
    sm_object_measure(object, &(sm_index_stats){.size = sizeof(sm_index_stats)}, NULL);
    fuzz_inputs_accepted++;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    uint8_t *file = memcpy(malloc(size + 1), data, size);
    mend_checksums(file, size);
    sm_object *object;
    sm_error err;
    if (sm_object_open(file, size, &object, &err) == SM_OK &&
        sm_object_get_info(object)->prebuilt_index_size)
        read_index(object, sm_object_get_info(object)->maps);
    sm_object_close(object);
    free(file);
    return 0;
}
