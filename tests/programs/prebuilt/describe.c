/* describe LIBRARY: prints all that an index knows of a library built from sites.ll, and runs it.
 */
#include "support/collector.h"

#include <dlfcn.h>
#include <inttypes.h>
#include <stdio.h>

#define CODE_SIZE 65536

void print_deopt_values(void);

static void print_locations(const char *role, const sm_location *locations, size_t count)
{
    for (size_t i = 0; i < count; i++)
        printf(", %s %d/%u/%u/%" PRId64, role, locations[i].kind, locations[i].size,
               locations[i].reg, locations[i].value);
}

static void print_safepoint(size_t offset, const sm_safepoint *found)
{
    printf("%zu: %" PRIx64 " cc %u/%u cfa %u%+d ra %d sp %u", offset, found->id,
           found->calling_convention, found->flags, found->cfa_register, found->cfa_offset,
           found->return_address_offset, found->sp_below_cfa);
    for (uint32_t reg = 0; reg < 80; reg++) {
        int32_t at;
        if (sm_safepoint_register(found, reg, &at) == SM_REGISTER_SAVED)
            printf(" r%u%+d", reg, at);
    }
    print_locations("base", found->bases, found->base_count);
    for (size_t i = 0; i < found->derived_count; i++) {
        print_locations("derived", &found->derived[i], 1);
        printf(" of %u", found->base_of_derived[i]);
    }
    print_locations("object", found->objects, found->object_count);
    print_locations("deopt", found->deopt, found->deopt_count);
    putchar('\n');
}

static void print_site(uintptr_t start, const sm_site *site)
{
    sm_site by_id = {0};
    size_t with_id = sm_index_sites_with_id(gc_index, NULL, site->id, &by_id, 1);
    printf("%zu: id %" PRIu64 " (%zu, at %zu) in %zu of %" PRId64 " is %d", site->address - start,
           site->id, with_id, by_id.address - start, site->function - start,
           (int64_t)site->stack_size, site->is_statepoint);
    print_locations("value", site->locations, site->location_count);
    for (size_t i = 0; i < site->live_out_count; i++)
        printf(", live-out %u/%u", site->live_outs[i].reg, site->live_outs[i].size);
    putchar('\n');
}

static void describe(uintptr_t start)
{
    size_t bare = 0, sum = 0;
    for (size_t offset = 0; offset < CODE_SIZE; offset++) {
        sm_safepoint found;
        sm_site site;
        if (sm_index_sites_at(gc_index, start + offset, &site, 1))
            print_site(start, &site);
        if (!sm_index_lookup(gc_index, start + offset, &found))
            continue;
        if (found.base_count || found.object_count || found.deopt_count)
            print_safepoint(offset, &found);
        else
            bare++, sum += offset * (size_t)found.cfa_offset;
    }
    printf("%zu with no roots, which sum to %zu\n", bare, sum);
}

static void read_deopt_values(sm_context *context, void *unused)
{
    (void)unused;
    sm_cursor cursor;
    sm_frame frame;
    sm_error err;
    sm_cursor_init(&cursor, gc_index, context);
    do
        gc_require(sm_cursor_next(&cursor, &frame, &err), &err);
    while (frame.kind == SM_FRAME_FOREIGN);
    for (size_t i = 0; i < frame.safepoint.deopt_count; i++) {
        int64_t value;
        gc_require(sm_cursor_read(&cursor, &frame.safepoint.deopt[i], &value, sizeof value, &err),
                   &err);
        printf("read %" PRId64 "\n", value);
    }
}

void print_deopt_values(void)
{
    sm_park(read_deopt_values, NULL);
}

static sm_record_class classify(const sm_record *record, void *unused)
{
    (void)unused;
    return record->id == 9 ? SM_RECORD_OTHER : SM_RECORD_UNDECIDED;
}

int main(int argc, char **argv)
{
    void *library = argc == 2 ? dlopen(argv[1], RTLD_NOW) : NULL;
    if (!library)
        return puts(dlerror()), 1;
    uint64_t (*entry)(uint64_t) = dlsym(library, "entry"), (*run)(void) = dlsym(library, "run");
    gc_start((sm_index_options){.flags = SM_INDEX_STATEPOINTS_BY_SHAPE, .classify = classify},
             true);
    describe((uintptr_t)entry);
    uint64_t first = entry(1);
    printf("results %" PRIu64 " %" PRIu64 "\n", first, run());
    return 0;
}
