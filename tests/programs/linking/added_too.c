/* Registers its own map both by an add and by a sync, in each order, and prints each status. */
#include <stackmap.h>
#include <stdio.h>

extern const void *const __start_stackmap_blobs[];

static void show(sm_status status, const sm_error *err)
{
    puts(status == SM_OK ? "ok" : err->message);
}

int main(void)
{
    sm_index *index;
    sm_module *module;
    sm_error err;
    sm_index_options options = {.size = sizeof options, .flags = SM_INDEX_REQUIRE_MAP};
    show(sm_index_create(&options, &index, &err), &err);
    show(sm_index_add_blob(index, __start_stackmap_blobs[0], &module, &err), &err);
    show(sm_index_sync(index, &err), &err);
    sm_index_remove(index, module);
    show(sm_index_sync(index, &err), &err);
    show(sm_index_add_blob(index, __start_stackmap_blobs[0], &module, &err), &err);
    return 0;
}
