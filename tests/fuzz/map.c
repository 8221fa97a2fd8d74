/* The parser, and all that registration does with what it accepts. */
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

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    sm_parser parser;
    sm_blob blob;
    sm_error err;
    sm_parser_init(&parser, data, size, SM_ORDER_DETECT);
    while (sm_parser_next(&parser, &blob, &err) == SM_OK)
        fuzz_inputs_accepted++;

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
    if (stats.safepoints || stats.shapes || stats.modules)
        abort();
    sm_index_destroy(index);
    return 0;
}
