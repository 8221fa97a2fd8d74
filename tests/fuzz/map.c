/* The parser, all that registration does with what it accepts, and the packed form. */
#include "format/descriptor.h"
#include "fuzz.h"

#include <stackmap.h>
#include <stdlib.h>

size_t fuzz_inputs_accepted;

static void ignore_narrow(uint32_t *slot, void *data)
{
    (void)slot, (void)data;
}

static void ignore_object(void *object, void *data)
{
    (void)object, (void)data;
}

static void check_round_trip(const sm_blob *blob)
{
    sm_bytes packed, unpacked;
    if (sm_pack_map(blob, 1, &packed, NULL) != SM_OK ||
        sm_unpack_map(packed, blob->size, &unpacked, NULL) != SM_OK ||
        unpacked.size != blob->size || memcmp(unpacked.data, blob->data, blob->size) != 0)
        abort();
    free((void *)packed.data);
    free((void *)unpacked.data);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    sm_parser parser;
    sm_blob blob;
    sm_error err;
    sm_parser_init(&parser, data, size, SM_ORDER_DETECT);
    while (sm_parser_next(&parser, &blob, &err) == SM_OK) {
        fuzz_inputs_accepted++;
        if (blob.order == SM_ORDER_LITTLE)
            check_round_trip(&blob);
    }
    sm_bytes unpacked;
    sm_unpack_map((sm_bytes){data, size}, 1 << 20, &unpacked, &err);
    free((void *)unpacked.data);

    /* Trusting stack sizes lets records through without unwind data. */
    sm_index_options options = {.size = sizeof options,
                                .flags = SM_INDEX_STATEPOINTS_BY_SHAPE | SM_INDEX_TRUST_STACK_SIZES,
                                .visit_narrow = ignore_narrow,
                                .visit_object = ignore_object};
    static const uint32_t no_entries = 0;
    sm_code code = {sizeof code, NULL, size ? data : NULL, size, &no_entries, sizeof no_entries};
    sm_index *index;
    sm_module *module;
    if (sm_index_create(&options, &index, &err) != SM_OK)
        abort();
    sm_index_add(index, &code, &module, &err);
    sm_index_remove(index, module);

    sm_index_stats stats = {.size = sizeof stats};
    sm_index_get_stats(index, &stats);
    if (stats.safepoints || stats.layouts || stats.modules)
        abort();
    sm_index_destroy(index);
    return 0;
}
